name: conv
channels: [16]
hidden: [128]
activation: relu
layer_norm: false
normalize: true
output_scale: 1.0

name: mlp
hidden: [64, 64]
activation: relu
layer_norm: false
normalize: true
output_scale: 1.0
action_input: false

# @package _global_
env:
  name: acrobot
steps: 100000
batch_size: 128
network:
  layer_norm: true
  output_scale: 10.0
behavior:
  epsilon: 0.05
  decay: 0.2

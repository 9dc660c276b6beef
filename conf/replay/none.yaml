# @package _global_
batch_size: 1
replay:
  sampling: latest
  mean: plain

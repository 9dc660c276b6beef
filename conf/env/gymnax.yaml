# @package _global_
defaults:
  - override /network: auto

env:
  name: gymnax
  id: null
  kwargs: {}
  deterministic: null # true or false, to overrule what is known of the environment
network:
  layer_norm: true
behavior:
  epsilon: 0.05
  decay: 0.2

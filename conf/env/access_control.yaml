# @package _global_
defaults:
  - /recipe
  - override /behavior: round_robin

env:
  name: access_control
  servers: 10
  p: 0.06
criterion: average
gamma: auto

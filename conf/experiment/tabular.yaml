# @package _global_
# Asynchronous Q-learning, eq. (9).
defaults:
  - override /agent: q_learning
  - override /network: table
  - override /optimizer: sgd
  - override /replay: none

experiment: tabular
optimizer:
  lr: 1.0
  delay: pairs
  power: 0.7
  schedule: robbins_monro

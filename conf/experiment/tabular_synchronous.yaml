# @package _global_
# Synchronous Q-learning, eq. (7): one fresh successor for every pair, then all entries move at once.
defaults:
  - override /agent: q_learning
  - override /network: table
  - override /optimizer: sgd
  - override /replay: none
  - override /behavior: round_robin

experiment: tabular_synchronous
batch_size: pairs
update_every: pairs
batch_update: sum
optimizer:
  lr: 1.0
  delay: pairs
  power: 0.7
  schedule: robbins_monro

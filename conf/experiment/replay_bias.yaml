# @package _global_
# The full gradient with three means of the TD error, eqs. (19), (27) and (28), on figure 3's problem.
defaults:
  - override /env: forest_partial

experiment: replay_bias
env:
  p: 0.2
gamma: 0.9
steps: 40000
seeds: 10
log_every: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      replay: conditional,uniform,pooled

# @package _global_
# Three rules on the same rows, as they are, for long and with a step size that stays. Add env.path=LOG.
defaults:
  - override /env: log

experiment: fixed_data
env:
  cautious: false
replay:
  n_step: 1
optimizer:
  lr: 0.0005
  schedule: constant
steps: 100000
eval_every: 10000
seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: fg,residual,dqn

# @package _global_
# Figure 1 of the FG-DQN paper: the forest with a low discount.
defaults:
  - override /env: forest

experiment: fig1
env:
  p: 0.05
gamma: 0.8
steps: 40000
seeds: 10
log_every: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: fg,dqn

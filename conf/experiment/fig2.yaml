# @package _global_
# Figure 2 of the FG-DQN paper: the forest with a high discount.
defaults:
  - override /env: forest

experiment: fig2
env:
  p: 0.01
gamma: 0.95
steps: 40000
seeds: 10
log_every: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: fg,dqn

# @package _global_
# Figure 3 of the FG-DQN paper: conditional replay against double sampling, with partial fires.
defaults:
  - override /env: forest_partial

experiment: fig3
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
      agent: fg,double_sampling

# @package _global_
# "Does DQN Learn?": a linear learner converges to the worst policy.
defaults:
  - override /env: worst_policy

experiment: worst_policy
seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: fg,q_learning

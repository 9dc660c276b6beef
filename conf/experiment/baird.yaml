# @package _global_
# Baird's star: the semi-gradient diverges off-policy.
defaults:
  - override /env: baird

experiment: baird
seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: fg,q_learning

# @package _global_
# "Does DQN Learn?": by where it starts, a linear learner ends optimal, trapped or oscillating.
defaults:
  - override /env: three_outcomes

experiment: three_outcomes
seeds: 200 # ten would miss a rare end

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      behavior: epsilon_greedy,iid
      agent: fg,q_learning

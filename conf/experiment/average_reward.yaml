# @package _global_
# Relative value iteration with the full gradient and with DQN's half, on a queue and on the forest.
experiment: average_reward
criterion: average
steps: 40000
seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: access_control,forest
      agent: fg,dqn

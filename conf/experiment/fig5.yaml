# @package _global_
# Figure 5 of the FG-DQN paper: CartPole-v0.
defaults:
  - override /env: cartpole

experiment: fig5
gamma: 0.99
steps: 200000 # 1,000 episodes, even if each lasts its full 200 steps
seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      agent: fg,dqn

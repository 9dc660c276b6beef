# @package _global_
# "Does DQN Learn?": the regret of the first policy against that of the last. Each seed draws its own MDP.
# The talk gives no settings, and the answer depends on the network's width, so two widths are run.
defaults:
  - override /env: random_mdp

experiment: random_mdps
seeds: 200 # ten would miss a rare failure

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      network.hidden: "[1],[4]"
      agent: fg,dqn

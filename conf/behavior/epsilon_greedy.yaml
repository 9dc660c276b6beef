name: epsilon_greedy
epsilon: 0.1
start: 1.0
decay: 0.0 # the share of the horizon over which epsilon falls from `start`
horizon: ${steps}
repeat: 1

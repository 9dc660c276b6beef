sampling: prioritized
alpha: 0.6
beta: 1.0

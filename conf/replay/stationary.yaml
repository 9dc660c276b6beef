sampling: stationary

# PQN with half of the gradient through its target.
name: pqn_eta
_target_: fgdqn.learning.rules.pqn.PQN
recipe: pqn
steps_on_images: 2000000
rollout: 32
passes: auto
minibatches: auto
lambda: 0.65
eta: 0.5

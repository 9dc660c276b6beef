# Full Gradient DQN, eq. (19).
name: fg
_target_: fgdqn.learning.rules.full_gradient
through_target: true
mean: conditional
bootstrap: max

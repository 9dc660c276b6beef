# The semi-gradient against a target network, eq. (13).
name: dqn
_target_: fgdqn.learning.rules.semi_gradient
through_target: false
mean: plain
bootstrap: max
target_period: 100

# The semi-gradient without a target network, eqs. (9) and (12).
name: q_learning
_target_: fgdqn.learning.rules.semi_gradient
through_target: false
mean: plain
bootstrap: max
target_period: 0

# The online network picks the next action and the target network values it, eq. (14).
name: double_dqn
_target_: fgdqn.learning.rules.semi_gradient
through_target: false
mean: plain
bootstrap: double
target_period: 100

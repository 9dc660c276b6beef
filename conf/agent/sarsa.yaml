# The semi-gradient, with the next action drawn from the behaviour.
name: sarsa
_target_: fgdqn.learning.rules.semi_gradient
through_target: false
mean: plain
bootstrap: behavior
target_period: 0

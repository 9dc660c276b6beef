# The full gradient, with the TD error from a second, independent successor.
name: double_sampling
_target_: fgdqn.learning.rules.full_gradient
through_target: true
mean: plain
bootstrap: max
second_successor: true

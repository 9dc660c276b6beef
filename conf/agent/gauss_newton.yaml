# Damped Gauss-Newton steps on the Bellman residual.
name: gauss_newton
_target_: fgdqn.learning.rules.full_gradient
through_target: true
mean: conditional
bootstrap: max
solver: gauss_newton
step_size: auto
damping: auto
iterations: auto

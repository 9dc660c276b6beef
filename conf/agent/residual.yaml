# Baird's mix: eta 0 is the semi-gradient, eta 1 the full gradient.
name: residual
_target_: fgdqn.learning.rules.residual
through_target: true
mean: conditional
bootstrap: max
eta: 0.5

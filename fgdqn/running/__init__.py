"""The loop, seeds over cores and devices, and checkpoints. Knows no particular agent or problem."""

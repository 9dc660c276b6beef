"""Value-based reinforcement learning against exact ground truth."""

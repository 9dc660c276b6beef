"""Takes a seed apart in a finite model: the true one, or the one that its transitions make."""

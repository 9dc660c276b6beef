"""Published statements, the experiments that test them, and the rules that give each a verdict."""

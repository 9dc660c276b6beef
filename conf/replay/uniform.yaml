mean: plain

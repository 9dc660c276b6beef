mean: pooled

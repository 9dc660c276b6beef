"""Total and average reward, which are the first terms of the discounted values as gamma tends to 1."""

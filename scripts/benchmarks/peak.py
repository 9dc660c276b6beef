"""Prints the microseconds for a billion operations in float32 matrix products, at the best of a few tries."""

import json
import timeit

import jax
import numpy as np

best = np.inf
for size in (256, 512, 1024):
    matrix = np.random.default_rng(0).random((size, size), np.float32)
    for multiply, x in ((np.matmul, matrix), (jax.jit(jax.numpy.matmul), jax.device_put(matrix))):
        seconds = timeit.repeat(lambda multiply=multiply, x=x: np.asarray(multiply(x, x)), number=1, repeat=10)
        best = min(best, 1e15 * min(seconds) / (2 * size**3))
print(json.dumps({"step_us": best}))

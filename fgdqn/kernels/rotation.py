"""The cosine and sine as polynomials. On a CPU, XLA would call the C library for each number, and do so repeatedly."""

import math

import jax
import jax.numpy as jnp
from jax import Array

TERMS = 7  # of each Taylor series. Up to a quarter turn, the next one is below float32's rounding


@jax.custom_jvp
def cos_and_sin(angle: Array) -> tuple[Array, Array]:
    half = angle / 2 - math.pi * jnp.round(angle / (2 * math.pi))
    half = half.clip(-math.pi / 2, math.pi / 2)  # rounding leaves more of a huge angle, and the series would explode
    square = half * half
    cos, sin = _series(square, 0), half * _series(square, 1)
    return 1 - 2 * sin * sin, 2 * sin * cos


@cos_and_sin.defjvp
def _jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    cos, sin = cos_and_sin(*primals)
    return (cos, sin), (-sin * tangents[0], cos * tangents[0])


def _series(square: Array, first: int) -> Array:
    """The sum over k of (-square)^k / (2k + first)!, by Horner's rule."""
    total = jnp.zeros_like(square)
    for k in reversed(range(TERMS)):
        total = 1 / math.factorial(2 * k + first) - square * total
    return total

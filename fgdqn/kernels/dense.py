"""A dense layer that is quick on a CPU at the sizes of small networks.

A matrix library spends longer on setting up a small product than on computing it. Written out term by term, the
product becomes one vectorised kernel together with its bias and activation. `axis` is where the features lie.
"""

import math
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.experimental.layout import Layout, with_layout_constraint

from fgdqn.kernels.linear_map import linear_map
from fgdqn.kernels.processor import LIMITS

MOST_TERMS = 32
MOST_ENTRIES = 16_384  # of a factor that is read again for each row, and so must stay in a near cache
MOST_SUMS = 512  # entries of a product that are each a sum along two rows
LARGE = 200_000  # entries of a matrix that fills the cache of one core
CHAIN = 8  # additions that wait for each other
LANES = 16  # numbers in a piece of a row
PIECES = range(8, 17)  # of a row. With fewer, LLVM vectorises across the rows; more outgrow the registers

stored = lax.optimization_barrier  # else XLA computes the value again inside each kernel that reads it


def stored_if(fused: bool, x: Array) -> Array:
    return stored(x) if fused else x


def affine_if(fused: bool, kernel: Array, bias: Array, x: Array, axis: int) -> Array:
    if fused:
        return affine(kernel, bias, x, axis)
    return kernel.T @ x + bias[:, None] if axis == 0 else x @ kernel + bias


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def affine(kernel: Array, bias: Array, x: Array, axis: int) -> Array:
    return _times_kernel(axis, kernel, x) + jnp.expand_dims(bias, 1 - axis)


@partial(affine.defjvp, symbolic_zeros=True)
def _affine_jvp(axis: int, primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    """The tangent has a term for the weights and one for the input. Each names the function that gives its gradient."""
    kernel, bias, x = primals
    *weight_tangents, input_tangent = tangents
    weight_tangents = [jnp.zeros(t.shape, t.dtype) if isinstance(t, SymbolicZero) else t for t in weight_tangents]

    def from_weights(x: Array, kernel: Array, bias: Array) -> Array:
        return affine(kernel, bias, x, axis)

    tangent = linear_map(from_weights, partial(_weight_gradients, axis), [x], weight_tangents)
    if not isinstance(input_tangent, SymbolicZero):
        tangent += linear_map(partial(_times_kernel, axis), partial(_input_gradient, axis), [kernel], [input_tangent])
    return affine(kernel, bias, x, axis), stored(tangent)  # this also stores the gradient, on its way back


def _times_kernel(axis: int, kernel: Array, x: Array) -> Array:
    return _columns_by_columns(kernel, x) if axis == 0 else _product(x, kernel)


def _weight_gradients(axis: int, x: Array, gradient: Array) -> tuple[Array, Array]:
    """The kernel's and the bias's, from the `gradient` of the output."""
    if axis == 0:
        gradient = laid_out(gradient)
        return _rows_by_rows(x, gradient), stored(gradient.sum(1))
    if gradient.shape[1] == 1:
        return stored(_product(gradient.T, x)).T, total(gradient, 0)
    if x.shape[1] > MOST_TERMS:
        return stored(_columns_by_columns(x, gradient)), total(gradient, 0)
    with_ones = jnp.vstack([x.T, jnp.ones(len(x))])  # the bias is a weight on ones
    both = stored(_product(laid_out(with_ones), gradient))
    return both[:-1], both[-1]


def _input_gradient(axis: int, kernel: Array, gradient: Array) -> tuple[Array]:
    if axis == 0:
        return (_product(kernel, laid_out(gradient)),)
    if gradient.shape[1] == 1:
        return (gradient * kernel.T,)
    if kernel.size > LARGE:
        return (_transposed(kernel @ gradient.T),)  # the library rearranges its second factor
    return (gradient @ kernel.T,)


@jax.custom_jvp
def relu(x: Array) -> Array:
    """Its derivative comes from its output, so the input need not be kept."""
    return stored(jnp.where(x < 0, 0, x))  # one instruction, where a maximum that keeps NaN takes three


@relu.defjvp
def _relu_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    y = relu(*primals)
    slope = jnp.where(y > 0, 1, y)  # choosing the tangent itself would become a masked store, which AVX2 does slowly
    return y, slope * stored(tangents[0])


def total(x: Array, axis: int) -> Array:
    """x.sum(axis) of a matrix. XLA vectorises a sum only along a row."""
    if axis == 1:
        return x.sum(1)
    return reduce(lax.add, jnp.unstack(x)) if len(x) <= 2 * MOST_TERMS else jnp.ones(len(x)) @ x


def repeated(vector: Array, shape: tuple[int, ...], axis: int) -> Array:
    """Along `axis` of a matrix. As a product with ones, its gradient is no sum down the columns."""
    return vector[:, None] if axis == 0 else jnp.ones((shape[0], 1)) @ vector[None]


def laid_out(x: Array) -> Array:
    """Stored row by row, even if it is a transpose."""
    return stored(with_layout_constraint(x, Layout(major_to_minor=tuple(range(x.ndim)))))


def _transposed(x: Array) -> Array:
    """A kernel that does nothing but transpose is three times as fast as one that also computes its input."""
    return laid_out(stored(x).T)


def _product(a: Array, b: Array) -> Array:
    """a @ b."""
    if _is_short(len(a), b):
        return _outer_products(a, b, 1)
    if len(a) == 1 and b.size > LARGE:
        return _row_product(a[0], b)
    return a @ b if b.shape[1] > 1 else (a @ b[:, 0])[:, None]


def _columns_by_columns(a: Array, b: Array) -> Array:
    """a.T @ b. Given that, the library would be slower and round by the number of its threads."""
    if _is_short(a.shape[1], b):
        return _outer_products(a, b, 0)
    if b.shape[1] == 1:
        return (a.T @ b[:, 0])[:, None]
    if a.size <= b.size + a.shape[1] * b.shape[1]:  # whichever way copies less
        return _transposed(a) @ b
    return _transposed(_transposed(b) @ a)


def _is_short(rows: int, b: Array) -> bool:
    """Whether to write out the product of so many rows with b."""
    return len(b) <= MOST_TERMS and (rows == 1 or (b.size <= MOST_ENTRIES and rows * b.shape[1] <= LARGE))


def _row_product(row: Array, b: Array) -> Array:
    """Reads b where it lies in theta. The library would copy it out, which takes longer than the product."""
    parts = math.gcd(len(b), 16)
    terms = [x[:, None] * part for x, part in zip(jnp.split(row, parts), jnp.split(b, parts), strict=True)]
    return total(stored(reduce(lax.add, terms)), 0)[None]


def _rows_by_rows(a: Array, b: Array) -> Array:
    """a @ b.T."""
    sums, is_near = len(a) * len(b), max(a.size, b.size) <= MOST_ENTRIES
    pieces, rest = divmod(a.shape[1], LANES)
    if is_near and sums <= 2 * MOST_SUMS and sums * a.shape[1] <= LIMITS.products and pieces in PIECES and not rest:
        terms = [x[:, None] * y for x, y in zip(jnp.split(a, pieces, 1), jnp.split(b, pieces, 1), strict=True)]
        return stored(_added(terms, LIMITS.chain).sum(2))  # XLA's own sum is one long chain
    if is_near and sums <= MOST_SUMS:
        return stored((a[:, None] * b).sum(2))
    return a @ b.T


def _outer_products(a: Array, b: Array, along: int) -> Array:
    """The sum of one for each row of b, with a's slice at that index. Each kernel adds as many as registers allow."""
    columns = [lax.index_in_dim(a, index, along).reshape(-1, 1) for index in range(len(b))]
    terms = [lax.mul(column, lax.index_in_dim(b, index, 0)) for index, column in enumerate(columns)]
    kernels = math.ceil(len(b) / LIMITS.factors) if len(columns[0]) > 1 else 1
    size = math.ceil(len(b) / kernels)
    found = _added(terms[:size], CHAIN)
    for first in range(size, len(b), size):
        found = _added([stored(found), *terms[first : first + size]], CHAIN)
    return found


def _added(terms: list[Array], chain: int) -> Array:
    """A sum that is longer than `chain` is halved, so that its halves run side by side."""
    if len(terms) <= chain:
        return reduce(lax.add, terms)
    half = len(terms) // 2
    return lax.add(_added(terms[:half], chain), _added(terms[half:], chain))

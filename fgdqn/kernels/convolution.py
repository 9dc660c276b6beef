"""A convolution as a dense layer on patches. Inside a loop, XLA's own has a 40x slower gradient on a CPU.

Kernels are Flax's, as (window rows, window columns, channels, features), and the images are already padded.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.lib.stride_tricks import sliding_window_view

from fgdqn.core.indexing import rows
from fgdqn.kernels.dense import affine, affine_if, laid_out, stored_if
from fgdqn.kernels.linear_map import linear_map

BLOCK_ENTRIES = 170_000  # of the patches that are formed at once, and stay in the cache until they are multiplied


def batch_last(kernel: Array, bias: Array, images: Array, strides: Sequence[int], fused: bool) -> Array:
    """For small images as (channels, height, width, batch), where the batch fills the CPU's vectors."""
    windows = _windows(images.shape[:3], kernel.shape[:2], strides)
    by_weight = windows.transpose(3, 4, 0, 1, 2).reshape(-1, 1)
    pixels, weights = images.reshape(-1, images.shape[3]), kernel.reshape(-1, len(bias))
    patches = _copies(laid_out(pixels) if fused else pixels, by_weight, fused).reshape(len(weights), -1)
    return affine_if(fused, weights, bias, patches, 0).reshape(len(bias), *windows.shape[1:3], -1)


def batch_first(kernel: Array, bias: Array, images: Array, strides: Sequence[int]) -> Array:
    """For large images as (batch, height, width, channels). Their patches are formed for a few images at a time."""
    batch, *sides, channels = images.shape
    weights = kernel.reshape(-1, len(bias))
    result_sides = _windows((1, *sides), kernel.shape[:2], strides).shape[1:3]
    fitting = max(1, BLOCK_ENTRIES // (math.prod(result_sides) * len(weights)))
    size = min(batch, 2 ** int(math.log2(fitting)))  # a power of two divides the usual batches
    blocks = math.ceil(batch / size)
    lines = _windows((size, *sides), kernel.shape[:2], strides).reshape(-1, kernel.shape[1])

    @partial(jax.checkpoint, prevent_cse=False)  # the gradient forms the patches again
    def convolve(pixels: Array) -> Array:
        patches = _copies(pixels.reshape(-1, channels), lines, fused=True).reshape(-1, len(weights))
        return affine(weights, bias, patches, 1)

    filled_up = jnp.pad(laid_out(images).reshape(batch, -1), [(0, blocks * size - batch), (0, 0)])
    return lax.map(convolve, filled_up.reshape(blocks, -1)).reshape(-1, *result_sides, len(bias))[:batch]


def _windows(shape: Sequence[int], window: Sequence[int], strides: Sequence[int]) -> np.ndarray:
    """The index of each pixel in each window on (planes, height, width), as (planes, rows, columns, *window)."""
    indices = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return sliding_window_view(indices, window, axis=(1, 2))[:, :: strides[0], :: strides[1]]


def _copies(pixels: Array, runs: np.ndarray, fused: bool) -> Array:
    """pixels[runs], where each row of `runs` counts up, and so is copied in one piece."""
    count, width = pixels.shape

    def gather(pixels: Array) -> Array:
        pieces = lax.GatherDimensionNumbers(offset_dims=(1,), collapsed_slice_dims=(), start_index_map=(0,))
        starts, length = width * runs[:, :1], width * runs.shape[1]
        return stored_if(fused, lax.gather(pixels.ravel(), starts, pieces, [length], mode="promise_in_bounds"))

    def add_up(gradient: Array) -> tuple[Array]:
        """Each pixel gathers the gradients of its copies, which is far quicker than scattering them."""
        by_pixel, copies = np.argsort(runs.ravel(), kind="stable"), np.bincount(runs.ravel(), minlength=count)
        gradient, first = gradient.reshape(-1, width), np.cumsum(copies) - copies
        terms = []
        for copy in range(copies.max()):
            places = jnp.asarray(by_pixel.take(first + copy, mode="clip"))
            terms.append(jnp.where((copy < copies)[:, None], rows(gradient, places), 0))
        return (stored_if(fused, reduce(jnp.add, terms)),)

    differentiable = jax.custom_jvp(gather)
    differentiable.defjvps(lambda tangent, *_: linear_map(gather, add_up, [], [tangent]))
    return differentiable(pixels)

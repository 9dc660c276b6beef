"""Replay's frames go to a checkpoint and come back in pieces, so that no second copy of them is ever held."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from fgdqn.store import checkpoints
from fgdqn.training.state import PIXELS, SeedState, from_arrays, named_arrays

PIECE_BYTES = 2**24  # the pieces' names follow from it, so it is part of the stored format


def _pieces(pixels: Any) -> dict[str, range]:
    """The frames of each, by its name."""
    count, step = len(pixels), max(1, PIECE_BYTES // (pixels.shape[1] * pixels.dtype.itemsize))
    return {f"{PIXELS}.{first}": range(first, min(first + step, count)) for first in range(0, count, step)}


def stored_arrays(state: SeedState) -> dict[str, Any]:
    arrays = named_arrays(state)
    if PIXELS in arrays:
        pixels = np.asarray(arrays.pop(PIXELS))  # on a CPU, a view
        arrays |= {name: pixels[frames.start : frames.stop] for name, frames in _pieces(pixels).items()}
    return arrays


def restored(path: Path, fresh: SeedState, device: Any) -> SeedState:
    """Consumes `fresh`: its frames are overwritten, and its other arrays are freed before the stored ones are read."""
    like = named_arrays(fresh)
    pixels = like.pop(PIXELS, None)
    for array in like.values():
        array.delete()
    arrays: dict[str, Any] = checkpoints.read_arrays(path, like)
    if pixels is not None:
        for name, frames in _pieces(pixels).items():
            pixels = _overwritten(pixels, _read_piece(path, name, len(frames), pixels), frames.start)
        arrays[PIXELS] = pixels
    return jax.device_put(from_arrays(arrays, fresh), device)


def stored_frames(path: Path, pixels: Any, places: np.ndarray) -> np.ndarray:
    """The frames at these sorted places, from only the pieces that hold them. `pixels` gives the shape of all."""
    found = []
    for name, frames in _pieces(pixels).items():
        if len(inside := places[(frames.start <= places) & (places < frames.stop)]):
            found.append(_read_piece(path, name, len(frames), pixels)[inside - frames.start])
    return np.concatenate(found)


def _read_piece(path: Path, name: str, count: int, pixels: Any) -> np.ndarray:
    return checkpoints.read_arrays(path, {name: jax.ShapeDtypeStruct((count, pixels.shape[1]), pixels.dtype)})[name]


@partial(jax.jit, donate_argnames="pixels")
def _overwritten(pixels: Array, piece: Array, first: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(pixels, piece, first, 0)

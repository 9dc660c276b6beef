"""Checks of what `reset` and `step` return. Each raises BadValue.

`Space.contains` will not do: it is slow, it lets infinity pass, and it refuses harmless things such as float64.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, OneOf, Tuple

from fgdqn.problems.broken import NOT_FINITE, BadValue

FLOAT32 = np.dtype(np.float32)
LARGEST = float(np.finfo(np.float32).max)


def as_reward(value: Any) -> float:
    reward: Any = value if isinstance(value, (float, int, np.float32)) else _numbers("reward", value, ()).item()
    if not abs(reward) <= LARGEST:
        raise BadValue("reward", value, NOT_FINITE)
    return float(reward)


def as_flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    number = _numbers(f"{name} flag", value, ()).item()
    if number not in (0, 1):
        raise BadValue(f"{name} flag", value, "is neither true nor false")
    return bool(number)


def as_floats(shape: tuple[int, ...], value: Any, what: str = "observation") -> np.ndarray:
    """A new float32 array: environments may overwrite theirs."""
    is_usual = type(value) is np.ndarray and value.dtype is FLOAT32 and value.shape == shape
    if is_usual and 0 not in np.isfinite(value).tobytes():  # far quicker than `all`, for a few numbers
        return value.copy()
    array = _numbers(what, value, shape)
    if array.dtype.kind == "f":
        valid = np.isfinite(array) if array.itemsize <= 4 else np.abs(array) <= LARGEST
        if np.count_nonzero(valid) < array.size:
            index = np.argwhere(~valid)[0]
            raise BadValue(f"{what} entry {index.tolist()} =" if array.ndim else what, array[tuple(index)], NOT_FINITE)
    return array.astype(np.float32, "C").reshape(shape)


def check_observation(space: Space, value: Any, what: str = "observation") -> None:
    """A Box's bounds are not enforced: they only scale the inputs."""
    match space:
        case Discrete():
            number = value if isinstance(value, int) else _numbers(what, value, ()).item()
            fits = 0 <= number - int(space.start) < int(space.n) and number % 1 == 0
        case Box():
            as_floats(space.shape, value, what)
            fits = True
        case MultiDiscrete():
            offsets = _numbers(what, value, space.shape) - space.start
            fits = _whole_and_below(offsets, space.nvec)
        case MultiBinary():
            fits = _whole_and_below(_numbers(what, value, space.shape), 2)
        case Dict():
            fits = isinstance(value, Mapping) and value.keys() == space.spaces.keys()
            if fits:
                for key, part in space.items():
                    check_observation(part, value[key], f"{what}[{key!r}]")
        case Tuple():
            fits = _has_length(value, len(space))
            if fits:
                for index, part in enumerate(space):
                    check_observation(part, value[index], f"{what}[{index}]")
        case OneOf():
            fits = _has_length(value, 2) and value[0] in range(len(space))
            if fits:
                check_observation(space[value[0]], value[1], f"{what}[1]")
        case _:
            fits = space.contains(value)
    if not fits:
        raise BadValue(what, value, f"is not in its observation_space, {space}")


def _numbers(what: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A single number may come with any number of axes, since it can be read in one way only."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadValue(what, value, "has rows of unequal length") from None
    if array.dtype.kind not in "biuf":
        if not all(isinstance(entry, Real) for entry in array.flat):
            raise BadValue(what, value, "is not made of real numbers" if shape else "is not a number")
        array = array.astype(float)
    if array.shape != shape and not (array.size == 1 and set(shape) <= {1}):
        expected = f"the observation_space's {shape}" if shape else "that of a single number"
        raise BadValue(what, value, f"has the shape {array.shape}, not {expected}")
    return array


def _whole_and_below(array: np.ndarray, ends: np.ndarray | int) -> bool:
    valid = (array >= 0) & (array < ends)
    if array.dtype.kind == "f":
        valid &= array == np.floor(array)
    return bool(np.count_nonzero(valid) == array.size)


def _has_length(value: Any, length: int) -> bool:
    is_sequence = value.ndim > 0 if isinstance(value, np.ndarray) else isinstance(value, Sequence)
    return is_sequence and len(value) == length

"""The actions that a Gymnasium environment allows: `info["action_mask"]`, or its method `action_masks()`."""

from collections.abc import Callable, Mapping
from functools import reduce
from math import prod
from typing import Any

import gymnasium
import numpy as np

from fgdqn.problems.broken import BadValue
from fgdqn.problems.gym import spaces

KEY, METHOD = "action_mask", "action_masks"

Reader = Callable[[Any, Any], np.ndarray | None]  # from an observation and its info; None where no mask is given


def reader(env: gymnasium.Env, actions: gymnasium.Space | None = None) -> Reader:
    """For its own actions, or else for these. A Dict observation may hold the mask too, as in PettingZoo."""
    method = env.get_wrapper_attr(METHOD) if env.has_wrapper_attr(METHOD) else None
    sizes = spaces.part_sizes(env.action_space if actions is None else actions)

    def read(observation: Any, info: Any) -> np.ndarray | None:
        for holder in (info, observation):
            if isinstance(holder, Mapping) and holder.get(KEY) is not None:
                return as_mask(holder[KEY], sizes)
        return as_mask(method(), sizes, usually_by_part=True) if callable(method) else None

    return read


def as_mask(given: Any, sizes: list[int], usually_by_part: bool = False) -> np.ndarray:
    """A flag for each action's index. An action of several parts may have a mask for each part, side by side.

    That is what `action_masks()` means in Stable-Baselines3, so there it also wins where both readings fit.
    """
    by_part = len(sizes) > 1 and isinstance(given, tuple | list) and len(given) == len(sizes)
    try:
        flags = np.concatenate([np.ravel(part) for part in given]) if by_part else np.asarray(given)
    except ValueError:
        raise BadValue("action mask", given, "has rows of unequal length") from None
    if flags.dtype.kind not in "biuf" or (flags.dtype.kind != "b" and ((flags != 0) & (flags != 1)).any()):
        raise BadValue("action mask", given, "is not made of 0 and 1")
    if len(sizes) > 1 and flags.shape == (sum(sizes),):
        if sum(sizes) == prod(sizes) and not (by_part or usually_by_part):
            mend = f"give a tuple with a mask for each part, or an array of shape {tuple(sizes)}"
            raise BadValue("action mask", given, f"could mark actions or the values of their parts: {mend}")
        flags = reduce(np.multiply.outer, np.split(flags, np.cumsum(sizes)[:-1]))
    if flags.size != prod(sizes):
        raise BadValue(
            "action mask", given, f"has {flags.size} entries for {prod(sizes)} actions (env.masks=false ignores it)"
        )
    return flags.astype(bool).ravel()

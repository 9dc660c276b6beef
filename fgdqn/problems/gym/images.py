"""How an environment's images can be stored, as a few steps of it show."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from fgdqn.core.images import is_image


def image_facts(space: Space, steps: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, Any]:
    """The fields of a Problem, from observations and their successors."""
    if not isinstance(space, Box) or not is_image(space.shape):
        return {}
    before, after = map(np.stack, zip(*steps, strict=True))
    stacked = [axis for axis in (0, -1) if len(space.shape) > 2 and _shifts(before, after, axis)]
    return {
        "gives_bytes": space.dtype in (np.uint8, np.bool_) and are_bytes(before) and are_bytes(after),
        "stack_axis": stacked[0] if stacked else None,
    }


def are_bytes(numbers: np.ndarray) -> bool:
    return numbers.dtype == np.uint8 or bool((numbers.clip(0, 255).astype(np.uint8) == numbers).all())


def _shifts(before: np.ndarray, after: np.ndarray, axis: int) -> bool:
    """Whether each step drops the first frame along this axis and adds a last one. A still picture shows nothing."""
    before, after = (np.moveaxis(images, 1 if axis == 0 else -1, 0) for images in (before, after))
    return len(before) > 1 and np.array_equal(before[1:], after[:-1]) and not np.array_equal(before, after)

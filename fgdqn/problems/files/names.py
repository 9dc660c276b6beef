"""The order of the names that a file gives its states and actions."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np


def in_natural_order(labels: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The names in natural order (2 before 10, s2 before s10), and the place of each label among them."""
    names = [normalize("NFC", label) for label in labels]
    if all(re.fullmatch(r"-?\d+([.,]0+)?", name) for name in names):
        names = [re.sub(r"[.,]0+", "", name) for name in names]  # a column with a gap gets saved as floats
    numeric = all(re.fullmatch(r"[-+]?\d+(\.\d+)?", name) for name in names)

    def natural(name: str) -> list[str | float]:
        parts = re.split(r"(\d+)", name.casefold())
        return [float(part) if index % 2 else part for index, part in enumerate(parts)]

    ordered = sorted(set(names), key=lambda name: (float(name) if numeric else natural(name), name))
    place = {name: index for index, name in enumerate(ordered)}
    return ordered, np.array([place[name] for name in names])


def unless_indices(names: list[str]) -> tuple[str, ...] | None:
    return None if all(name == str(index) for index, name in enumerate(names)) else tuple(names)

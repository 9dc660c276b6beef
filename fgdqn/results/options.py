"""What a user chooses about a report, checked against its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fgdqn.core.errors import Refusal, suggest
from fgdqn.results.curves import Size
from fgdqn.results.labels import printable
from fgdqn.results.metrics import SHARES, in_order
from fgdqn.results.names import Names
from fgdqn.results.series import curve_names
from fgdqn.results.settings import Results

SMALLEST, LARGEST = 2, 30  # inches


@dataclass(frozen=True)
class Options:
    names: Names
    metrics: list[str]  # empty for the usual ones
    size: Size


def choose(
    results: Results,
    metrics: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    size: str | float | Sequence[float] | None = None,
) -> Options:
    """`metrics` and `size` may be text as on the command line: "gap,loss" and "3.25x4"."""
    if not isinstance(labels, Mapping | None):
        raise Refusal("The labels must be a dictionary, such as {'fg': 'Ours'}.")
    words = metrics.split(",") if isinstance(metrics, str) else metrics or ()
    chosen = list(dict.fromkeys(str(word).strip() for word in words))
    names = Names(results, labels)
    if chosen or labels:
        known = _metrics(results)
        for name in chosen:
            if name not in known:
                raise Refusal(f"These runs have no metric '{printable(name)}'. {printable(suggest(name, known))}")
        names.check(known)
    return Options(names, chosen, _size(size))


def _metrics(results: Results) -> list[str]:
    finals = {name for setting in results.settings for name in setting.metric_names}
    shares = {name for name, source in SHARES.items() if source in finals}
    return in_order({*finals, *shares, *curve_names(results.settings)})


def _size(size: str | float | Sequence[float] | None) -> Size:
    if size is None:
        return Size()
    try:
        inches = [float(side) for side in np.atleast_1d(size.lower().split("x") if isinstance(size, str) else size)]
    except (TypeError, ValueError):
        inches = []
    if len(inches) not in (1, 2) or not all(SMALLEST <= side <= LARGEST for side in inches):
        raise Refusal(
            f"The size {printable(size)} is not a width, or a width and a height, of {SMALLEST} to {LARGEST} inches. "
            "Write it as 3.25 or 3.25x4."
        )
    return Size(*inches)

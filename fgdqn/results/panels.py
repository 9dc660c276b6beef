"""One metric's axes: the mean of each setting's seeds as a thick line, with its 95% band."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from fgdqn.metrics.catalog import describe
from fgdqn.results.series import BY_EPISODE, Curve, curve, finite
from fgdqn.results.settings import Seed, Setting
from fgdqn.results.statistics import mean_band, positive_band
from fgdqn.results.style import GREY, Pen

MOST_WITH_SEEDS = 2  # settings in a panel that also shows every seed; with more, the thin lines hide the means
LEAST_FOR_BAND = 5  # seeds. Fewer are drawn singly, since their band would fill the axes
DECADES = 5  # on an axis that also has a place for zero


def draw_panel(axes: Axes, name: str, group: Sequence[Setting], pens: Mapping[Setting, Pen]) -> None:
    """A setting without a pen is drawn in grey."""
    curves: dict[Seed, Curve] = {}
    for setting in group:
        steps = max((seed.run.steps for seed in setting.seeds), default=0)
        curves |= {seed: line for seed in setting.seeds if len((line := curve(seed, name, steps))[0])}
    tables = {setting: _common(setting, name, curves) for setting in group}
    thin = {
        setting: [seed for seed in _drawn_singly(setting, len(pens), len(tables[setting][0])) if seed in curves]
        for setting in pens
    }
    # The axis fits what stayed finite, so that one diverged seed does not flatten the rest.
    steady = [table.mean(axis=0) for x, table in tables.values() if len(x)]
    steady += [curves[seed][1] for seeds in thin.values() for seed in seeds if seed.run.status != "diverged"]
    values = finite(np.concatenate([[], *steady]))
    if not len(values):
        values = finite(np.concatenate([[], *(y for _, y in curves.values())]))
    scale = _scale(name, values, diverged=not steady)
    bands = {setting: _band(name, scale, tables[setting][1]) for setting in pens}
    values = np.concatenate([values, *(_reach(bands[setting], tables[setting][1]) for setting in pens)])
    _set_y_axis(axes, name, scale, values if len(values) else np.zeros(1))
    set_x_axis(axes, "Episode" if name == BY_EPISODE else "Step", max([0, *(x[-1] for x, _ in curves.values())]))

    for setting, pen in pens.items():
        _draw_seeds(axes, {seed: curves[seed] for seed in thin[setting]}, pen)
        if len(x := tables[setting][0]):
            mean, below, above = bands[setting]
            axes.fill_between(x, below, above, color=pen.colour, alpha=0.13, lw=0)
            axes.plot(x, mean, color=pen.colour, ls=pen.dash, lw=1.3, zorder=3)
    others = [
        np.column_stack([x, table.mean(axis=0)]) for each, (x, table) in tables.items() if each not in pens and len(x)
    ]
    axes.add_collection(LineCollection(others, colors=GREY, lw=0.5, zorder=0, rasterized=len(others) > 100))
    _draw_baseline(axes, name, group)


def _common(setting: Setting, name: str, curves: Mapping[Seed, Curve]) -> Curve:
    """The points that every counted seed has, and their values there. A mean over some of them could flatter."""
    counted = [curves[seed] for seed in setting.counted if seed in curves]
    if not counted or (name == "eval_return" and len(counted) < len(setting.counted)):
        return np.empty(0), np.empty((0, 0))
    shared = reduce(np.intersect1d, (x for x, _ in counted))
    table = np.array([y[np.searchsorted(x, shared)] for x, y in counted])
    return shared, np.where(np.isfinite(table), table, np.nan)  # the mean breaks off where a regret is infinite


def _drawn_singly(setting: Setting, settings: int, mean_points: int) -> list[Seed]:
    if settings <= MOST_WITH_SEEDS or not mean_points or len(setting.counted) < LEAST_FOR_BAND:
        return setting.seeds
    return setting.having("diverged") + [seed for seed in setting.having("interrupted") if seed not in setting.counted]


def _band(name: str, scale: str, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not table.size:
        return np.empty(0), np.empty(0), np.empty(0)
    mean, below, above = mean_band(table) if scale == "linear" else positive_band(table)
    if len(table) < LEAST_FOR_BAND:
        return mean, mean, mean
    metric = describe(name)
    below, above = (np.where(np.isnan(edge), mean, edge).clip(metric.least, metric.most) for edge in (below, above))
    return mean, below, above


def _reach(band: tuple[np.ndarray, ...], table: np.ndarray) -> np.ndarray:
    """What the axis must show of a band: as much as lies among the seeds themselves."""
    values = finite(table)
    return finite(np.concatenate(band)).clip(values.min(), values.max()) if len(values) else values


def _scale(name: str, values: np.ndarray, diverged: bool) -> str:
    if not (values > 0).any():
        return "linear"
    explodes = diverged and values.min() > 0 and values.max() > 1e3 * values.min()
    scale = "log" if explodes else describe(name).scale
    if scale == "linear":
        return scale
    return "symlog" if values.min() <= 0 else "log"


def _set_y_axis(axes: Axes, name: str, scale: str, values: np.ndarray) -> None:
    if scale == "linear":
        margin = 0.05 * (np.ptp(values) or max(1.0, abs(values[0])))
        axes.set_ylim(values.min() - margin, values.max() + margin)
        whole = name == "hamming"  # asked for a second tick, a constant count would get fractions
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1 if whole else 2))
    elif scale == "log":
        low, high = values.min() / 1.5, values.max() * 1.5
        axes.set(yscale="log", ylim=(low, high))
        subs = (1,) if high > 100 * low else (1, 2, 5)
        powers = LogLocator(subs=subs, numticks=6 if subs == (1,) else 20)
        axes.yaxis.set_major_locator(powers if high > 8 * low else MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        top = math.floor(math.log10(values.max() * 2))
        bottom = max(math.floor(math.log10(values[values > 0].min())), top - DECADES + 1)
        axes.set_yscale("symlog", linthresh=10.0**bottom, linscale=0.7)
        axes.set_ylim(-0.25 * 10.0**bottom, values.max() * 2)
        axes.yaxis.set_major_locator(FixedLocator([0, *10.0 ** np.arange(bottom, top + 1)]))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(_tick)


def set_x_axis(axes: Axes, label: str, end: float) -> None:
    end = max(1, end)
    axes.set(xlim=(-0.01 * end, 1.02 * end), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_tick)


def _draw_seeds(axes: Axes, curves: Mapping[Seed, Curve], pen: Pen) -> None:
    lines = {seed: np.column_stack([x, np.where(np.isfinite(y), y, np.nan)]) for seed, (x, y) in curves.items()}
    alpha = np.clip(0.7 / np.sqrt(len(lines) or 1), 0.04, 0.35)
    seeds = LineCollection(list(lines.values()), colors=pen.colour, lw=0.5, alpha=alpha, rasterized=len(lines) > 100)
    axes.add_collection(seeds, autolim=False)
    ends = np.array([(x[-1], y[-1]) for seed, (x, y) in curves.items() if seed.run.status == "diverged"])
    if len(ends):
        axes.plot(ends[:, 0], ends[:, 1].clip(*axes.get_ylim()), "x", color=pen.colour, ms=5, clip_on=False)


def _draw_baseline(axes: Axes, name: str, group: Sequence[Setting]) -> None:
    """What is earned without learning, unless it lies so far off that it would flatten the curves."""
    baseline = describe(name).baseline
    levels = finite(np.concatenate([setting.finals(baseline) for setting in group])) if baseline else np.empty(0)
    low, high = axes.get_ylim()
    if not len(levels) or not low - (high - low) / 2 < (level := levels.mean()) < high + (high - low) / 2:
        return
    margin = 0.05 * (high - low)
    axes.set_ylim(min(low, level - margin), max(high, level + margin))
    axes.axhline(level, color="grey", lw=0.6, zorder=1)
    word = "logged" if baseline == "logged_value" else "random"
    axes.text(1, level, word, transform=axes.get_yaxis_transform(), ha="right", va="bottom", color="grey", size=6.5)


def _tick(value: float, _position: float) -> str:
    text = f"{value + 0.0:g}".replace("e-0", "e-")
    for size, suffix in ((1e3, "k"), (1e6, "M")):
        if size <= abs(value) < 1000 * size:
            text = f"{value / size:g}{suffix}"
    return text.replace("-", "\N{MINUS SIGN}")

"""The phase portrait of a linear learner with two features: its field on the left, its basins on the right."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from fgdqn.results.attractors import Findings, policy_text, share_text, verdict
from fgdqn.results.labels import printable
from fgdqn.results.style import STYLE
from fgdqn.results.tables import number
from fgdqn.theory.inclusion.analysis import Analysis, affordable, destinations
from fgdqn.theory.inclusion.flow import DIVERGED, UNSETTLED

PIXELS, ARROWS = 100, 21  # along each axis
OPTIMAL, PALE = "#A9E2BE", 0.62  # the colour of an optimal cone, and the share of white in a basin's
BASINS = ["#0072B2", "#D55E00", "#CC79A7", "#5B3FB5", "#8C6D31", "#00A5B5"]  # no green, which means optimal
FATES = {DIVERGED: ("diverged", "diverges", "#555555"), UNSETTLED: ("unsettled", "never settles", "#D4C400")}
MARKERS = {"point": "o", "sliding": "D"}
HALO = [withStroke(linewidth=2.5, foreground="white")]


def draw_portrait(analysis: Analysis, findings: Findings, paths: Sequence[np.ndarray], title: str, file: Path) -> None:
    """`paths` are training runs, each as (steps, 2) weights."""
    colours = {fate: colour for fate, (*_, colour) in FATES.items()}
    for rank, attractor in enumerate(findings["attractors"]):
        index = next(k for k, rest in enumerate(analysis.rests) if rest.theta.tolist() == attractor["theta"])
        colours[index] = BASINS[rank % len(BASINS)]
    ends = [
        np.zeros(2),
        analysis.ends[analysis.fates == UNSETTLED],
        *(each["theta"] for each in findings["attractors"]),
    ]
    window, core = _square(np.vstack([*ends, analysis.starts]), 1.14), _square(np.vstack(ends), 1.8)
    enlarged = 0 < np.ptp(core[:, 0]) < 0.3 * np.ptp(window[:, 0])  # or the attractors would be one blot
    window = window if np.ptp(window) else np.array([[-1.0, -1.0], [1.0, 1.0]])
    close = core if enlarged else window

    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((10, 5.9))
        FigureCanvasAgg(figure)
        figure.text(0.06, 0.965, textwrap.shorten(printable(title), 115), weight="bold", size=10)
        left, right = (figure.add_axes((x, 0.205, 0.415, 0.703)) for x in (0.06, 0.565))
        _cones(left, analysis, findings, close)
        _arrows(left, analysis, close)
        _basins(right, analysis, colours, window)
        _paths(right, paths)
        for axes, corners, name in (
            (left, close, "Greedy policies and the mean update" + ", enlarged" * bool(enlarged)),
            (right, window, "Basins and real training runs"),
        ):
            _rest_points(axes, findings, numbered=corners is close)
            axes.set(xlim=corners[:, 0], ylim=corners[:, 1], xlabel="theta_0", ylabel="theta_1", title=name)
            axes.ticklabel_format(scilimits=(-2, 4))
        _legends(left, right, findings, len(paths))
        figure.savefig(file, dpi=130)


def _square(points: np.ndarray, room: float) -> np.ndarray:
    """The lower and upper corner of a square that is `room` times as wide as the points need."""
    half = room * np.ptp(points, axis=0).max() / 2
    return (points.min(0) + points.max(0)) / 2 + [[-half], [half]]


def _grid(window: np.ndarray, count: int) -> np.ndarray:
    """The centres of count x count cells, row by row."""
    ticks = window[0] + (np.arange(count)[:, None] + 0.5) / count * (window[1] - window[0])
    return np.stack(np.meshgrid(*ticks.T), axis=-1).reshape(-1, 2)


def _cones(axes: Axes, analysis: Analysis, findings: Findings, window: np.ndarray) -> None:
    cones, cone_findings = analysis.field.cones, findings["cones"]
    ends = np.arctan2(*cones.edges().T[::-1]) if len(cones) > 1 else np.array([1.25 * np.pi])
    widths = (ends - np.roll(ends, 1)) % (2 * np.pi) if len(cones) > 1 else [2 * np.pi]
    worst, reach = max(cone["regret"] for cone in cone_findings) or 1, 3 * np.abs(window).max()
    wedges, fills = [], []
    for cone, end, width in zip(cone_findings, ends, widths, strict=True):
        angles = np.linspace(end - width, end, 9)
        rim = np.column_stack([np.cos(angles), np.sin(angles)])
        wedges.append(np.vstack([[0, 0], reach * rim]))
        fills.append(OPTIMAL if cone["optimal"] else colormaps["Greys"](0.02 + 0.33 * cone["regret"] / worst))
        if len(cones) <= 8 or (width > 0.5 and len(cone["policy"]) <= 6):
            _name_cone(axes, cone, rim[4], window)
    wall = min(0.7, 12 / len(cones)) if len(cones) > 1 else 0
    axes.add_collection(PolyCollection(wedges, facecolors=fills, edgecolors="#777777", lw=wall))


def _name_cone(axes: Axes, cone: Findings, middle: np.ndarray, window: np.ndarray) -> None:
    """Where the cone's middle ray leaves the window, set back so that the text stays inside."""
    with np.errstate(divide="ignore"):
        exit_ = middle * np.abs(np.where(middle > 0, window[1], window[0]) / middle).min()
    side = np.digitize((exit_ - window[0]) / (window[1] - window[0]), [0.12, 0.88])
    axes.annotate(
        f"{policy_text(cone['policy'])}\n{'optimal' if cone['optimal'] else 'regret ' + number(cone['regret'])}",
        tuple(exit_),
        tuple(4 * (1 - side)),
        textcoords="offset points",
        ha=("left", "center", "right")[side[0]],
        va=("bottom", "center", "top")[side[1]],
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1.5},
        annotation_clip=False,
        zorder=4,
    )


def _arrows(axes: Axes, analysis: Analysis, window: np.ndarray) -> None:
    theta = _grid(window, ARROWS)
    pull = analysis.field.within(analysis.field.cones.at(theta), theta)
    pull /= np.linalg.norm(pull, axis=1, keepdims=True).clip(1e-300)
    axes.quiver(*theta.T, *pull.T, color="#444444", pivot="mid", scale=1.5 * ARROWS, width=0.003, headwidth=4)


def _pale(colour: str) -> tuple[float, float, float]:
    red, green, blue = PALE + (1 - PALE) * np.array(to_rgb(colour))
    return red, green, blue


def _basins(axes: Axes, analysis: Analysis, colours: dict[int, str], window: np.ndarray) -> None:
    count = int(np.clip(np.sqrt(2 * affordable(analysis.field)), 24, PIXELS))
    fates, _ = destinations(analysis.field, list(analysis.rests), _grid(window, count))
    shades = {fate: _pale(colours.get(fate, "white")) for fate in set(fates.tolist())}
    image = np.reshape([shades[fate] for fate in fates.tolist()], (count, count, 3))
    axes.imshow(image, origin="lower", extent=tuple(window.T.ravel()), aspect="auto", interpolation="nearest")
    axes.plot(*analysis.ends[analysis.fates == UNSETTLED].T, ".", color=FATES[UNSETTLED][2], ms=2, zorder=3)


def _paths(axes: Axes, paths: Sequence[np.ndarray]) -> None:
    axes.add_collection(LineCollection(paths, colors="#222222", lw=0.6, alpha=0.6))
    for path in paths:
        axes.plot(*path[0], "s", color="#222222", ms=2.5)
        axes.plot(*path[-1], "+", color="black", ms=6, zorder=7)


def _rest_points(axes: Axes, findings: Findings, numbered: bool) -> None:
    for rest in findings["other_rest_points"]:
        axes.plot(*rest["theta"], MARKERS[rest["kind"]], mfc="white", mec="black", ms=4.5, zorder=5)
    for rank, attractor in enumerate(findings["attractors"]):
        colour = BASINS[rank % len(BASINS)]
        axes.plot(*attractor["theta"], MARKERS[attractor["kind"]], mfc=colour, mec="black", ms=8, zorder=6)
        style = {"textcoords": "offset points", "weight": "bold", "size": 10, "path_effects": HALO, "zorder": 8}
        axes.annotate(str(rank + 1) * numbered, attractor["theta"], (6, 6), **style)  # type: ignore[arg-type]


def _legends(left: Axes, right: Axes, findings: Findings, runs: int) -> None:
    def mark(marker: str, fill: str, label: str) -> Line2D:
        return Line2D([], [], ls="", marker=marker, mfc=fill, mec="black", label=label)

    symbols = [
        mark("o", "grey", "point attractor"),
        mark("D", "grey", "sliding attractor"),
        mark("D", "white", "saddle or repelling (hollow)"),
        Patch(color=OPTIMAL, label="optimal policy"),
        Patch(color=colormaps["Greys"](0.35), label="darker: more regret"),
    ]
    basins: list[Patch | Line2D] = [
        Patch(color=_pale(BASINS[rank]), label=f"{rank + 1}: {verdict(attractor)}, {share_text(attractor['basin'])}")
        for rank, attractor in enumerate(findings["attractors"][: len(BASINS)])
    ]
    basins += [
        Patch(color=_pale(colour), label=f"{words}, {share_text(findings[key])}")
        for key, words, colour in FATES.values()
        if findings[key]
    ]
    if runs:
        basins.append(Line2D([], [], color="#222222", lw=0.8, label=f"{runs} run{'s' * (runs > 1)}, ending at +"))
    for axes, handles in ((left, symbols), (right, basins)):
        axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(0, -0.1), ncols=2, frameon=False)

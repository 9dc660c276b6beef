"""The picture of a diagnosis: the evidence on the left, and the seeds without and with the fix on the right."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fgdqn.diagnosis.causes import CAUSES
from fgdqn.diagnosis.causes.cause import loss_of
from fgdqn.diagnosis.log_wording import POLICIES
from fgdqn.diagnosis.result import Diagnosis
from fgdqn.diagnosis.wording import METRICS, STAGES
from fgdqn.results.settings import Seed
from fgdqn.results.style import COLOURS, GREY, STYLE, save

CURVES = {
    "gap": "Gap to the optimum",
    "start_regret": "Loss from the start",
    "mean_reward": "Reward for each step",
    "eval_return": "Greedy return",
    "eval_capped_return": "Greedy return until cut off",
    "q_max": "Largest |Q|",
}
MOST_CURVES = 10
APART = 0.08  # of the way from one end to the other, so that seeds with the same results all show
BLUE, ORANGE = COLOURS[:2]


def draw(diagnosis: Diagnosis, seeds: list[Seed], path: Path) -> None:
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(6.4, 2.5), layout="constrained")
        figure.suptitle(f"{' and '.join(diagnosis.causes)}: {diagnosis.explanation[0]}", x=0.01, ha="left", fontsize=9)
        widths = [3, 2] if diagnosis.mend else [1]
        left, *right = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
        if "run" in diagnosis.evidence.get("estimates", ()):
            _estimates(left, diagnosis.evidence["estimates"])
        elif "losses" in diagnosis.evidence:
            _losses(left, diagnosis)
        else:
            _curves(left, seeds, diagnosis.cause == "divergence")
        for axes in right:
            _fix(axes, diagnosis)
    save(figure, path, dpi=130)


def _losses(axes: Axes, diagnosis: Diagnosis) -> None:
    losses, blamed = diagnosis.evidence["losses"], CAUSES[diagnosis.cause].stages if diagnosis.cause in CAUSES else ()
    colours = [BLUE if stage == "run" else ORANGE if stage in blamed else GREY for stage in losses]
    bars = axes.barh([textwrap.fill(STAGES[stage], 27) for stage in losses], list(losses.values()), color=colours)
    axes.bar_label(bars, [loss_of(diagnosis.evidence, stage) for stage in losses], padding=2)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set(title="What each policy loses", xlabel=f"Loss of {METRICS[diagnosis.evidence['metric']]}")


def _estimates(axes: Axes, estimates: dict[str, dict[str, float]]) -> None:
    for name in filter(estimates.__contains__, POLICIES):
        estimate, policy, colour = estimates[name], POLICIES[name], BLUE if name == "run" else GREY
        axes.plot([estimate["low"], estimate["high"]], [policy, policy], color=colour)
        axes.plot([estimate["value"]], [policy], color=colour, marker="o")
    axes.margins(y=0.25)
    axes.invert_yaxis()
    axes.set(title="What the log says of each policy", xlabel="Value, with its 95% interval")


def _curves(axes: Axes, seeds: list[Seed], diverging: bool) -> None:
    measured = [name for name in CURVES if any(len(seed.curve(name)[0]) for seed in seeds)]
    metric = "q_max" if diverging or not measured else measured[0]
    for seed in seeds[:MOST_CURVES]:
        axes.plot(*seed.curve(metric), color=BLUE, linewidth=0.9)
    if diverging and any(seed.curve(metric)[1].any() for seed in seeds):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # the usual labels need mathtext, which the style turns off
        axes.yaxis.set_minor_formatter("")
    axes.set(title=CURVES[metric], xlabel="Steps")


def _fix(axes: Axes, diagnosis: Diagnosis) -> None:
    for place, (seeds, key) in enumerate([(diagnosis.baseline, "before"), (diagnosis.fresh_seeds, "after")]):
        shifts = APART * np.linspace(-1, 1, len(seeds))
        axes.plot(place + shifts, [seed[key] for seed in seeds], "o", color=BLUE, ms=3, alpha=0.7)
    axes.plot([0, 1], np.array([diagnosis.before, diagnosis.after]), color=GREY, lw=0.7)
    axes.set_xticks([0, 1], ["As it was", "With the fix"])
    axes.margins(x=0.25)
    label = textwrap.fill(METRICS[diagnosis.metric or "return"].capitalize(), 25)
    axes.set(title="Each seed", ylabel=label)

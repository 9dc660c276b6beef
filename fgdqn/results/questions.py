"""The three questions of "Does DQN Learn?", and a label for how each seed ended. All need a known model."""

import math
from collections import Counter
from collections.abc import Callable

from fgdqn.results.settings import Results, Seed, Setting
from fgdqn.results.statistics import ROUNDING, Share, share
from fgdqn.results.tables import Table, choices
from fgdqn.results.verdict import POOR_GAP, POOR_REGRET

OUTCOMES = ("optimal", "trapped", "oscillating", "diverged")
ENDINGS = ("optimal", "near optimal", "trapped", "oscillating", "diverged")
LATE = 0.75  # the part of a run after which a policy should have settled


def outcome(seed: Seed) -> str | None:
    """One of the talk's OUTCOMES, or "unfinished". None where the model is unknown."""
    if seed.run.status != "finished":
        return "diverged" if seed.run.status == "diverged" else "unfinished"
    if "hamming" not in seed.run.metrics:
        return None
    # A policy that only improves, or moves between tied actions, is not oscillating: its value must fall too.
    if _late_events(seed, "policy_changes") >= 2 and _late_events(seed, "value_drop") >= 1:
        return "oscillating"
    return "optimal" if seed.final("hamming") == 0 else "trapped"


def ending(seed: Seed) -> str | None:
    """The outcome as a user reads it, one of ENDINGS: a seed that settled and loses little is not called trapped."""
    label = outcome(seed)
    near = seed.final("gap") <= POOR_GAP and not seed.final("relative_regret") > POOR_REGRET  # which may be NaN
    return "near optimal" if label == "trapped" and near else label


def improved_monotonically(seed: Seed) -> bool:
    return not seed.curve("value_drop")[1].any()


def ended_locally_optimal(seed: Seed) -> bool:
    return seed.final("locally_optimal") == 1


def improvement(seed: Seed) -> float:
    """How much more the last greedy policy is worth from the start than the first."""
    regrets, last = seed.curve("start_regret")[1], seed.final("start_regret")
    if not len(regrets) or math.isclose(regrets[0], last, rel_tol=ROUNDING):
        return 0.0
    return float(regrets[0] - last)


# Each question, with the metric that it needs.
QUESTIONS: dict[str, tuple[str, Callable[[Seed], bool]]] = {
    "improved monotonically": ("value_drop", improved_monotonically),
    "ended locally optimal": ("locally_optimal", ended_locally_optimal),
    "ended better": ("start_regret", lambda seed: improvement(seed) > 0),
    "ended no worse": ("start_regret", lambda seed: improvement(seed) >= 0),
}


def answers(setting: Setting) -> dict[str, Share | None]:
    """Each question's share of the seeds that have ended. A diverged seed answers no to all."""
    finished = setting.having("finished")
    ended = len(finished) + len(setting.having("diverged"))
    known = {*setting.metric_names, *(name for seed in finished for name in seed.metrics)}
    if any(math.isnan(seed.final("locally_optimal")) for seed in finished):  # it could not be decided
        known.discard("locally_optimal")
    return {
        question: share(sum(map(holds, finished)), ended) if metric in known or not finished else None
        for question, (metric, holds) in QUESTIONS.items()
    }


def questions_table(results: Results) -> Table:
    rows = []
    for setting in results.settings:
        if "hamming" in setting.metric_names:
            counts = Counter(map(ending, setting.seeds))
            labels = {name: counts[name] for name in (*ENDINGS, "unfinished")}
            rows.append({**choices(results, setting), **answers(setting), **labels})
    return Table(rows)


def _late_events(seed: Seed, metric: str) -> int:
    steps, values = seed.curve(metric)
    return int((values[steps > LATE * seed.run.steps] > 0).sum())

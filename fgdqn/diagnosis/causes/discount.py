"""The learner was set another aim than the return: by its gamma, or by a time limit that it does not see."""

import math
from collections.abc import Iterator

from fgdqn.config.job import Job
from fgdqn.diagnosis.causes.cause import CauseOfFailure, Sign, loss_of
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.record import Record, episode_length
from fgdqn.diagnosis.result import Diagnosis, Overrides

USUAL_GAMMA, SHORT_GAMMA = 0.99, 0.9


class Discount(CauseOfFailure):
    sentence = "The discount, or a time limit, makes the learner aim at a policy that earns less in an episode."
    stages = ("gamma",)

    def signs(self, record: Record) -> Iterator[Sign]:
        gamma, length = record.job.config.gamma, episode_length(record.seed)
        if gamma < USUAL_GAMMA and length * (1 - gamma) > 1:
            text = f"{_half_life(gamma)[:-1]}, and an episode lasts {length:,.0f} on average."
            yield Sign(text, strong=gamma <= SHORT_GAMMA)

    def fixes(self, changes: Changes) -> Iterator[Overrides]:
        """Only a horizon can plan for a time limit, so it comes first unless the discount seems too short."""
        own, better, problem = changes.config.gamma, changes.gamma, changes.job.observed
        gammas: list[Overrides] = [] if better is None else [(f"gamma={better}",)]
        if own < 1 and (better is None or better > own):
            gammas.append((f"gamma={max(USUAL_GAMMA, round(1 - (1 - own) / 10, 6))}",))
        horizon = (f"horizon={problem.time_limit}", *["gamma=1"] * ("gamma" in changes.typed))
        horizons = [horizon] * problem.hides_time_limit
        short_sighted = better > own if better is not None else problem.mdp is None and own < USUAL_GAMMA
        yield from gammas + horizons if short_sighted else horizons + gammas

    def reasons(self, diagnosis: Diagnosis, job: Job) -> Iterator[str]:
        evidence, gamma = diagnosis.evidence, job.config.gamma
        better, limit, loss = evidence["better_gamma"], evidence["time_limit"], loss_of(evidence, "gamma")
        if limit and (better is None or better < gamma):
            yield f"An episode is cut off after {limit:,} steps, but the learner values rewards as if it went on."
            yield f"So even the optimal policy for gamma={gamma} loses {loss} of the return."
            if better is None:
                yield "Other gammas do no better, since the best action depends on the time left."
            yield f"With horizon={limit} the policy knows how many steps are left, and plans for the limit."
            return
        yield _half_life(gamma)
        yield f"The return counts all rewards in full, so even the optimal policy for this gamma loses {loss} of it."


def _half_life(gamma: float) -> str:
    steps = math.ceil(math.log(0.5, gamma)) if gamma else 1
    return f"With gamma={gamma}, a reward loses half its weight within {steps:,} step{'s' * (steps != 1)}."

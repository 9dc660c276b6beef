"""Chooses a fix on the failing seeds, and confirms it on fresh ones."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, NamedTuple

from fgdqn.config.job import Job
from fgdqn.diagnosis.budget import OutOfTime, is_cheap
from fgdqn.diagnosis.fixes import Candidate
from fgdqn.diagnosis.lab import Lab, TrialFailed, Wanted
from fgdqn.diagnosis.result import Cause, Overrides
from fgdqn.diagnosis.scale import CURES, HELPS, SLIGHT, Scale, Scores, mean
from fgdqn.diagnosis.variants import Variants
from fgdqn.results.settings import Seed

FRESH = 1_000_000  # the first seed of the experiments, unless the run has it
FEWEST_SEEDS, ROUNDS, MOST_SEEDS = 2, 3, 12  # of a confirmation
PATIENCE = 2  # candidates that are still tried once one has helped


class Outcome(NamedTuple):
    """Of a change, beside the job without it."""

    candidate: Candidate
    before: Scores
    after: Scores
    trained: list[tuple[Job, Seed]]  # with the change, the worst first
    progress: float


@dataclass
class Search:
    variants: Variants
    scale: Scale
    lab: Lab
    baseline: Scores  # of all seeds that the job has, so that none is there for being bad
    failing: Scores  # of those on which fixes are chosen
    tried: list[Outcome] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    left: list[Overrides] = field(default_factory=list)
    out_of_time: bool = False

    def __post_init__(self) -> None:
        taken = {*self.variants.job.config.all_seeds, *self.baseline}
        self._spare, *self._fresh = islice((seed for seed in count(FRESH) if seed not in taken), MOST_SEEDS + 1)

    def find(self, candidates: Iterable[Candidate]) -> Outcome | None:
        """The first candidate that cures the job, or else the best of the few after the first that helps."""
        hopeful, waited = list[Outcome](), 0
        for candidate in () if self.out_of_time else candidates:
            if (outcome := self._try(candidate)) and outcome.progress >= HELPS:
                hopeful.append(outcome)
            waited += bool(hopeful)
            if self.out_of_time or waited > PATIENCE or (outcome and outcome.progress >= CURES):
                if (confirmed := self._confirm_best(hopeful)) or self.out_of_time:
                    return confirmed
                hopeful, waited = [], 0
        return self._confirm_best(hopeful)

    def clears(self, causes: Iterable[Cause]) -> bool:
        """Whether each of these has had a trial, and no gain is still in question."""
        in_question = any(each.progress >= HELPS and each.candidate.change in self.left for each in self.tried)
        return not in_question and set(causes) <= {each.candidate.shows for each in self.tried}

    def contradicts(self, cause: Cause) -> bool:
        """Whether the changes that should remove this cause gained next to nothing.

        No single change is sure to cure `optimization`, so all must have been tried for that.
        """
        progress = [each.progress for each in self.tried if each.candidate.shows == cause]
        return bool(progress) and max(progress) < SLIGHT and not (self.left and cause == "optimization")

    def _try(self, candidate: Candidate) -> Outcome | None:
        if any(trial["change"] == list(candidate.change) for trial in self.trials):
            return None
        own, first_round = self.failing, self._round(candidate)
        spare = [self._spare] * (len(own) < first_round // 2)
        confirming = self._wanted(candidate, self._lacking(first_round), self._fresh[:first_round])
        if not (outcome := self._compare("trying", candidate, own, spare, [*own, *spare], confirming)):
            return None
        if mean({seed: outcome.after[seed] for seed in own}) <= mean(own):  # only the spare seed may have gained
            outcome = outcome._replace(progress=0.0)
        self.tried.append(outcome)
        self.trials.append({"change": list(candidate.change)} | _figures(outcome))
        return outcome

    def _confirm_best(self, hopeful: list[Outcome]) -> Outcome | None:
        ranked = sorted(hopeful, key=lambda outcome: -outcome.progress)
        return next(filter(None, (self._confirm(outcome.candidate) for outcome in ranked)), None)

    def _confirm(self, candidate: Candidate) -> Outcome | None:
        """Adds fresh seeds until the gain is clear, or clearly too small."""
        trial = next(trial for trial in self.trials if trial["change"] == list(candidate.change))
        first_round = self._round(candidate)
        for seeds in range(first_round, ROUNDS * first_round + 1, first_round):
            outcome = self._compare("confirming", candidate, self.baseline, self._lacking(seeds), self._fresh[:seeds])
            if not outcome:
                break
            trial["fresh"] = _figures(outcome)
            if outcome.progress >= HELPS and self.scale.is_real(outcome.before, outcome.after):
                return outcome
            if outcome.progress < (SLIGHT if seeds == first_round else HELPS):
                break
        return None

    def _round(self, candidate: Candidate) -> int:
        """The seeds that a confirmation adds at once: twice as many where they cost next to nothing."""
        return FEWEST_SEEDS * (2 if all(is_cheap(job) for job, _ in self._wanted(candidate, [0], [0])) else 1)

    def _lacking(self, seeds: int) -> list[int]:
        """The fresh seeds that bring the baseline to so many."""
        return self._fresh[: max(seeds - len(self.baseline), 0)]

    def _compare(
        self, doing: str, candidate: Candidate, known: Scores, plain: list[int], changed: list[int], later: Wanted = ()
    ) -> Outcome | None:
        """Trains the job on the `plain` seeds and its change on the others, if work is left for the `later` ones."""
        wanted, scale = self._wanted(candidate, plain, changed), self.scale
        if self.out_of_time or not self.lab.affords([*wanted, *later], scale.episodes):
            self.left.append(candidate.change)
            return None
        self.lab.tell(f"{doing} {shlex.join(candidate.change)} on {len(changed)} seed{'s' * (len(changed) > 1)}")
        try:
            trained = self.lab.train(wanted, scale.episodes)
        except OutOfTime:
            self.left.append(candidate.change)
            self.out_of_time = True
            return None
        except TrialFailed as failure:
            self.trials.append({"change": list(candidate.change), "error": str(failure)})
            return None
        before = known | {seed: scale.score(*each) for seed, each in zip(plain, trained, strict=False)}
        fixed = dict(zip(changed, trained[len(plain) :], strict=True))
        after = {seed: scale.score(*each) for seed, each in fixed.items()}
        # The policy of a seed that diverges is good only by chance.
        after |= {seed: min(after[seed], mean(before)) for seed, each in fixed.items() if scale.diverges(*each)}
        ranked = [fixed[seed] for seed in sorted(after, key=after.__getitem__)]
        return Outcome(candidate, before, after, ranked, scale.progress(before, after))

    def _wanted(self, candidate: Candidate, plain: list[int], changed: list[int]) -> Wanted:
        job = self.variants.job_with(candidate.change)
        assert job
        return [(self.variants.job, seed) for seed in plain] + [(job, seed) for seed in changed]


def _figures(outcome: Outcome) -> dict[str, Any]:
    return {"seeds": list(outcome.after), "before": mean(outcome.before), "after": mean(outcome.after)}

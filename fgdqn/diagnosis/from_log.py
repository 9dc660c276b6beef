"""Examines a job that learned from a log. Nothing can be played, so the held-out rows judge every policy."""

from functools import partial
from typing import Any

import numpy as np

from fgdqn.config.job import Job
from fgdqn.diagnosis.budget import Deadline
from fgdqn.diagnosis.causes.divergence import bounded, diverges, growth, largest_possible
from fgdqn.diagnosis.findings import MOST_EXAMINED, Findings
from fgdqn.diagnosis.finite import models, split
from fgdqn.diagnosis.finite.models import Model
from fgdqn.diagnosis.finite.objective import Objective
from fgdqn.diagnosis.result import Cause
from fgdqn.diagnosis.scale import Scale
from fgdqn.diagnosis.stored import Experience, StoredSeed
from fgdqn.diagnosis.with_model import NEGLIGIBLE
from fgdqn.offline.estimation.clock import value_bounds
from fgdqn.offline.estimation.evidence import Evidence
from fgdqn.problems.log import TransitionLog
from fgdqn.results.log_verdict import POLICY, Valued
from fgdqn.results.settings import Seed
from fgdqn.results.verdict import POOR_GAP

HARDLY = 0.1  # of the share that the other actions have in random play
NARROW = 0.005  # of the range of possible values: more rows would add little to such an interval
PROBED_ROWS = 10_000


def examine(job: Job, seeds: list[Seed], deadline: Deadline) -> Findings:
    log, config = job.observed.log, job.config
    assert log
    records = Evidence.of(log, config)
    logged = Valued(*records.judge.logged[:3])
    exact = Valued(*records.judge.estimate(records.solved_policy.__getitem__)[:3]) if log.states else None
    possible = largest_possible(job, float(np.abs(log.reward).max()))

    def grows(job: Job, seed: Seed) -> bool:
        return diverges(seed, possible)

    def score(job: Job, seed: Seed) -> float:
        value = float(np.nan_to_num(seed.final("value_estimate"), nan=logged.value))
        return min(value, logged.value) if grows(job, seed) else value

    scale = Scale("value_estimate", score, grows, (lambda seed: exact.value) if exact else None, logged.value)
    evidence: dict[str, Any] = {"model": None, "metric": scale.metric, "rows": len(log)}
    evidence |= {"episodes": len(log.first_rows), "estimates": {"logged": logged._asdict()}}
    if exact:
        evidence["estimates"]["exact"] = exact._asdict()
    findings = partial(Findings, evidence=evidence, scale=scale)

    if diverging := [seed for seed in seeds if grows(job, seed)]:
        evidence |= growth(job, diverging, possible)
        if not (exact and exact.exceeds(logged)):  # the estimates may not show a cure
            scale = bounded(grows)
        scores = {seed.run.seed: scale.score(job, seed) for seed in diverging[:MOST_EXAMINED]}
        return findings("divergence", suspects=["divergence"], scores=scores, scale=scale)

    if not records.judge.allowed_for:
        obstacle = "Outcomes depend on more than the state shows, so no policy can be judged. Add what matters to it."
        return Findings("unknown", {"obstacle": obstacle})
    if np.isinf(logged.low):
        obstacle = "The log is too short, or its rewards are too alike, to judge a policy. Record more episodes."
        return Findings("unknown", {"obstacle": obstacle})
    finals = [[seed.final(name) for name in POLICY] for seed in seeds]
    if not np.isfinite(finals).all():
        return Findings("unknown", {"obstacle": "The policy's value has not been estimated yet."})
    own = Valued(*np.mean(finals, axis=0).tolist())
    evidence["estimates"]["run"] = own._asdict()
    worst = sorted(seeds, key=partial(score, job))[:MOST_EXAMINED]
    findings = partial(findings, scores={seed.run.seed: score(job, seed) for seed in worst})

    if exact and own.value < min(exact.low, exact.value - POOR_GAP * abs(exact.value - logged.value)):
        cause = _fault_of_learner(job, worst[0], records, evidence, deadline)
        return findings(cause, suspects=split.suspects(cause, job))
    if totals := [seed.run.log.totals for seed in seeds if seed.run.log and seed.run.log.totals]:
        own_total, logged_total = (Valued(*each) for each in np.mean(totals, axis=0).tolist())
        if logged_total.exceeds(own_total) and not logged.exceeds(own):
            evidence["totals"] = {"run": own_total._asdict(), "logged": logged_total._asdict()}
            return findings("discount")
    bounds = value_bounds(log, config.gamma)
    if own.exceeds(logged):
        # Being better than the behaviour does not show that nothing was missed.
        best, reached = (exact.value, own.value) if exact else (bounds.best, own.low)
        evidence["better"] = True
        return findings("none" if best - reached <= POOR_GAP * abs(best - logged.value) else "unknown")
    if not exact and own.value < logged.low:  # only a trial can show whether the learner is at fault
        findings = partial(findings, suspects=["optimization"], proven=False)
        if logged.exceeds(own):
            return findings("unknown")
    evidence["other_actions"] = _other_actions(log, job, seeds[0])
    if evidence["other_actions"] <= HARDLY * (1 - 1 / log.actions):
        return findings("exploration")
    return findings("data" if own.high - own.low > NARROW * np.ptp(bounds) else "unknown")


def _fault_of_learner(job: Job, seed: Seed, records: Evidence, evidence: dict[str, Any], deadline: Deadline) -> Cause:
    """Takes the seed apart in the model of the rows that it learned from, and notes the losses in `evidence`."""
    rows, known = records.rows, records.lessons.allowed & (records.rows.counts > 0)
    begins = np.isin(np.arange(len(rows)), rows.first_rows)
    experience = Experience(rows.state, rows.action, rows.reward, rows.next_state, rows.terminated, begins)
    start = np.bincount(records.training.starts, minlength=len(known))
    mdp = models.empirical(experience, records.lessons.allowed, start, job.criterion.must_end)
    objective, policy = Objective(mdp, job.criterion), np.array(seed.run.policy)
    if objective.shortfall(policy) <= NEGLIGIBLE:  # its loss shows only on the held-out rows
        return "optimization"
    model, stored = Model(mdp, np.arange(mdp.states, dtype=np.int32)), StoredSeed(job, seed.run.seed)
    losses = {"run": objective.loss(policy)}
    evidence["losses"] = losses | split.learner_losses(stored, model, objective, known, rows.counts, deadline)
    return split.cause_of(evidence["losses"], POOR_GAP * objective.stake)


def _other_actions(log: TransitionLog, job: Job, seed: Seed) -> float:
    """The share of the rows that leave the behaviour's usual action."""
    if log.states:
        counts = log.counts[log.counts.any(1)]
        repeats = counts.sum() - len(counts)  # a state's first row cannot show another action
        return float((counts.sum(1) - counts.max(1)).sum() / max(repeats, 1))
    rows = log[np.sort(np.random.default_rng(0).permutation(len(log))[:PROBED_ROWS])]
    likely: Any = StoredSeed(job, seed.run.seed).q.actions
    return float(np.mean(np.argmax(likely.logits(rows.state), axis=1) != rows.action))

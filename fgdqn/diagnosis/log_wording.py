"""The sentences of a diagnosis that are particular to a log."""

from collections.abc import Iterator
from typing import Any

from fgdqn.config.job import Job
from fgdqn.diagnosis.result import Cause, Diagnosis
from fgdqn.results.log_verdict import DISCOUNT, STOP, Valued

HEADLINES: dict[Cause, str] = {
    "exploration": "The logged behaviour hardly ever took another action than its usual one.",
    "data": "The log is too small to show a better policy than the logged behaviour.",
    "optimization": "The log holds a better policy than the run found.",
}
POLICIES = {"run": "The run's policy", "logged": "The logged behaviour", "exact": "The log's exact solution"}


def paragraphs(headline: str, diagnosis: Diagnosis, job: Job) -> list[list[str]]:
    evidence = diagnosis.evidence
    return [[HEADLINES.get(diagnosis.cause, headline)], list(_values(evidence)), list(_reasons(diagnosis, job))]


def _values(evidence: dict[str, Any]) -> Iterator[str]:
    rows, episodes = evidence["rows"], evidence["episodes"]
    yield f"The log has {rows:,} row{'s' * (rows != 1)} in {episodes:,} episode{'s' * (episodes != 1)}."
    for name, policy in POLICIES.items():
        if estimate := evidence["estimates"].get(name):
            yield f"{policy} is valued at {Valued(**estimate)}."


def _reasons(diagnosis: Diagnosis, job: Job) -> Iterator[str]:
    evidence = diagnosis.evidence
    own, logged, exact = map(evidence["estimates"].get, POLICIES)
    match diagnosis.cause:
        case "none":
            yield "The policy is better than the behaviour, by more than the errors of both estimates."
            yield f"It comes close to {'the exact solution' if exact else 'the most that the logged rewards allow'}."
            yield "What the log never tried may be better still."
        case "discount":
            run, behavior = (Valued(**evidence["totals"][name]) for name in ("run", "logged"))
            words = STOP if job.posed.log and job.posed.log.mostly_stops else DISCOUNT
            yield f"Without the discount, the behaviour earns {behavior} in a logged episode, and the policy {run}."
            yield f"If that is what counts, {words.advice}."
        case "unknown" if "better" in evidence:
            yield "The policy is better than the behaviour, but the log does not show how close to the best it comes."
        case "optimization" | "bias" | "capacity" if exact:
            yield "The exact solution comes from the same rows as the run's policy, and is clearly better."
            yield "So the learner is at fault, and more records are not needed to do better."
            yield "agent=auto gives that solution if no network, optimizer, replay or batch is set beside it."
        case "optimization":
            yield "With vectors there is no exact solution, so this rests on runs with one thing changed in each."
        case "exploration":
            yield f"Only {evidence['other_actions']:.1%} of the rows leave the usual action of their state."
            yield "So the log says little of what the others would bring, and no setting can make up for that."
            yield "It would help to record episodes in which other actions are sometimes chosen at random."
        case "data":
            yield f"The behaviour did try other actions, in {evidence['other_actions']:.0%} of the rows."
            yield "But the held-out rows are too few to show that the policy's choices are better."
            yield "It would help to record more episodes, above all ones that take the policy's actions."
            if not exact:
                yield "With vectors the interval is wide even for a good policy, so score it on a simulator if you can."
        case "unknown" if "interrupted_at" not in evidence:
            yield "The log does not show the policy to be better than the behaviour."
    if Valued(**logged).exceeds(Valued(**own)):
        yield "As it stands, the log values the policy clearly below the behaviour, so do not act on it."
    if not job.config.env.cautious and diagnosis.cause != "none":
        yield "With env.cautious=false, the policy may also rest on actions that were merely lucky."

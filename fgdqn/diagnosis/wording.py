"""A diagnosis in sentences that a student can follow."""

import shlex
from collections.abc import Iterable, Iterator

from fgdqn.config.job import Job
from fgdqn.diagnosis import log_wording
from fgdqn.diagnosis.causes import CAUSES
from fgdqn.diagnosis.causes.cause import loss_of
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.result import Cause, Diagnosis, Evidence
from fgdqn.results.tables import number

VERDICTS = {
    "none": "The evidence shows nothing wrong with the run.",
    "unknown": "The evidence does not single out a cause.",
}
METRICS = {
    "value": "value from the start",
    "return": "return",
    "gain": "reward for each step",
    "mean_reward": "reward for each step",
    "value_estimate": "value that the log estimates",
    "bounded": "share of seeds whose values stay bounded",
}
# The policy that each stage of the split gives.
STAGES = {
    "run": "The run's own",
    "gamma": "The optimum for this gamma",
    "tried": "The best among the actions that it tried often",
    "data": "The optimum of its own data",
    "network": "The best that its network was found to hold",
    "values": "Its network, fitted to the true values",
    "rule": "The rule's answer, on unlimited data",
}


def sentence(cause: Cause) -> str:
    return CAUSES[cause].sentence if cause in CAUSES else VERDICTS[cause]


def first_line(findings: Findings) -> str:
    """What is known before any trial."""
    if findings.proven:
        return f"Likely cause: {findings.cause}. {sentence(findings.cause)}"
    if not findings.likely:
        return "Likely cause: unknown. What the run left behind points to no single cause."
    return f"Likely cause: {findings.likely[0]}. {findings.evidence['signs'][findings.likely[0]]}"


def why(cause: Cause, findings: Findings, job: Job) -> str:
    """The reasons that these findings give for a cause."""
    return " ".join(_reasons(Diagnosis(job.folder, cause, [], findings.evidence), job))


def explain(diagnosis: Diagnosis, job: Job) -> list[str]:
    """The cause in a sentence, then the result, then the reasons."""
    evidence, cause = diagnosis.evidence, diagnosis.cause
    if "estimates" in evidence and cause != "divergence":
        paragraphs = log_wording.paragraphs(sentence(cause), diagnosis, job)
        if cause in ("capacity", "bias") and "losses" in evidence:
            run = f"In the model that the training rows make, the run's policy loses {loss_of(evidence, 'run')}."
            paragraphs.append([run, *_reasons(diagnosis, job)])
    else:
        result = [] if cause == "divergence" else [*_result(evidence), *(_mistake(evidence) if cause != "none" else ())]
        by_trial = cause in CAUSES and not _is_proven(cause, evidence) and CAUSES[cause].sentence_by_trial
        paragraphs = [[by_trial or sentence(cause)], result, list(_reasons(diagnosis, job))]
    if second := diagnosis.second_cause:
        paragraphs.append([f"Once that is fixed, a second cause shows: {second}.", evidence["second_reason"]])
    paragraphs += [list(CAUSES[each].remarks(diagnosis, job)) for each in diagnosis.causes if each in CAUSES]
    return [" ".join(sentences) for sentences in [*paragraphs, list(_caveats(diagnosis))] if sentences]


def _reasons(diagnosis: Diagnosis, job: Job) -> Iterable[str]:
    cause, evidence = diagnosis.cause, diagnosis.evidence
    if cause in VERDICTS:
        return _none(evidence) if cause == "none" else _unknown(evidence)
    return CAUSES[cause].reasons(diagnosis, job) if _is_proven(cause, evidence) else _by_trial(cause, evidence)


def _is_proven(cause: Cause, evidence: Evidence) -> bool:
    return "contradicted" not in evidence and bool({"losses", CAUSES[cause].proof} & evidence.keys())


def _result(evidence: Evidence) -> Iterator[str]:
    if "result" not in evidence:
        return
    result, seeds = evidence["result"], evidence.get("seeds", 1)
    best = evidence.get("optimum", evidence.get("goal"))
    resolution = abs(result - best) / 5 if best is not None and abs(result - best) > 1e-6 * abs(best) else float("inf")
    text = f"The greedy policy's {METRICS[evidence['metric']]} is {number(result, resolution)}"
    text += f" on average over {seeds:,} seeds" * (seeds > 1)
    against = [f"{number(evidence['random_play'])} for random play"]
    if best is not None:
        against.insert(0, f"{number(best, resolution)} for the {'optimum' if 'optimum' in evidence else 'goal'}")
    yield f"{text}, against {' and '.join(against)}."
    if evidence["model"] == "estimated" and "losses" in evidence:
        yield "There is no exact model, so the losses below are in the model that the stored transitions make."


def _mistake(evidence: Evidence) -> Iterator[str]:
    if mistake := evidence.get("mistake"):
        state, taken, best = (mistake[name] for name in ("state", "taken", "best"))
        yield f"Its costliest mistake is in state {state}, where it takes {_action(taken)} and {_action(best)} is best."


def _action(name: str | int) -> str:
    return f"action {name}" if isinstance(name, int) else f"'{name}'"


def _none(evidence: Evidence) -> Iterator[str]:
    if evidence["model"] == "exact":
        if evidence["shortfall"] > 1e-4:
            yield f"It gives up {evidence['shortfall']:.2%} of what is at stake, which is too little to call a failure."
    elif evidence["model"] == "estimated":
        yield "It tried every action in each state that it reached, and its transitions hold no clearly better policy."
        yield "The true optimum is not known."


def _unknown(evidence: Evidence) -> Iterator[str]:
    if "obstacle" in evidence:
        yield evidence["obstacle"]
    elif "contradicted" in evidence:
        yield f"The signs pointed to '{evidence['contradicted']}', but the changes that should remove it did not help."
    elif evidence.get("model") == "estimated":
        yield "Its own transitions prove no fault in the learner, but neither do they show that the policy is the best."
        if evidence["untried_pairs"]:
            yield f"In the states that it reached, it never tried {evidence['untried_pairs']:,} of the actions."
    elif "transitions" in evidence and evidence["model"] is None and evidence["goal"] is None:
        yield "The best possible result is not known, so nothing shows whether this one is good."
    if evidence.get("signs") and "contradicted" not in evidence:
        yield "These signs were seen, but no cause is confirmed:"
        yield from evidence["signs"].values()


def _by_trial(cause: Cause, evidence: Evidence) -> Iterator[str]:
    if sign := evidence.get("signs", {}).get(cause):
        yield sign
    yield "No model proves this cause, but the change that acts on it helped."


def _caveats(diagnosis: Diagnosis) -> Iterator[str]:
    if step := diagnosis.evidence.get("interrupted_at"):
        resume = shlex.join(["fgdqn", "resume", str(diagnosis.folder)])
        yield f"The run was interrupted at step {step:,}, so no fix was tried. Finish it with: {resume}"
    open_trials = [trial for trial in diagnosis.trials if trial["change"] in diagnosis.left and "after" in trial]
    for trial in open_trials:
        before, after = (number(trial[key], trial["after"] - trial["before"]) for key in ("before", "after"))
        yield f"{shlex.join(trial['change'])} gave {after} in place of {before}, which is not confirmed yet."
    if (count := len(diagnosis.trials) - len(open_trials)) and not diagnosis.mend:
        tried = "One change was judged, and did not help" if count == 1 else f"None of {count} changes helped"
        yield f"{tried} clearly."
    if not diagnosis.complete:
        left = "; ".join(map(shlex.join, diagnosis.left))
        yield f"It stopped before it had judged {left}." if left else "It stopped before it had examined everything."
        if untested := diagnosis.evidence.get("untested"):
            yield f"It has not tested for {', '.join(untested)}."
        yield "Call diagnose again to carry on from there."

"""From a job's findings to its causes and their fix. After the likeliest fix, it looks for a second cause."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fgdqn.core.errors import Refusal
from fgdqn.diagnosis.budget import OutOfTime
from fgdqn.diagnosis.examine import closely, examine
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.fixes import Candidate, Fixes
from fgdqn.diagnosis.lab import Lab, TrialFailed
from fgdqn.diagnosis.result import Cause, Diagnosis, Overrides
from fgdqn.diagnosis.scale import CURES, mean
from fgdqn.diagnosis.search import Outcome, Search
from fgdqn.diagnosis.variants import Variants, joined
from fgdqn.diagnosis.wording import explain, why
from fgdqn.results.settings import Seed


def conclude(variants: Variants, seeds: list[Seed], findings: Findings, lab: Lab) -> Diagnosis:
    job = variants.job
    if findings.scale and (findings.suspects or findings.unlikely):
        fields = Inquiry(variants, seeds, findings, lab).fields()
    else:
        fields = {"cause": "none" if findings.seems_sound else findings.cause}
        fields["complete"] = not findings.evidence.get("out_of_time")
    diagnosis = Diagnosis(job.folder, explanation=[], evidence=findings.evidence, **fields)
    return replace(diagnosis, explanation=explain(diagnosis, job))


class Inquiry:
    def __init__(self, variants: Variants, seeds: list[Seed], findings: Findings, lab: Lab) -> None:
        assert findings.scale
        self.variants, self.findings, self.lab, self.scale = variants, findings, lab, findings.scale
        baseline = {seed.run.seed: self.scale.score(variants.job, seed) for seed in seeds} | findings.scores
        self.search = Search(variants, self.scale, lab, baseline, findings.scores)
        self.searches = [self.search]
        self.pairs: dict[Overrides, tuple[Candidate, str]] = {}  # for two fixes as one: the first, and why the second

    def fields(self) -> dict[str, Any]:
        """Of the Diagnosis."""
        findings, search, fixes = self.findings, self.search, Fixes(self.variants, self.findings)
        found = search.find(fixes.likeliest()) or search.find(self._paired()) or search.find(fixes.others())
        is_cured = bool(found and found.progress >= CURES and (self.scale.best or self.scale.goal is not None))
        if found and not is_cured and found.candidate.change not in self.pairs:
            found = self._improved(found) or found
        causes = self._causes(found) if found else [findings.cause]
        if not found and findings.seems_sound and search.clears(findings.suspects):
            causes = ["none"]
        if findings.refutable and causes == [findings.cause] and search.contradicts(findings.cause):
            findings.evidence["contradicted"], causes = findings.cause, ["unknown"]

        out_of_time = any(each.out_of_time for each in self.searches)
        left = [list(change) for each in self.searches for change in each.left] if out_of_time or not found else []
        if left and not found:
            tested = {each.candidate.shows for each in search.tried}
            findings.evidence["untested"] = [
                each for each in findings.suspects + findings.unlikely if each not in tested
            ]
        if left and not out_of_time:
            self.lab.allow_more_next_time()
        fields = {"cause": causes[0], "second_cause": causes[1] if causes[1:] else None, "metric": self.scale.metric}
        trials = [trial for each in self.searches for trial in each.trials]
        recommended = self._recommendation(found) if found and causes != ["none"] else {}
        return fields | {"trials": trials, "left": left, "complete": not (left or out_of_time)} | recommended

    def _paired(self) -> Iterator[Candidate]:
        """Where each of two causes is enough for a failure, no single fix helps."""
        for first in self.search.tried[:1]:
            for second, reason in self._second_look(first):
                if second.shows != first.candidate.shows:
                    if self.variants.job_with(second.change):
                        yield second  # if it helps alone, the first cause was none
                    if pair := self._pair(first.candidate, second, reason):
                        yield pair

    def _improved(self, first: Outcome) -> Outcome | None:
        """The fix that helped, with a second that adds to it."""
        worst = first.trained[0][1].run.seed
        fixed = self.variants.after(first.candidate.change)
        search = Search(fixed, self.scale, self.lab, first.after, {worst: first.after[worst]})
        reasons = dict(self._second_look(first))
        found = search.find(reasons)
        for trial in search.trials:
            trial["change"] = list(joined(first.candidate.change, trial["change"]))
        search.left = [joined(first.candidate.change, change) for change in search.left]
        self.searches.append(search)
        if found and (pair := self._pair(first.candidate, found.candidate, reasons[found.candidate])):
            return found._replace(candidate=pair, before=first.before)
        return None

    def _second_look(self, outcome: Outcome) -> list[tuple[Candidate, str]]:
        """The likeliest fix for each cause that still shows after a change, with what shows it."""
        (trial, seed), fixed = outcome.trained[0], self.variants.after(outcome.candidate.change)
        self.lab.tell("looking for a second cause")
        try:
            self.lab.deadline.check()
            findings = closely(examine(self.lab.with_checkpoint(trial), [seed], self.lab))
        except OutOfTime:
            findings = Findings("unknown", {"out_of_time": True})
        self.search.out_of_time |= "out_of_time" in findings.evidence
        if not findings.suspects:
            return []
        firsts: dict[Cause, Candidate] = {}
        for candidate in Fixes(fixed, findings).likeliest():
            firsts.setdefault(candidate.shows, candidate)
            if findings.proven:
                break
        firsts.pop("unknown", None)
        return [(each, why(each.shows, findings, trial)) for each in firsts.values()]

    def _pair(self, first: Candidate, second: Candidate, reason: str) -> Candidate | None:
        if not self.variants.job_with(change := joined(first.change, second.change)):
            return None
        self.pairs[change] = first, reason
        return Candidate(change, second.shows)

    def _causes(self, found: Outcome) -> list[Cause]:
        shown = found.candidate.shows
        if pair := self.pairs.get(found.candidate.change):
            first = self._shown_by(pair[0], found)
            if first in (shown, "unknown", "none"):
                return [shown]
            self.findings.evidence["second_reason"] = pair[1]
            return [first, shown]
        if self.findings.proven and shown not in (*self.findings.suspects, "unknown"):  # the second cause alone
            self.findings.evidence["contradicted"] = self.findings.cause
            self.findings.evidence.pop("losses", None)
            return [shown]
        return [self._shown_by(found.candidate, found)]

    def _shown_by(self, candidate: Candidate, found: Outcome) -> Cause:
        findings, shown = self.findings, candidate.shows
        if findings.proven:
            return "bias" if (findings.cause, shown) == ("optimization", "bias") else findings.cause
        if findings.look_again and shown in ("exploration", "data"):
            with suppress(OutOfTime, Refusal, TrialFailed):
                cause = findings.look_again(self.lab.with_checkpoint(found.trained[-1][0]), shown)
                return "unknown" if cause == "none" and not findings.seems_sound else cause
            return "unknown"
        return shown

    def _recommendation(self, found: Outcome) -> dict[str, Any]:
        change, before = found.candidate.change, mean(found.before)
        return {
            "mend": self.variants.fix(change),
            "command": self.variants.command(change),
            "before": before,
            "after": mean(found.after),
            "baseline": [{"seed": seed, "before": score} for seed, score in found.before.items()],
            "fresh_seeds": [
                {"seed": seed, "before": found.before.get(seed, before), "after": score}
                for seed, score in found.after.items()
            ],
        }

"""The order in which the causes' fixes are tried."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from fgdqn.diagnosis.causes import CAUSES
from fgdqn.diagnosis.changes import Changes
from fgdqn.diagnosis.findings import Findings
from fgdqn.diagnosis.result import Cause, Overrides
from fgdqn.diagnosis.variants import Variants, key_of, learning_keys


class Candidate(NamedTuple):
    change: Overrides
    shows: Cause  # if it helps


class Fixes:
    def __init__(self, variants: Variants, findings: Findings) -> None:
        self.variants, self.findings, self.changes = variants, findings, Changes(variants, findings.gamma)

    def likeliest(self) -> Iterator[Candidate]:
        """With a proven cause any cure will do. Otherwise each tests one cause that a strong sign points to."""
        if self.findings.proven:
            return self._distinct(self._cures())
        return chain.from_iterable(islice(self._tests(cause), 1) for cause in self.findings.likely)

    def others(self) -> Iterator[Candidate]:
        """Each suspect gets one trial before any gets its second."""
        found = self.findings
        if found.proven:
            return
        rest = [cause for cause in found.suspects if cause not in found.likely]
        for causes, first, last in (found.likely, 1, None), (rest + found.unlikely, 0, 1), (rest, 1, None):
            for cause in causes:
                yield from islice(self._tests(cause), first, last)
        if "optimization" in found.suspects + found.unlikely:
            yield from self._distinct([Candidate(self._recipe(), "unknown")])

    def _tests(self, name: Cause) -> Iterator[Candidate]:
        cause = CAUSES[name]
        changes = chain([self.changes.undo(cause.keys)], cause.fixes(self.changes))
        return self._distinct(Candidate(change, name) for change in changes)

    def _cures(self) -> Iterator[Candidate]:
        *suspected, proven = self.findings.suspects
        if suspected and self.variants.job.rule.needs.rollouts:  # or agent.eta=0 would pass slow learning off as bias
            yield Candidate(self.changes.longer(4), proven)
        for cause in suspected:
            yield from self._tests(cause)
        yield from (Candidate(change, proven) for change in CAUSES[proven].cures(self.changes))
        yield Candidate(self._recipe(), "unknown")

    def _distinct(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """Those that `fgdqn train` accepts, and that each make another job."""
        made = []
        for candidate in candidates:
            change = candidate.change and self.variants.with_agent_named(candidate.change)
            job = self.variants.job_with(change) if change else None
            if job and (keys := learning_keys(job.config)) not in made:
                made.append(keys)
                yield Candidate(change, candidate.shows)

    def _recipe(self) -> Overrides:
        """The untuned recipe on this problem."""
        changes = self.changes
        undone = changes.undo([key for cause in ("optimization", "bias", "exploration") for key in CAUSES[cause].keys])
        kept = [word for word in undone if not key_of(word).startswith(("agent.", "network."))]
        network = "table" if changes.job.observed.countable else "auto"
        return (*kept, *changes.agent("auto"), *changes.choose("network", network), "recipe=true")

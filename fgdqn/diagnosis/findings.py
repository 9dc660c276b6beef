"""What the examination of a job finds, before any fix is tried."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fgdqn.config.job import Job
from fgdqn.diagnosis.result import Cause, Evidence
from fgdqn.diagnosis.scale import Scale, Scores

MOST_EXAMINED = 3  # seeds of a job


@dataclass
class Findings:
    cause: Cause  # unless a trial shows another
    evidence: Evidence
    suspects: list[Cause] = field(default_factory=list)  # whose fixes are all tried, in this order
    likely: list[Cause] = field(default_factory=list)  # those of them that a strong sign points to
    unlikely: list[Cause] = field(default_factory=list)  # further causes, of which one fix each is tried
    proven: bool = True  # else the fix that helps decides
    refutable: bool = False  # though it counts as proven, its own fixes may contradict it
    seems_sound: bool = False  # the evidence says `none`, once a trial has cleared each suspect
    scale: Scale | None = None
    scores: Scores = field(default_factory=dict)  # of the examined seeds
    gamma: float | None = None  # whose optimum would earn more
    closer_look: Callable[[], "Findings | None"] | None = None  # a slower examination, which replaces this one
    look_again: Callable[[Job, Cause], Cause] | None = None  # knowing a better seed, and what its fix suggests

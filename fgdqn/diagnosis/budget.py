"""The time that a diagnosis may take. Experiments come in a fixed order, and the clock only cuts that short."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

LEAST_SECONDS, TIMES_THE_RUN = 30.0, 10


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Budget:
    deadline: float
    clock: Callable[[], float] = time.monotonic

    @property
    def left(self) -> float:
        return self.deadline - self.clock()

    def within(self, seconds: float) -> Self:
        """A part of this budget, from now on."""
        return replace(self, deadline=min(self.deadline, self.clock() + seconds))

    def require(self, seconds: float = 0.0) -> None:
        if self.left < seconds:
            raise OutOfTime

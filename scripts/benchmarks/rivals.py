"""fgdqn's command line beside other trainers. The repeats take turns, so that drift touches all alike."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.processor import share_of_peak, table
from benchmarks.timing import PEERS, on_each_core, peer, slope, spread, train

from fgdqn.execution.machine import cores

COLUMNS = "Work", "Trainer", "µs a step and seed", "Times ours", "Share of the peak", "Peak MB"
SECOND_TRAINER = "a second plain JAX trainer"


class Work(NamedTuple):
    task: str
    hidden: str
    batch: int
    steps: int  # of fgdqn's longer run; slower trainers take fewer
    seeds: int = 10

    @property
    def rival_steps(self) -> int:
        return min(self.steps // 4, 10_000) // (3 if self.task == "forest" else 1)

    @property
    def sizes(self) -> str:
        """Only the end is evaluated, since no rival evaluates at all."""
        sizes = f"network.hidden={self.hidden} batch_size={self.batch} seeds={self.seeds}"
        return f"{sizes} replay.capacity=50000 optimizer.schedule=constant eval_every=1e9"

    def rival(self, python: str, script: str) -> Callable[[], float]:
        sizes = ["--hidden", self.hidden, "--batch", str(self.batch), "--steps", str(self.rival_steps)]
        return partial(peer, [python, str(PEERS / script), self.task, *sizes], self.seeds)

    def plain(self) -> dict[str, Callable[[], float]]:
        return {"plain JAX": self.rival(sys.executable, "plain.py")}


def _race(label: str, line: str, work: Work, rivals: dict, repeats: int, agents: tuple[str, ...]) -> Iterator[tuple]:
    ours, theirs = {agent: [] for agent in agents}, {name: [] for name in rivals}
    for agent in agents:
        train(f"agent={agent} {line} steps={work.steps // 10}")  # fills the compilation cache
    for _ in range(repeats):
        for agent, slopes in ours.items():
            slopes.append(slope(train, f"agent={agent} {line}", work.seeds, work.steps))
        for name, costs in theirs.items():
            costs.append(rivals[name]())
    our_costs = {agent: [each.step_us for each in slopes] for agent, slopes in ours.items()}
    for agent, costs in our_costs.items():
        share = share_of_peak(f"agent={agent} {line} steps={work.steps}", work.seeds, median(costs))
        yield label, f"fgdqn `{agent}`", spread(costs), "", share, f"{max(each.megabytes for each in ours[agent]):.0f}"
    for name, costs in theirs.items():
        ratios = (f"{median(costs) / median(our_costs[agent]):.1f}x `{agent}`" for agent in agents)
        yield label, name, spread(costs), ", ".join(ratios), "", ""


def paper(options: Namespace) -> str:
    rows = []
    for work in (Work("cartpole", "[16,32,32]", 128, 30_000), Work("forest", "[2000]", 25, 30_000)):
        rivals, line = work.plain(), f"env={work.task} seeds={work.seeds} replay.capacity=50000 eval_every=1e9"
        if options.against:
            program = [*shlex.split(options.against), work.task, "--steps", str(work.rival_steps)]
            rivals[SECOND_TRAINER] = partial(peer, program, work.seeds)
        rows += _race(work.task, line, work, rivals, options.repeats, ("dqn", "fg"))
    return table(COLUMNS, rows)


def sizes(options: Namespace) -> str:
    rows = []
    for work in (Work("cartpole", "[64,64]", 128, 9000), Work("cartpole", "[400,300]", 100, 800)):
        label, line = f"{work.hidden}, batch {work.batch}", f"env=cartpole {work.sizes}"
        rows += _race(label, line, work, work.plain(), options.repeats, ("dqn",))
    return table(COLUMNS, rows)


def images(options: Namespace) -> str:
    """A seed on each core."""
    work = Work("minatar", "", 128, 204_800, cores())
    rivals = {SECOND_TRAINER: partial(on_each_core, shlex.split(options.against_pqn))} if options.against_pqn else {}
    line = f"env=gymnax env.id=Breakout-MinAtar seeds={work.seeds} eval_every=1e9"
    return table(COLUMNS, _race("Breakout", line, work, rivals, options.repeats, ("pqn",)))

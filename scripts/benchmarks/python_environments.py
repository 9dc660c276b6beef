"""Paired timings of one seed on Gymnasium environments."""

import compileall
import os
import tempfile
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks.processor import table
from benchmarks.rivals import Work
from benchmarks.timing import NO_EVALUATION, call, command, slope

import fgdqn
from fgdqn.execution.machine import cores

CARTPOLE = "env=gym env.id=CartPole-v1"
SLOW = f"env=gym env.id=benchmarks.slow_simulator:SlowCartPole-v0 envs=8 {NO_EVALUATION}"
EVALUATED = [  # each with the module that it needs
    (f"{CARTPOLE} steps=25000", "gymnasium"),
    ("env=gym env.id=LunarLander-v3 steps=25000", "Box2D"),
    *((f"env=gym env.id=gym_anytrading:stocks-v0 steps={steps}", "gym_anytrading") for steps in (6000, 25_000)),
]


def _compared(what: str, first: float, second: float) -> tuple[str, ...]:
    return what, f"{first:,.4g}", f"{second:,.4g}", f"{first / second:.2f}"


def _step_us(line: str, steps: int) -> float:
    line += f" {NO_EVALUATION}"
    call(f"{line} steps=200")  # compiles
    return median(slope(call, line, 1, steps).step_us for _ in range(3))


def _slow_step_us(count: int) -> float:
    """On so many cores."""
    allowed = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, allowed[:count])
    short, long = (call(f"{SLOW} steps={steps}").seconds for steps in (2400, 7200))
    os.sched_setaffinity(0, allowed)
    return 1e6 * (long - short) / 4800


def _train(line: str, **variables: str) -> tuple[float, float]:
    """The seconds of the whole command, and its final return."""
    with tempfile.TemporaryDirectory() as folder:
        cost = command(f"train {line}", Path(folder), **variables)
        return cost.seconds, fgdqn.load(folder).settings[0].seeds[0].final("eval_return")


def steps(options: Namespace) -> str:
    costs = (_step_us(line, 12_000) for line in (CARTPOLE, "env=cartpole_v1"))
    rows = [_compared("Gymnasium's CartPole-v1, and the compiled `cartpole_v1`", *costs)]
    if options.peers:
        work = Work("cartpole", "[64,64]", 128, 12_000, seeds=1)
        ours = _step_us(f"env=gym env.id=CartPole-v0 recipe=false agent=dqn {work.sizes}", work.steps)
        theirs = work.rival(options.peers, "sb3.py")()
        rows.append(_compared("Stable-Baselines3, and fgdqn on the same work: 64-64, batch 128", theirs, ours))
    if cores() > 1:
        call(f"{SLOW} steps=200")  # compiles
        rows.append(_compared("A simulator of 1 ms with `envs=8`, on one core and on two", *map(_slow_step_us, (1, 2))))
    return table(("µs a step", "First", "Second", "Ratio"), rows)


def evaluation(_options: Namespace) -> str:
    rows = []
    for line in (line for line, module in EVALUATED if find_spec(module)):
        _train(f"{line} {NO_EVALUATION} steps=200")  # compiles
        rows.append(_compared(f"`{line}`", *(_train(f"{line} {more}")[0] for more in ("", NO_EVALUATION))))
    return table(("`fgdqn train ...`", "Seconds", "Without evaluation", "Ratio"), rows)


def release(options: Namespace) -> str | None:
    if not options.release:
        return None
    compileall.compile_dir(options.release, quiet=1)
    rows = []
    with tempfile.TemporaryDirectory() as caches:
        for steps, cache in (2000, "cold"), (2000, "warm"), (25_000, "warm"):
            line = f"{CARTPOLE} steps={steps}"
            now = _train(line, JAX_COMPILATION_CACHE_DIR=f"{caches}/now")
            before = _train(line, JAX_COMPILATION_CACHE_DIR=f"{caches}/before", PYTHONPATH=options.release)
            rows.append(_compared(f"Seconds for {steps:,} steps, with a {cache} cache", now[0], before[0]))
    rows.append(_compared(f"Return after {steps:,} steps", now[1], before[1]))
    return table((f"`fgdqn train {CARTPOLE}`", "This version", "The last release", "Ratio"), rows)

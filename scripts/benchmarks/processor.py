"""The processor's name and peak, and the share of that peak which a job's matrix products reach."""

import math
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pages
from benchmarks.timing import on_each_core
from jax.extend.core import jaxprs_in_params

from fgdqn.config.compose import Composer
from fgdqn.execution.machine import cores
from fgdqn.learning.agent import Agent, AgentState
from fgdqn.system import runtime


@cache
def peak() -> float:
    """Operations that one core does in a microsecond, while all are busy."""
    return 1e9 / on_each_core([sys.executable, str(Path(__file__).with_name("peak.py"))]) / cores()


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """With the machine below it. It is printed too."""
    info = Path("/proc/cpuinfo").read_text()
    name = next(iter(re.findall(r"model name\s*: (.*)", info)), platform.machine())
    vectors = " with AVX-512" if "avx512f" in info else " with AVX2" if "avx2" in info else ""
    machine = f"{cores()} core{'s' * (cores() > 1)} of an {name}{vectors}"
    software = f"Python {platform.python_version()}, jax {version('jax')} and fgdqn {version('fgdqn')}"
    caption = f"Measured on {machine}, with {software}. A core's peak is {peak() / 1000:.0f} GFLOPS."
    text = f"{pages.table(columns, rows)}\n{caption}\n"
    print(text, flush=True)
    return text


def share_of_peak(line: str, seeds: int, step_us: float) -> str:
    """Of the cores that the seeds use."""
    return f"{operations(line) / (step_us * peak() * min(seeds, cores())):.0%}"


def operations(line: str) -> float:
    """In the matrix products of one step, as Flax's own layers would do them."""
    runtime.devices()
    job = Composer(shlex.split(line)).compose().plan().jobs[0]
    config, agent = job.config, Agent.of(job.config, job.problem_for(0))
    agent = jax.device_put(replace(agent, q=agent.q.plain()))

    def update(state: AgentState) -> Any:
        bits = {stream: np.zeros(count, np.uint32) for stream, count in agent.draws_of_update.items()}
        context = agent.context(*state, np.int32(0), bits)
        return agent.update_once(state.learned, agent.experience.example(state.buffer), context)

    def act(state: AgentState) -> Any:
        return agent.q(state.learned.theta, agent.experience.example(state.buffer).observation[:1])

    state = jax.eval_shape(agent.init, np.zeros(2, np.uint32))
    of_update, of_action = (_operations_in(jax.make_jaxpr(each)(state).jaxpr) for each in (update, act))
    return of_update * config.updates / config.update_every + of_action


def _operations_in(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        params, name = equation.params, equation.primitive.name
        if name in ("dot_general", "conv_general_dilated"):
            second, axes = equation.invars[1].aval.shape, params["dimension_numbers"]
            summed = axes[0][1] if name == "dot_general" else axes.rhs_spec[1:]
            total += 2 * equation.outvars[0].aval.size * math.prod(second[axis] for axis in summed)
        total += params.get("length", 1) * sum(map(_operations_in, jaxprs_in_params(params)))
    return total

"""Lets further processes train the seeds of a Gymnasium environment, which in one process would share one core."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle

from fgdqn.config.job import Job
from fgdqn.core import objects
from fgdqn.execution import processes

LEAST_STEPS = 100_000  # fewer are over before another process has started and compiled


@contextmanager
def processes_for(jobs: list[Job]) -> Iterator[None]:
    """Threads serve where the caller's environment, rule or network cannot be sent."""
    on_host = [job for job in jobs if job.problem.host]
    steps = sum(job.config.steps * job.config.seeds for job in on_host)
    preparation = _preparation(jobs) if steps >= LEAST_STEPS else None
    if preparation is None:
        yield
    else:
        with processes.allowed(preparation):
            yield


def _preparation(jobs: list[Job]) -> bytes | None:
    """The pickled call that gives a new process what this one has registered or defined."""
    import gymnasium

    configs = [job.config for job in jobs]
    if any(str(target).startswith("__main__") for each in configs for target in (each.agent.rule, each.network.target)):
        return None
    names = {target.partition(":")[2] for config in configs for target in objects.named_by(config).values()}
    served = {name: getattr(sys.modules[objects.MODULE], name) for name in names}
    env_ids = {config.env.id.removeprefix(f"{objects.MODULE}:") for config in configs if config.env.id}
    specs = [gymnasium.registry[name] for name in env_ids & gymnasium.registry.keys()]  # module:Name registers itself
    try:
        return cloudpickle.dumps(partial(_register, served, list(map(_without_main, specs))))
    except Exception:  # a user's object can raise anything
        return None


def _without_main(spec: Any) -> Any:
    """Another process has another `__main__`, so what a spec names there must travel itself."""
    from gymnasium.envs.registration import load_env_creator

    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        return replace(spec, entry_point=load_env_creator(spec.entry_point))
    return spec


def _register(served: dict[str, Any], specs: list[Any]) -> None:
    import gymnasium

    for name, each in served.items():
        objects.add(name, each, objects.Entry(each, lambda: True))
    gymnasium.registry.update({spec.id: spec for spec in specs})

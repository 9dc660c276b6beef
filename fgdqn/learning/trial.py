"""Traces an update with a user's rule or network, so that a mistake is refused before anything is written."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from fgdqn.core.errors import Refusal
from fgdqn.core.runtime import devices
from fgdqn.core.schema import Config
from fgdqn.learning.agent import Agent, Learned
from fgdqn.learning.rule import Update
from fgdqn.metrics import exact
from fgdqn.metrics.catalog import METRICS
from fgdqn.problems.problem import Problem

TAKEN_NAMES = {*METRICS, *exact.NAMES, "seed", "step", "steps", "status", "finite", "pairs_seen", "largest_reward"}


def try_update(config: Config, problem: Problem) -> None:
    devices()  # JAX starts with our settings
    try:
        faults: list[str] = []
        jax.eval_shape(lambda agent: faults.extend(_faults(agent)), Agent.of(config, problem))
    except Refusal:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        traced = isinstance(error, jax.errors.JAXTypeError) or "Traced" in cause or "JitTracer" in cause
        mend = " Declare a field that decides a shape or an `if` as static()." if traced else ""
        raise Refusal(f"{config.agent.rule} failed on a trial batch: {cause}{mend}") from error
    for fault in faults:
        raise Refusal(f"{config.agent.rule}: {fault}")


def _faults(agent: Agent) -> Iterator[str]:
    learned, buffer = agent.init(jnp.zeros(2, jnp.uint32))
    n = jnp.int32(0)
    bits = {stream: jnp.zeros(count, jnp.uint32) for stream, count in agent.draws_of_update.items()}
    batch, _ = agent.replay.sample(buffer, n, bits["replay"])
    if agent.rollouts:
        batch = batch._replace(next_weight=batch.discount)
    update = agent.rule.update(learned.theta, learned.rule, batch, agent.context(learned, buffer, n, bits))
    if not isinstance(update, Update):
        yield "update must return fgdqn.learning.rules.Update."
    else:
        yield from _wrong_fields(update, learned, len(batch.action), agent.rule.metrics)


def _wrong_fields(update: Update, learned: Learned, batch_size: int, metrics: tuple[str, ...]) -> Iterator[str]:
    if _types(update.gradient) != _types(learned.theta):
        yield f"the gradient is {_types(update.gradient)}, but must be like theta, {_types(learned.theta)}."
    for name, errors in (("td_error", update.td_error), ("priority", update.priority)):
        if errors is not None and jnp.shape(errors) != (batch_size,):
            yield f"{name} has shape {jnp.shape(errors)}, but needs a number for each transition: ({batch_size},)."
    if _types(update.state) != _types(learned.rule):
        yield f"update gives the state {_types(update.state)}, but init gave {_types(learned.rule)}. Make them alike."
    for name in metrics:
        if not name.isidentifier() or name in TAKEN_NAMES:
            yield f"{name!r} cannot name a metric of its own. Choose a new name, of letters, digits and _."
    if set(update.metrics) != set(metrics) or any(jnp.ndim(value) for value in update.metrics.values()):
        yield f"update must give one number for each name in the class's `metrics`, which is {metrics!r}."


def _types(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: f"{jnp.result_type(leaf)}{list(jnp.shape(leaf))}", tree)

"""Moves one seed forward through the compiled loop."""

import math
from typing import Any

import jax
import numpy as np
from jax import Array

from fgdqn.core.schema import Config
from fgdqn.experience.kinds import LatestRollout
from fgdqn.learning.agent import Agent, AgentState
from fgdqn.learning.scaling import Measured
from fgdqn.metrics.returns import Episodes, Evaluation
from fgdqn.problems.problem import Problem, Statistics
from fgdqn.system.runtime import QUICK
from fgdqn.training import bad_values, loop, seed_batch
from fgdqn.training.evaluation import Evaluator
from fgdqn.training.sources import Source

_start = jax.jit(loop.start, static_argnames="pairs", compiler_options=QUICK)


def _round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


class Stepper:
    """Holds the seed's state, which each step consumes and replaces."""

    def __init__(self, config: Config, problem: Problem, agent: Agent, source: Source | None, seed: Array) -> None:
        self.config, self.problem, self.agent, self.source, self.seed = config, problem, agent, source, seed
        state = _start(agent, source, seed, pairs=problem.mdp.pairs if problem.mdp else 0)
        # A start that uses none of its arguments is tied to no device, and `advance` would compile for both cases.
        self.state = jax.device_put(state, seed.device)
        self._measurement: int | None = 0  # no earlier step has one

    @property
    def theta(self) -> Array:
        return self.agent.result(self.state.agent.learned)[1]

    def update_normalization(self, n: int) -> int | None:
        """Before the steps that follow the first n, if that is due. Gives the step of the next measurement."""
        scaling, (learned, buffer) = self.agent.scaling, self.state.agent
        if not scaling.rows or self._measurement is None:
            return None
        if n < self._measurement:
            return self._measurement
        statistics = jax.device_get(learned.statistics)
        if n == self._next_measurement(statistics):
            earlier, count = statistics, n - int(statistics["step"]) if scaling.inputs else 1
            replay = self.agent.replay
            data = Measured(replay.newest(buffer, n, count), replay.stored_rewards(buffer, n), steps=n)
            statistics = scaling.measured(earlier, data, self.config.gamma, self.config.scaling.until)
            learned = learned._replace(statistics=jax.device_put(statistics, self.seed.device))
            self.state = self.state._replace(agent=AgentState(learned, buffer))
            if self._has_coarse_rollouts and statistics["unit"] != earlier["unit"]:
                self._revalue(statistics["unit"] / earlier["unit"])
        self._measurement = self._next_measurement(statistics)
        return self._measurement

    def _revalue(self, factor: float) -> None:
        """Q has been multiplied by this, so the values that were acted on follow."""
        learned, buffer = self.state.agent
        self.state = self.state._replace(agent=AgentState(learned, self.agent.replay.revalued(buffer, factor)))

    @property
    def _has_coarse_rollouts(self) -> bool:
        return self.agent.scaling.coarse and isinstance(self.agent.experience, LatestRollout)

    def _next_measurement(self, statistics: dict[str, Any]) -> int | None:
        """Measurements fall between vector steps. With rollouts, they come one vector step before the update."""
        step = self.agent.scaling.next_measurement(statistics, self.config.scaling.until)
        envs = self.config.envs
        if not step:
            return step
        if self._has_coarse_rollouts:
            return _round_up(step + envs, self.config.update_every) - envs
        return _round_up(step, envs)

    def advance(self, first: int, stop: int) -> tuple[loop.Snapshot, Episodes]:
        """Takes the steps from `first` up to `stop`. Both are multiples of the number of environments."""
        span = np.array([first, stop], np.int32)
        self.state, snapshot, reports = seed_batch.call(
            loop.advance, self.agent, self.source, self.seed, self.state, span=span, episodic=self.problem.episodic
        )
        if reports is None:
            return snapshot, []
        reports = np.asarray(reports).reshape(-1, reports.shape[-1])[: stop - first]
        if found := bad_values.first(reports[:, 1:], self.problem.states):
            index, bad = found
            raise bad.blame(self.problem.name, f"at step {first + index + 1} of training")
        totals = reports[:, 0]
        ends = np.flatnonzero(~np.isnan(totals))
        return snapshot, list(zip((first + 1 + ends).tolist(), totals[ends].tolist(), strict=True))

    def evaluate(
        self, n: int, episodes: int, cap: int, patient: bool, at_random: bool = False, seed: int | None = None
    ) -> Evaluation:
        """Another `seed` than the run's gives other episodes."""
        seed = int(self.seed) if seed is None else seed
        dynamics, name = self.source.dynamics if self.source else None, f"evaluation after {n} steps of training"
        policy = self.agent.greedy_policy(self.state.agent.learned)
        evaluator = Evaluator(self.problem, dynamics, policy, self.statistics(), seed, name, at_random)
        return evaluator.evaluate(episodes, cap, patient)

    def holds_termination(self, n: int) -> bool:
        stored = self.agent.replay.stored_rewards(self.state.agent.buffer, self.agent.envs.played(n))
        return bool(stored.terminated.any())

    def pull_back(self, table_gradient: np.ndarray) -> np.ndarray:
        return np.asarray(loop.pull_back(*self.agent.result(self.state.agent.learned), table_gradient))

    def statistics(self) -> Statistics:
        return {}

    def position(self) -> dict[str, Any] | None:
        """What a checkpoint needs beside the state."""
        return None

    def restore(self, position: Any) -> bool:
        """Whether the interrupted episode goes on."""
        return True

    def close(self) -> None:
        pass

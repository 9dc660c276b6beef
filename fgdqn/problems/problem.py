"""What the rest of the program knows about a problem, and the two ways to step one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fgdqn.problems.log import TransitionLog
from fgdqn.problems.mdp import FiniteMDP
from fgdqn.problems.parts import Parts

if TYPE_CHECKING:
    from jax import Array

MOST_COUNTS = 4_000_000
LONGEST_EPISODE = 120_000  # steps that evaluation waits where there is no time limit. Atari ends by 108,000 frames
CONTINUING_STEPS = 1000  # that it plays where no episode can end

Statistics = dict[str, dict[str, Any]]  # the running statistics of a host environment's wrappers, as plain data


class Dynamics(Protocol):
    """A problem that steps inside the compiled loop: a pytree whose leaves are traced, with pure methods.

    `bits` are `random_draws` random uint32s. The loop, not the dynamics, applies the time limit and restarts episodes.
    """

    @property
    def random_draws(self) -> int: ...

    def reset(self, bits: Array) -> Any:
        """The first state of an episode."""

    def step(self, state: Any, action: Array, bits: Array) -> tuple[Any, Array, Array]:
        """The next state, the reward, and whether the episode terminated."""

    def observe(self, state: Any) -> Array:
        """An int32 index where observations are finite, else float32 of the problem's `shape`."""


class HostEnvironment(Protocol):
    """A problem that steps in Python. Observations are as in `Dynamics.observe`, and actions as `Parts` numbers them.

    `reset` and `step` raise BadValue for a value that no environment may return.
    """

    raw_reward: float  # the latest step's, before running statistics rescaled it. Returns are sums of these
    observation: np.ndarray  # the latest
    allowed: np.ndarray | None  # the latest observation's mask, where the problem has masks. Empty at a termination

    def reset(self) -> np.ndarray: ...

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        """The observation, the reward, terminated and truncated."""

    def statistics(self) -> Statistics: ...

    def freeze(self, statistics: Statistics, /) -> None:
        """Before the first reset: take over another environment's statistics, and keep them as they are."""

    def position(self) -> dict[str, Any]:
        """Plain JSON data from which `restore` can find this moment again, with any "statistics"."""

    def restore(self, position: dict[str, Any]) -> bool:
        """Return to a position in a new environment of the same seed. After False, the caller must `reset`."""

    def close(self) -> None: ...


class HostVector(Protocol):
    """What training uses of a HostEnvironment. With several copies, each value has a leading axis for them."""

    @property
    def observation(self) -> np.ndarray: ...

    @property
    def raw_reward(self) -> Any: ...

    @property
    def allowed(self) -> np.ndarray | None: ...

    def reset(self) -> np.ndarray:
        """Begins an episode in the copies that have just ended, or at first in all. Gives every observation."""

    def step(self, action: Any) -> tuple[np.ndarray, Any, Any, Any]: ...

    def statistics(self) -> Statistics: ...

    def position(self) -> dict[str, Any]: ...

    def restore(self, position: dict[str, Any]) -> bool: ...

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Problem:
    """A problem's description. Making one imports no JAX. Exactly one of `dynamics`, `host` and `log` is set."""

    name: str
    actions: int
    shape: tuple[int, ...] = ()  # of an observation; () where it is an index
    states: int | None = None  # how many observations there are, where finite
    coordinates: np.ndarray | None = None  # (states, k): a network's input for each index; one-hot if None
    center: np.ndarray | float = 0.0  # (input - center) / scale has about unit range
    scale: np.ndarray | float = 1.0
    deterministic: bool = False  # observation and action fix the reward and the next observation
    may_recur: bool = False  # random play showed no real-valued state, so observations may come again
    pays_rarely: bool = False  # nearly all rewards of random play were 0
    episodic: bool = True
    masked: bool = False  # some actions are forbidden in some states
    mask_place: tuple[Any, ...] | None = None  # where an environment keeps its masks, if in none of the standard places
    mask_form: tuple[str, ...] = ("table",)  # the words that decide where a mask can be read in several ways
    time_limit: int | None = None  # a host environment applies its own
    horizon: int | None = None  # set once it is posed with one. Its observations then show the steps that are left
    solved_return: float | None = None  # solved once 100 consecutive training episodes average this
    mdp: FiniteMDP | None = None  # the true model: for simulation, metrics and analysis, never for a learner
    model_is_given: bool = False  # by the user, for a host environment. It then serves the metrics alone
    dynamics: Callable[[], Dynamics] | None = None
    host: Callable[[int], HostEnvironment] | None = None  # from a seed
    gymnasium_id: str | None = None  # the Gymnasium environment with the same observations and actions, if any
    vector: Callable[[int, int], HostVector] | None = None  # from a seed and a count, if copies of `host` are slower
    preprocessed: bool = False  # as is standard for Atari
    gives_bytes: bool = False  # its images hold only whole numbers from 0 to 255
    stack_axis: int | None = None  # 0 or -1, where an observation is the latest few frames
    planes: np.ndarray | None = None  # with codes: for each number of an observation, its grid's channel, or -1
    codes: tuple[tuple[int, ...], ...] = ()  # for each plane, the category codes that need an input of their own
    log: TransitionLog | None = None
    action_parts: Parts | None = None  # of an environment's action. `actions` then counts the entries of Q

    @property
    def parts(self) -> Parts:
        return self.action_parts or Parts((self.actions,), (False,))

    def with_actions(self, bins: int | None, factored: bool) -> Problem:
        """With so many levels for each continuous part."""
        parts, dynamics = self.parts.with_bins(bins, factored), self.dynamics
        if parts == self.parts:
            return self
        return replace(
            self,
            actions=parts.count,
            action_parts=parts,
            host=self.host and partial(self.host, parts=parts),  # type: ignore[call-arg]
            dynamics=dynamics and partial(dynamics, parts=parts),  # type: ignore[call-arg]
        )

    @property
    def shows_masks(self) -> bool:
        """Whether an environment gives its masks as it goes. Those of a model or a log are known beforehand."""
        return self.masked and self.simulator is None and self.log is None

    @property
    def state_names(self) -> tuple[str, ...] | None:
        return getattr(self.mdp or self.log, "state_names", None)

    @property
    def action_names(self) -> tuple[str, ...] | None:
        return getattr(self.mdp or self.log, "action_names", None)

    @property
    def evaluation_cap(self) -> int:
        """What `eval_steps=auto` becomes."""
        return self.time_limit or (LONGEST_EPISODE if self.episodic else CONTINUING_STEPS)

    @property
    def simulator(self) -> FiniteMDP | None:
        """The model, where the steps of training are drawn from it."""
        return None if self.model_is_given else self.mdp

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """Of an observation in replay, where one of numbers carries its mask behind them."""
        return (math.prod(self.shape) + self.actions,) if self.shows_masks and self.shape else self.shape

    @property
    def stored_stack(self) -> int:
        """How many frames replay splits an image into."""
        return 1 if self.stack_axis is None or self.masked else self.shape[self.stack_axis]

    @property
    def frame_bytes(self) -> int:
        return (1 if self.gives_bytes else 4) * math.prod(self.stored_shape) // self.stored_stack

    @property
    def countable(self) -> bool:
        """Whether replay can count each pair's successors. Without a model, any state might follow any pair."""
        if self.states is None or self.parts.factored:
            return False
        counts = self.states * self.actions * self._successors
        return self.simulator is not None or self.log is not None or counts <= MOST_COUNTS

    @property
    def _successors(self) -> int:
        """How many states might follow a pair. With a horizon, only those of the next step can."""
        return (self.states or 0) // (self.horizon or 1)

    @property
    def hides_time_limit(self) -> bool:
        """Whether episodes are cut off at a step that the policy cannot see coming."""
        return self.time_limit is not None and self.horizon is None

    def branching(self) -> np.ndarray:
        """For each pair of a countable problem, how many different successors replay must have room for."""
        assert self.states is not None
        if self.log:
            links = np.unique(self.log.pair.astype(np.int64) * self.states + self.log.next_state)
            return np.bincount(links // self.states, minlength=self.states * self.actions).clip(1)
        if (mdp := self.simulator) is None:
            return np.full(self.states * self.actions, self._successors)
        links = np.unique(mdp.pair * self.states + mdp.successor)
        return np.bincount(links // self.states)

    @classmethod
    def from_mdp(cls, name: str, mdp: FiniteMDP, time_limit: int | None = None, **rest: Any) -> Problem:
        return cls(name, mdp.actions, states=mdp.states, time_limit=time_limit, **rest).with_model(mdp)

    def with_model(self, mdp: FiniteMDP) -> Problem:
        """The problem that simulates this model."""

        def dynamics() -> Dynamics:
            from fgdqn.problems.finite import FiniteDynamics

            return FiniteDynamics.of(mdp)

        return replace(
            self,
            deterministic=mdp.deterministic,
            episodic=bool(mdp.endings.any()) or self.time_limit is not None,
            masked=mdp.mask is not None,
            mdp=mdp,
            dynamics=dynamics,
        )

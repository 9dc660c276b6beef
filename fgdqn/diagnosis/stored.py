"""What a seed's checkpoint holds: its learner, and the transitions that it learned from."""

import math
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from fgdqn.config.job import Job
from fgdqn.experience.row_format import RowFormat
from fgdqn.learning.agent import Agent
from fgdqn.networks.q_function import QFunction
from fgdqn.store import checkpoints
from fgdqn.training.pieces import stored_frames
from fgdqn.training.state import PIXELS, SeedState, from_arrays, named_arrays

MOST_BYTES = 200_000_000  # of the newest transitions, that are read
LONG_EPISODE = 1000  # steps that count where nothing limits an episode

values_of = jax.jit(QFunction.__call__)


class Experience(NamedTuple):
    """Transitions, along the first axis of each field."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    terminated: np.ndarray
    begins: np.ndarray  # an episode

    @property
    def longest_episode(self) -> int:
        begins = np.flatnonzero(self.begins)
        return int(np.diff(begins).max()) if len(begins) > 1 else LONG_EPISODE

    def select(self, rows: np.ndarray) -> "Experience":
        return Experience(*(field[rows] for field in self))


class StoredSeed:
    def __init__(self, job: Job, seed: int) -> None:
        self.job, self.seed, self.problem = job, seed, job.problem_for(seed)
        self.record = checkpoints.read_record(job, seed)
        self.agent = Agent.of(job.config, self.problem)
        self.observed = self.agent.observer.observed(self.problem)
        shapes = jax.eval_shape(Agent.init, self.agent, np.zeros(2, np.uint32))
        like = SeedState(shapes, None, None, jax.ShapeDtypeStruct((), np.float32))  # type: ignore[arg-type]
        self._path, named = checkpoints.checkpoint_path(job.folder, seed), named_arrays(like)
        unread = {PIXELS: named.pop(PIXELS, None)}  # they may be gigabytes, so only their shape is kept
        state = from_arrays(checkpoints.read_arrays(self._path, named) | unread, like)
        self.learned, self._buffer = state.agent
        self.largest_reward = float(state.largest_reward)
        self.q, self.theta = self.agent.result(self.learned)

    @property
    def has_units(self) -> bool:
        """Until its rewards show something to learn, a learner that scales its values has one constant Q."""
        return bool(self.agent.scaling.is_ready(self.learned.statistics))

    @property
    def most_transitions(self) -> int:
        """That fit into MOST_BYTES."""
        return MOST_BYTES // (4 * (2 * math.prod(self.observed.stored_shape) + 3))

    @cached_property
    def experience(self) -> Experience:
        """As far as replay holds it: that of each copy of the environment in turn, oldest first."""
        replay, buffer, envs = self.agent.replay, self._buffer, self.job.config.envs
        steps = self.agent.envs.played(self.record["run"]["steps"])
        store = buffer.frames and jax.device_put(buffer.frames._replace(pixels=None))  # type: ignore[arg-type]
        with_frames = int(replay.frames.oldest_step(store)) if replay.frames and store else 0
        numbers = np.arange(max(with_frames, steps - min(replay.capacity, self.most_transitions)), steps)
        numbers = numbers[np.argsort(numbers % envs, kind="stable")]
        stored = jax.device_get(_unpack(replay.format, buffer.rows[numbers % replay.length]))
        reward, next_observation, terminated = stored.outcome
        observation, next_observation = self._observed(np.stack([stored.observation, next_observation]))
        follows_an_end = np.append(False, (terminated | stored.truncated)[:-1] & (np.diff(numbers) == envs))
        begins = follows_an_end | (numbers < envs)
        return Experience(observation, stored.action, reward.astype(float), next_observation, terminated, begins)

    def _observed(self, fields: np.ndarray) -> np.ndarray:
        """A row holds an image as the places of its frames."""
        frames, store = self.agent.replay.frames, self._buffer.frames
        if not (frames and store):
            return fields
        places, among_them = np.unique(fields.astype(int), return_inverse=True)
        store = store._replace(pixels=jax.device_put(stored_frames(self._path, store.pixels, places)))
        images = frames.images(store, among_them.reshape(-1, frames.stack))  # type: ignore[arg-type]
        return np.asarray(images, np.float32).reshape(*fields.shape[:2], *frames.shape)


_unpack = jax.jit(RowFormat.unpack)

"""Numbers the observations as states, where they come again often enough to be counted."""

import numpy as np

from fgdqn.diagnosis.stored import Experience

MOST_STATES = 5000  # that are told apart by their observations
MOST_INDICES = 100_000  # that the environment numbers itself
REPEATS = 5  # how often an observation must recur, on average, for counting to say anything
GLANCE = 4 * MOST_STATES  # observations that show whether there are too many


def numbered(experiences: list[Experience], states: int | None) -> tuple[np.ndarray, list[Experience]] | None:
    """Each state's observation, and the transitions between those states. None if observations hardly recur."""
    if states is not None:
        met = experiences[0].observation
        recur = states <= MOST_INDICES and len(np.unique(met)) * REPEATS <= len(met)
        return (np.arange(states, dtype=np.int32), experiences) if recur else None
    if len(np.unique(_as_keys(experiences[0].observation[-GLANCE:]))) > MOST_STATES:
        return None
    parts = [part for each in experiences for part in (each.observation, each.next_observation)]
    observations = np.concatenate(parts)
    _, first, index = np.unique(_as_keys(observations), return_index=True, return_inverse=True)
    if len(first) > min(MOST_STATES, len(observations) / 2 / REPEATS):
        return None
    indices = iter(np.split(index, np.cumsum([len(part) for part in parts])))
    renamed = [each._replace(observation=next(indices), next_observation=next(indices)) for each in experiences]
    return observations[first], renamed


def _as_keys(observations: np.ndarray) -> np.ndarray:
    """Each observation's bytes as one item, which sorts far faster than a row does."""
    rows = np.ascontiguousarray(observations.reshape(len(observations), -1))
    return rows.view(f"V{rows[0].nbytes}").ravel()

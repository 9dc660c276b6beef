"""A Minari data set's folder. Its environment is never made."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.problems.logs.table import Labels, Table

METADATA = "metadata.json"


def read_minari(folder: Path) -> Table:
    data = next((place for place in (folder / "data", folder) if (place / METADATA).is_file()), None)
    if data is None:
        raise Refusal(f"this folder has no data/{METADATA}. Name a Minari data set's own folder, or a file.")
    if not (find_spec("minari") and find_spec("h5py")):
        raise Refusal("reading it needs the minari extra: pip install '.[minari]' in the fgdqn checkout.")
    from minari.dataset.minari_storage import MinariStorage

    try:
        if not {"observation_space", "action_space"} <= MinariStorage.read_raw_metadata(data).keys():
            # Minari would run the entry point that the file names, to ask the environment.
            raise Refusal(f"{METADATA} does not state the spaces. Save the data set again with a recent Minari.")
        storage = MinariStorage.read(data)
        episodes = [each for each in storage.get_episodes(range(storage.total_episodes)) if len(each["rewards"])]
        if not episodes:
            raise Refusal("it has no steps.")
        return _table(episodes, storage.observation_space, storage.action_space)
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # which one Minari raises depends on what is wrong
        raise Refusal(f"Minari cannot read it ({error!r}). Restore it, or save it again.") from error


def _table(episodes: list[dict[str, Any]], observation_space: Any, action_space: Any) -> Table:
    from gymnasium.spaces import Discrete

    from fgdqn.problems.gym import spaces

    if not isinstance(action_space, Discrete):
        raise Refusal(f"its actions are {action_space}, but a log needs Discrete ones. Save them as numbers in a CSV.")

    def joined(key: str) -> np.ndarray:
        return np.concatenate([each[key] for each in episodes])

    visits = [_observations(observation_space, each["observations"]) for each in episodes]
    state, next_state = (np.concatenate([each[part] for each in visits]) for part in (slice(-1), slice(1, None)))
    finite = "states" in spaces.describe(observation_space)
    return Table(
        places=np.arange(1, len(state) + 1),
        unit="step",
        state=Labels.of(state) if finite else state,
        action=Labels.of(joined("actions")),
        reward=joined("rewards").astype(float),
        next_state=Labels.of(next_state) if finite else next_state,
        episode=Labels.of(np.repeat(np.arange(len(episodes)), [len(each["rewards"]) for each in episodes])),
        terminated=Labels.of(joined("terminations")),
        entry_names=None if finite else tuple(map(str, range(state.shape[1]))),
    )


def _observations(space: Any, stored: Any) -> np.ndarray:
    """An episode's, as env=gym would give them to a learner: indices, or rows of numbers."""
    from gymnasium.spaces import Box, Discrete
    from gymnasium.vector.utils import batch_space, iterate

    from fgdqn.problems.gym import spaces

    if isinstance(space, Discrete):
        return np.asarray(stored).ravel()
    if isinstance(space, Box):
        return np.asarray(stored, np.float32).reshape(len(stored), -1)
    return np.array(list(map(spaces.encoder(space), iterate(batch_space(space, 1), stored))))

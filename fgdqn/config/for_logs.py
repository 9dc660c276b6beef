"""What a log decides of a job's settings, and what it cannot serve."""

from collections.abc import Iterator
from typing import Any

from fgdqn.core.schema import BehaviorConfig, Config
from fgdqn.problems.log import TransitionLog

TABLE_STEPS, NETWORK_STEPS = 100_000, 10_000
PATH = 2
SHOWN_STATES = 3


def settled_values(values: dict[str, Any], log: TransitionLog, kind: str) -> dict[str, Any]:
    """What `auto` becomes, by dotted key. Every step is an update, on rows that are all there from the start."""
    found: dict[str, Any] = {"steps": TABLE_STEPS if kind == "table" else NETWORK_STEPS}
    found |= {"envs": 1, "warmup": 0, "update_every": 1, "replay.recent": 0.0, "replay.cut": False}
    buffered = values["replay"].get("sampling") in ("uniform", "prioritized")
    # Short paths of the behaviour keep a network's values from running away where no row corrects them.
    found["replay.n_step"] = PATH if buffered and not log.states else 1
    if kind == "mlp" and not log.states:
        found["network.hidden"] = [64, 64]
    if buffered:
        batch_size = values.get("batch_size")
        rows = max(len(log), int(batch_size) if isinstance(batch_size, int | float) and batch_size < 1e9 else 1)
        found["replay.capacity"] = 1 << (rows - 1).bit_length()  # so that logs of like size share a compilation
    return found


def misfits(config: Config, log: TransitionLog) -> Iterator[str]:
    replay = config.replay
    if config.behavior.name != "epsilon_greedy":
        yield f"behavior={config.behavior.name} needs a simulator, and a log's actions are given. Leave it out."
    if config.envs > 1:
        yield f"envs={config.envs} needs a simulator to copy, and a log has none. Leave it out."
    if replay.frames:
        yield "replay.frames needs images, and a log's states are flat. Leave it out."
    if config.criterion == "average":
        yield "criterion=average needs a simulator or a model. For a log, use a gamma near 1, such as gamma=0.999."
    if config.gamma == 1 and not log.terminated.any():
        yield (
            "gamma=1 needs episodes that terminate, and none in this log does. Lower gamma, or mark the ends: by the "
            f"column terminated, by env.terminal=last, or as in 'env.terminal=[{_likely_ends(log)}]'."
        )
    if replay.capacity is not None and replay.sampling != "latest" and replay.capacity < len(log):
        yield f"replay.capacity={replay.capacity} cannot hold the log's {len(log):,} rows. Leave it out."


def idle_keys(reads_behavior: bool) -> dict[str, str]:
    keys = ["eval_episodes", "eval_steps", "scaling.until"]
    if not reads_behavior:
        keys += ["behavior", *(f"behavior.{key}" for key in BehaviorConfig.model_fields)]
    return dict.fromkeys(keys, "with env=log, which has no simulator to play in. Leave it out")


def _likely_ends(log: TransitionLog) -> str:
    states = log.unseen_states[:SHOWN_STATES] if log.states else ()
    return ",".join(log.state_names[state] if log.state_names else str(state) for state in states) or "goal"

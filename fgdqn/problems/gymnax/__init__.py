"""gymnax's environments, MinAtar and bsuite among them, in the compiled loop. An optional extra."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from math import ceil
from typing import Any

import numpy as np
from gymnasium import spaces

from fgdqn.core.errors import Refusal
from fgdqn.problems.gym.making import explain
from fgdqn.problems.gymnax.clock import read_time_limit
from fgdqn.problems.gymnax.dynamics import GymnaxDynamics, Step
from fgdqn.problems.gymnax.making import make
from fgdqn.problems.gymnax.masks import find_mask
from fgdqn.problems.problem import Problem
from fgdqn.problems.scaling import scaled_inputs


def gymnax_problem(
    env_id: str, kwargs: dict[str, Any], masks: bool | str | None = True, overrides: bool = True
) -> Problem:
    """`kwargs` go to the environment's constructor or to its parameters, whichever has the name."""
    if find_spec("gymnax") is None:
        raise Refusal("env=gymnax needs an extra. Run pip install '.[gymnax]' in the fgdqn checkout.")
    try:
        env, params = make(env_id, kwargs)
        space = _action_space(env_id, env.action_space(params))
        observations = _observations(env_id, env.observation_space(params))
        limit = _time_limit(params)
        dynamics = GymnaxDynamics.of(env_id, kwargs, observations.get("shape", ()), env, params, overrides, space)
        shapes = dynamics.check()
        if masks is not False and dynamics.parts.discrete_sizes:
            dynamics = _with_mask(dynamics, shapes, masks if isinstance(masks, str) else None)
        if limit is not None:
            dynamics = read_time_limit(dynamics, dynamics.parts.count, limit)
    except Refusal:
        raise
    except Exception as error:
        advice = f" Check env.kwargs: {kwargs}." if kwargs else ""
        raise Refusal(f"Cannot make {env_id}: {explain(error)}{advice}") from error
    facts: Any = observations | {"masked": dynamics.mask is not None, "action_parts": dynamics.parts}
    facts |= {"may_recur": dynamics.may_recur, "pays_rarely": dynamics.pays_rarely}
    return Problem(env_id, dynamics.parts.count, time_limit=limit, dynamics=partial(replace, dynamics), **facts)


def _with_mask(dynamics: GymnaxDynamics, shapes: Step, stated: str | None) -> GymnaxDynamics:
    actions = sum(dynamics.parts.discrete_sizes)  # the masks of several parts lie side by side
    mask = find_mask(dynamics.env_id, dynamics.env, dynamics.params, shapes.state[0], shapes.info, actions, stated)
    if mask and not dynamics.shape:
        raise Refusal(
            f"{dynamics.env_id} has an action mask, which needs observations in a Box. Give the state as a one-hot "
            "vector, or add env.masks=false to allow every action."
        )
    return replace(dynamics, mask=mask)


def _action_space(env_id: str, space: Any) -> spaces.Space:
    """As Gymnasium has it."""
    from gymnax.environments.spaces import Box, Dict, Discrete, Tuple

    match space:
        case Discrete():
            return spaces.Discrete(int(space.n))
        case Box():
            dtype = np.dtype(space.dtype).type
            low, high = (np.full(space.shape, np.asarray(bound), dtype) for bound in (space.low, space.high))
            return spaces.Box(low, high, dtype=dtype)
        case Tuple():
            return spaces.Tuple(_action_space(env_id, part) for part in space.spaces)
        case Dict():
            return spaces.Dict({key: _action_space(env_id, part) for key, part in space.spaces.items()})
    raise Refusal(f"{env_id} has {type(space).__name__} actions. Use gymnax's Discrete, Box, Tuple or Dict.")


def _observations(env_id: str, space: Any) -> dict[str, Any]:
    """The fields of a Problem that describe its observations."""
    from gymnax.environments.spaces import Box, Discrete

    if isinstance(space, Discrete):
        return {"states": int(space.n)}
    if isinstance(space, Box):
        return scaled_inputs(np.broadcast_to(space.low, space.shape), np.broadcast_to(space.high, space.shape))
    raise Refusal(f"{env_id} has {type(space).__name__} observations. Join them in one of gymnax's Box spaces.")


def _time_limit(params: Any) -> int | None:
    limit = getattr(params, "max_steps_in_episode", None)
    if limit is None:
        return None
    if limit < 1:
        raise Refusal(f"env.kwargs.max_steps_in_episode is {limit}, but must be at least 1.")
    return ceil(limit)

"""The entries and attributes of an environment whose names suggest an action mask."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import gymnasium
from gymnasium.spaces import Dict, Tuple

from fgdqn.problems.gym.making import wrappers
from fgdqn.problems.gym.masks import Place, name_of

_ALLOWED = "(legal|valid|allowed|avail|available|feasible|admissible|permitted|possible)"
_FORBIDDEN = "(illegal|invalid|forbidden|infeasible|unavailable|disallowed|blocked|banned)"
_ACTIONS = "(action|move)s?"
# Such as action_mask, get_legal_actions, valid_moves_mask, legal_mask and RLlib's valid_avail_actions_mask.
CLEAR = re.compile(
    rf"(get_|current_)?(({_ALLOWED}_)*{_ACTIONS}_masks?|({_ALLOWED}_)+(actions|moves|masks?))(_fn)?",
)
SUGGESTIVE = re.compile(rf"(.*_)?(masks?|masked|{_ALLOWED}|{_FORBIDDEN})(_.*)?")
_NESTS = (Mapping, Tuple)
TIANSHOU_KEYS = {"obs", "mask", "agent_id"}


def is_clear(place: Place) -> bool:
    """Whether the name says that it holds the allowed actions."""
    return bool(CLEAR.fullmatch(_snake_case(place[-1]))) or place == ("info", "mask")


def adoption(place: Place, environment: str) -> str:
    """The notice that a mask was found under a name of the user's own."""
    name = name_of(place)
    return (
        f"{name} is taken as the action mask of {environment}. "
        f"env.masks={name} confirms that, and env.masks=false ignores it."
    )


def names_actions(place: Place) -> bool:
    return bool(re.search(_ACTIONS, _snake_case(place[-1])))


def names_forbidden(place: Place) -> bool:
    return names_actions(place) and bool(re.search(_FORBIDDEN, _snake_case(place[-1])))


def is_tianshou(place: Place, space: gymnasium.Space) -> bool:
    """Tianshou's observation is {"obs": ..., "mask": ...}. But a mask shaped like `obs` may mark missing entries."""
    if place != ("observation", "mask") or not isinstance(space, Dict):
        return False
    return {"obs", "mask"} <= set(space) <= TIANSHOU_KEYS and space["obs"].shape != space["mask"].shape


def suggestive_entries(holder: Any, place: Place) -> Iterator[Place]:
    """In nested dictionaries, or in the Dict and Tuple spaces of observations."""
    if isinstance(holder, _NESTS):
        for key, entry in holder.items() if isinstance(holder, Mapping) else enumerate(holder):
            is_nest = isinstance(entry, _NESTS) and not _is_named_mask(key)
            if is_nest and (inner := list(suggestive_entries(entry, (*place, key)))):
                yield from inner
            elif is_suggestive(key):
                yield (*place, key)


def clear_entries(info: Any) -> Iterable[Place]:
    """It is asked at every step, and most infos are flat and have the same keys each time."""
    if type(info) is dict and _are_plain(tuple(info), tuple(map(type, info.values()))):
        return ()
    return filter(is_clear, suggestive_entries(info, ("info",)))


@lru_cache(maxsize=256)
def _are_plain(keys: tuple[Any, ...], types: tuple[type, ...]) -> bool:
    return not any(map(is_suggestive, keys)) and not any(issubclass(each, _NESTS) for each in types)


def suggestive_members(env: gymnasium.Env) -> list[Place]:
    names = {name for layer in (*wrappers(env), env.unwrapped) for name in dir(layer) if is_suggestive(name)}
    # A method is called only if its name is clear: `mask_pixels()` may change the environment.
    places = [("env", name) for name in sorted(names)]
    return [place for place in places if is_clear(place) or _is_data(env, place[1])]


def _is_data(env: gymnasium.Env, name: str) -> bool:
    return any(name in vars(layer) and not callable(vars(layer)[name]) for layer in (*wrappers(env), env.unwrapped))


def _is_named_mask(key: Any) -> bool:
    return bool(CLEAR.fullmatch(_snake_case(key)))


@lru_cache(maxsize=4096)
def is_suggestive(key: Any) -> bool:
    return bool(SUGGESTIVE.fullmatch(_snake_case(key)))


@lru_cache(maxsize=4096)
def _snake_case(key: Any) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", str(key)).lower().strip("_")

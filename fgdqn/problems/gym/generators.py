"""Gives each environment its own copy of the global random generators: NumPy's, Python's and PyTorch's."""

import inspect
import json
import random
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from threading import RLock, get_ident
from typing import Any, ClassVar, ParamSpec, TypeVar

import gymnasium
import numpy as np

from fgdqn.problems.gym.attributes import as_text
from fgdqn.problems.gym.making import make, wrappers

States = dict[str, Any]  # by library
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

GLOBAL_DRAW = re.compile(
    r"\b(np|numpy)\.random\.(?!default_rng|[A-Z])|^\s*(import|from) .*\b(random|torch|scipy\.stats)\b", re.MULTILINE
)


class OwnGenerators:
    """The copy stays installed from one call to the next, so an environment that is alone never pays for a swap.

    Threads share the globals. An `exclusive` environment therefore holds them throughout each call. Any other is not
    expected to draw from them, leaves them to whichever thread or other such environment has them, and so steps
    in parallel.
    """

    _lock: ClassVar = RLock()
    _installed: ClassVar["OwnGenerators | None"] = None
    _callers_states: ClassVar[States] = {}

    def __init__(self) -> None:
        self.exclusive = True
        self._thread = get_ident()
        self._states: States = {}
        self._seeded: dict[str, str] = {}
        self.seed(0)

    def call(self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if self.exclusive:
            with self._lock:
                self._install()
                return function(*args, **kwargs)
        installed = OwnGenerators._installed
        if installed is not self and (installed is None or (installed._thread == self._thread and installed.exclusive)):
            with self._lock:
                self._install()
        return function(*args, **kwargs)

    def seed(self, seed: int) -> None:
        with self._lock:
            self._install()
            np.random.seed(seed)
            random.seed(seed)
            if torch := sys.modules.get("torch"):
                torch.default_generator.manual_seed(seed)
            self._seeded = _as_text(_read())

    def used(self) -> dict[str, str]:
        """The states of those that have moved since they were seeded, as JSON text."""
        with self._lock:
            states = _read() if OwnGenerators._installed is self else self._states
        return {name: text for name, text in _as_text(states).items() if text != self._seeded.get(name)}

    def restore(self, used: dict[str, str]) -> None:
        with self._lock:
            self._install()
            _write({name: json.loads(text) for name, text in used.items()})

    def close(self) -> None:
        """Gives the caller's generators back as they were."""
        with self._lock:
            if OwnGenerators._installed is self:
                _write(OwnGenerators._callers_states)
                OwnGenerators._installed = None

    def _install(self) -> None:
        if (installed := OwnGenerators._installed) is self:
            return
        if installed is None:
            OwnGenerators._callers_states = _read()
        else:
            installed._states = _read()
        _write(self._states)
        OwnGenerators._installed = self


@contextmanager
def isolated(env_id: str, kwargs: dict[str, Any], seed: int = 0) -> Iterator[tuple[gymnasium.Env, OwnGenerators]]:
    """A new environment with its generators. It is made from one seed for all, so that a random layout is the same."""
    with closing(OwnGenerators()) as generators:
        env = generators.call(make, env_id, kwargs)
        try:
            generators.seed(seed)
            yield env, generators
        finally:
            generators.call(env.close)


def names_global_generator(env: gymnasium.Env) -> bool:
    """Whether its source looks as if it draws from one. A draw may be too rare for a trial to meet."""
    for layer in (*wrappers(env), env.unwrapped):
        for kind in type(layer).__mro__:
            if kind.__module__.partition(".")[0] not in ("gymnasium", "typing", "builtins") and GLOBAL_DRAW.search(
                _source(kind)
            ):
                return True
    return False


def _source(kind: type) -> str:
    """Its module's and its methods'. In a notebook only the methods have any."""
    methods = [member for member in vars(kind).values() if inspect.isfunction(member)]
    parts: list[Any] = [inspect.getmodule(kind), *methods]
    source = ""
    for part in parts:
        with suppress(OSError, TypeError):
            source += inspect.getsource(part)
    return source


def _read() -> States:
    states = {"numpy": np.random.get_state(legacy=False), "random": random.getstate()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.default_generator.get_state().numpy()
    return states


def _write(states: States) -> None:
    if "numpy" in states:
        np.random.set_state(states["numpy"])
    if "random" in states:
        version, key, spare_gaussian = states["random"]
        random.setstate((version, tuple(key), spare_gaussian))
    if "torch" in states and (torch := sys.modules.get("torch")):
        torch.default_generator.set_state(torch.from_numpy(np.array(states["torch"], np.uint8)))


def _as_text(states: States) -> dict[str, str]:
    return {name: as_text(state) for name, state in states.items()}

"""From one job's overrides to its config, as Hydra composes it.

A composition takes 0.1 s, longer than a short job. So jobs that differ only in plain values share one, and those
values are set in place.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override, OverrideType
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fgdqn.config.hydra_settings import check_settings
from fgdqn.config.overrides import GROUPS, assignments, literal, with_quotes
from fgdqn.config.relevance import may_be_absent
from fgdqn.config.suggestions import drop_suggestions
from fgdqn.core.errors import Refusal
from fgdqn.core.validate import known_keys

PACKAGE = Path(__file__).parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # in a wheel, or a checkout
OF_THIS_LAUNCH = re.compile(r"\$\{\s*(hydra[.:]|now:)")


@dataclass
class Loaded:
    config: DictConfig
    overrides: Sequence[Override]  # whose values the config holds now
    launch_keys: list[str]  # their values come from the job's number, its folder or the time


class Loader:
    """For the jobs of one command, which has these `typed` overrides."""

    def __init__(self, hydras: ConfigLoader, name: str, typed: Sequence[Override]) -> None:
        self._hydras, self._name, self._typed = hydras, name, typed
        self._searchpath = [for_hydra(override) for override in typed if override.key_or_group == "hydra.searchpath"]
        self._is_group: dict[str, bool] = {}
        self._compositions: dict[tuple[str, ...], DictConfig] = {}
        self._shared: dict[tuple[str, ...], Loaded] = {}

    def of_command(self) -> DictConfig:
        """The config that says whether to sweep, and where. As in Hydra, what is swept has no part in it."""
        fixed = [override for override in self._typed if not override.is_sweep_override()]
        sweeps = len(fixed) < len(self._typed)
        return _current(self._compose(lines(fixed), RunMode.MULTIRUN if sweeps else RunMode.RUN))

    def of_job(self, overrides: Sequence[Override]) -> Loaded:
        """Valid until the next call, which may change the same config."""
        shape = tuple(
            override.get_key_element() if self._can_set_in_place(override, overrides) else str(override.input_line)
            for override in overrides
        )
        if shape not in self._shared:
            config = self._compose(lines(overrides))
            if tuned := _tuned(config.hydra.runtime.choices, config.get("criterion")):
                config = self._compose([*tuned, *lines(overrides)])
            _check_removals(config, overrides)
            task = {key: value for key, value in _unresolved(config).items() if key != "hydra"}
            self._shared[shape] = Loaded(config, overrides, list(_launch_keys(task)))
        loaded = self._shared[shape]
        for override, earlier in zip(overrides, loaded.overrides, strict=True):
            _refuse_renaming(override)
            if override.input_line != earlier.input_line:
                OmegaConf.update(loaded.config, override.key_or_group, override.value())
        loaded.overrides = overrides
        _current(loaded.config)
        return loaded

    def chooses(self, override: Override) -> bool:
        """Whether the override is about a group's option, rather than a value."""
        key = override.key_or_group
        if key not in self._is_group:
            self._is_group[key] = "." not in key and bool(
                self._hydras.get_group_options(key, config_name=self._name, overrides=self._searchpath)
            )
        return self._is_group[key] and not isinstance(override.value(), dict)

    def _can_set_in_place(self, override: Override, overrides: Sequence[Override]) -> bool:
        """A dict is merged, an interpolation refers to more, and where two overrides meet, their order counts."""
        if override.is_delete() or override.is_hydra_override() or "{" in str(override.input_line):
            return False
        if override.key_or_group in ("network._target_", "criterion"):  # these decide other keys, or the preset
            return False
        key = f"{override.key_or_group}."
        others = [
            f"{other.key_or_group}."
            for other in overrides
            if other is not override and not self.chooses(other)  # choices come before all values
        ]
        return not self.chooses(override) and not any(key.startswith(each) or each.startswith(key) for each in others)

    def _compose(self, words: list[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        if tuple(words) not in self._compositions:
            try:
                config = _current(self._hydras.load_configuration(self._name, words, mode))
            except KeyError as error:  # Hydra looks these names up without a check
                raise Refusal(f"hydra.job.env_copy names {error}, which is not set. Set it, or leave it out.") from None
            except (AssertionError, AttributeError):  # OmegaConf's, on the way to the key
                raise Refusal(
                    "An override sets a key inside a null, which Hydra cannot do. "
                    "Leave it out. In place of hydra.sweeper.params, type -m KEY=A,B."
                ) from None
            check_settings(config.hydra)
            drop_suggestions(config, self._hydras, self._name, words, CONF)
            self._compositions[tuple(words)] = config
        return self._compositions[tuple(words)]


def lines(overrides: Sequence[Override]) -> list[str]:
    """What Hydra is given. It cannot read `replay=null`, which asks for no more than leaving the group out."""
    return [for_hydra(override) for override in overrides if not chooses_nothing(override)]


def for_hydra(override: Override) -> str:
    """A key inside a section needs no `+`, even if no file sets it: the schema finds misspelt keys."""
    inside_section = "." in override.key_or_group or isinstance(override.value(), dict)
    may_be_new = override.type == OverrideType.CHANGE and inside_section and not override.is_hydra_override()
    return ("++" if may_be_new else "") + with_quotes(str(override.input_line))


def chooses_nothing(override: Override) -> bool:
    return override.key_or_group in GROUPS and override.value() is None and not override.is_delete()


def _current(config: DictConfig) -> DictConfig:
    """Make `${hydra:...}` read this config. `set_config` would keep a copy, which no later change reaches."""
    HydraConfig.instance().cfg = config  # type: ignore[assignment]
    return config


def _tuned(choices: DictConfig, criterion: object) -> list[str]:
    """The tuned preset depends on two groups at once, which Hydra's defaults lists cannot require."""
    if choices.get("preset") != "tuned":
        return []
    env, agent = choices.get("env"), choices.get("agent")
    if criterion == "average":
        env = f"{env} criterion=average"
    known = yaml.load((CONF / "tuned.yaml").read_bytes(), yaml.CSafeLoader).get(env, {})
    if agent == "auto" and known:  # these problems have networks, for which it has one rule
        (agent,) = yaml.load((CONF / "agent" / "auto.yaml").read_bytes(), yaml.CSafeLoader)["for_networks"]
    if agent not in known:
        others = f"choose agent={' or '.join(known)}, " if known else ""
        raise Refusal(
            f"preset=tuned has no settings for agent={agent} on env={env}. "
            f"Leave it out, {others}or find some with fgdqn tune."
        )
    return [f"++{key}={literal(value)}" for key, value in known[agent].items()]


def _refuse_renaming(override: Override) -> None:
    for key, value in assignments(override).items():
        group, _, name = key.partition(".")
        if group in GROUPS and name == "name" and (CONF / group / f"{value}.yaml").is_file():
            raise Refusal(f"{override.input_line} would only rename it. Use {group}={value}.")


def _check_removals(config: DictConfig, overrides: Sequence[Override]) -> None:
    for override in overrides:
        key = override.key_or_group
        if chooses_nothing(override) and config.hydra.runtime.choices.get(key):
            raise Refusal(f"{override.input_line} cannot undo a choice. Choose another {key}.")
        if override.is_delete() and key in known_keys() and key not in GROUPS:
            section, _, name = key.rpartition(".")
            left = _unresolved(OmegaConf.select(config, section, default=OmegaConf.create()))
            if name not in left and not may_be_absent(section, name, left):
                raise Refusal(f"{key} is missing after ~{key}. Give it a value.")  # or the schema would fill one in


def _unresolved(config: DictConfig) -> Any:
    return OmegaConf.to_container(config)


def _launch_keys(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _launch_keys(value, f"{prefix}{key}.")
        elif OF_THIS_LAUNCH.search(str(value)):
            yield f"{prefix}{key}"

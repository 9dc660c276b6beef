"""The job again with further overrides, composed as `fgdqn train` would compose them."""

import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fgdqn.config.agents import GENERAL_AGENT
from fgdqn.config.compose import Composer
from fgdqn.config.job import Job, JobMaker
from fgdqn.config.overrides import literal
from fgdqn.config.resolver import leaves
from fgdqn.core.errors import Refusal
from fgdqn.core.schema import AUTO, SECTIONS, TARGET, Config, ScalingConfig
from fgdqn.diagnosis.result import Overrides
from fgdqn.problems.problem import Problem
from fgdqn.results.labels import BOOKKEEPING
from fgdqn.store.jobs import as_overrides

WATCHING = ("log_every", "log_gradient", "eval_every", "eval_episodes", "eval_share", "eval_steps")
NOT_LEARNING = {"env", "preset", "experiment", *WATCHING, *BOOKKEEPING}


def key_of(word: str) -> str:
    return word.lstrip("+~").partition("=")[0]


def joined(first: Overrides, second: Overrides) -> Overrides:
    """Without the words of `first` whose keys `second` names again."""
    again = set(map(key_of, second))
    return (*(word for word in first if key_of(word) not in again), *second)


def learning_keys(config: Config) -> dict[str, Any]:
    """Everything that decides what a seed learns on its problem, by dotted key."""
    return dict(
        leaves({key: value for key, value in config.model_dump(by_alias=True).items() if key not in NOT_LEARNING})
    )


class Variants:
    def __init__(self, job: Job, root: Path) -> None:
        """`root` is the folder that the user named. It is data, so no config is taken from it."""
        self.job, self._root, self._maker = job, root, _OnSameProblem(job)
        self._jobs: dict[Overrides, Job | None] = {}

    @cached_property
    def own(self) -> Overrides:
        """The run's overrides. Hydra's own settings can import code, so a folder's word is not taken for those."""
        return tuple(word for word in self.job.arguments if not key_of(word).startswith("hydra"))

    @cached_property
    def base(self) -> Overrides | None:
        """Overrides that repeat the run today, when its files or the defaults may have changed. None if none do."""
        stored = self.job.config.as_dict()
        everything = tuple(word for word in as_overrides(stored) if key_of(word) not in self.job.unused)
        same_agent = (*self.own, f"agent={self.job.config.agent.name}")  # if agent=auto now refuses the run's keys
        plain = [(*self.own, "recipe=false")] if self.job.config.scaling == ScalingConfig() else []
        for start in (self.own, *plain, same_agent, everything):
            if (job := self._composed(start)) is None:
                continue
            differing = _differing(job.config, self.job.config)
            if differing and plain and start is self.own and job.config.scaling != self.job.config.scaling:
                continue  # it ran without the recipe, which takes fewer words to say
            groups = {key.removesuffix(".name") for key in differing}
            pins = [word for word in everything if key_of(word) in differing | groups]
            if "agent" in groups:  # each key of the other agent would be pinned as well
                pins = [word for word in pins if not word.startswith("agent.")]
            words = (*start, *pins, *self._file_pins(start))
            if (job := self._composed(words)) and not _differing(job.config, self.job.config):
                return words
        return None

    def with_agent_named(self, change: Overrides) -> Overrides:
        """The change, with the general agent added where the rule that agent=auto becomes refuses a key."""
        if self.base is None or self._composed((*self.base, *change)):
            return change
        try:
            agent = Composer([*self.base, *change]).compose().jobs[0].values["agent"]
        except Refusal:
            return change
        if agent.get("name") != AUTO:
            return change
        return (*(word for word in change if key_of(word) != "agent"), f"agent={GENERAL_AGENT}")

    def job_with(self, change: Overrides) -> Job | None:
        """None if `fgdqn train` would refuse the change, or if it changes nothing."""
        job = None if self.base is None else self._composed((*self.base, *change))
        return job if job and _differing(job.config, self.job.config) else None

    def after(self, change: Overrides) -> "Variants":
        """Of the job with this change."""
        job = self.job_with(change)
        assert job and self.base is not None
        return Variants(replace(job, arguments=(*self.base, *change)), self._root)

    def fix(self, change: Overrides) -> list[str]:
        """The overrides that follow the run's own."""
        assert self.base is not None
        added = self.base[len(self.own) :] if self.base[: len(self.own)] == self.own else self.base
        return list(joined(added, change))

    def command(self, change: Overrides) -> str:
        """Without the words that the change takes back, where that makes the same job."""
        assert self.base is not None
        whole, changed = (*self.base, *change), set(map(key_of, change))
        kept = [word for word in self.base if key_of(word) not in changed]
        short = (*kept, *(word for word in change if not word.startswith("~")))
        wanted, made = self._composed(whole), self._composed(short)
        is_same = wanted and made and not _differing(made.config, wanted.config)
        return shlex.join(["fgdqn", "train", *(short if is_same else whole)])

    def undo(self, keys: list[str]) -> Overrides:
        """Sets these keys and groups to what they would be, had the run left them alone."""
        if not keys or self.base is None:
            return ()
        try:
            now, default = (
                dict(leaves(Composer(words).compose().jobs[0].values))
                for words in (self.base, [word for word in self.base if key_of(word) not in keys])
            )
        except Refusal:
            return ()
        words = []
        for key in keys:
            held = f"{key}.name" if f"{key}.name" in default else key
            if held not in default:
                words.append(f"~{key}")
            elif default[held] != now.get(held):
                words.append(f"{key}={literal(default[held])}")
        return tuple(words)

    def _file_pins(self, words: Overrides) -> Iterator[str]:
        """A file that was named from another working directory."""
        for key, path in leaves({"env": self.job.config.env.model_dump()}):
            for word in words if key in ("env.path", "env.model") and path else ():
                if key_of(word) == key and not Path(word.partition("=")[2].strip("'\"")).exists():
                    yield f"{key}={literal(path)}"

    def _is_safe_flag(self, word: str) -> bool:
        flag, _, value = word.partition("=")
        if flag == "--config-name":
            return Path(value).name == value
        return flag in ("--config-dir", "--config-path") and not Path(value).resolve().is_relative_to(
            self._root.resolve()
        )

    def _composed(self, words: Overrides) -> Job | None:
        if words not in self._jobs:
            self._jobs[words] = None
            if all(self._is_safe_flag(word) for word in words if word.startswith("-")):
                with suppress(Refusal), warnings.catch_warnings(action="ignore"):
                    first, *others = Composer(words).plan(maker=self._maker).jobs
                    self._jobs[words] = None if others else first
        return self._jobs[words]


class _OnSameProblem(JobMaker):
    """Keeps the problem that the run had, and imports no code but what its checked config names."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def make(
        self, values: dict[str, Any], folder: Path, arguments: tuple[str, ...] = (), problem: Problem | None = None
    ) -> Job:
        config, keys = self._job.config, dict(leaves(values))
        for key in (key for key in keys if key.endswith(f".{TARGET}") and key.partition(".")[0] in SECTIONS):
            if keys[key] not in (None, config.targets.get(key)) and not str(keys[key]).startswith(
                "fgdqn.learning.rules."
            ):
                raise Refusal(f"{key} is not the run's.")
        problem = None if config.actions.bins else self._job.problem  # whose levels could not be made finer
        return super().make(values | {"env": config.as_dict()["env"]}, folder, arguments, problem)


def _differing(config: Config, other: Config) -> set[str]:
    ours, theirs = learning_keys(config), learning_keys(other)
    return {key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)}

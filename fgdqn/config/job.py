"""A job: a checked config with its problem and its folder."""

import shlex
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fgdqn.config.resolve import resolve
from fgdqn.config.resolver import Purpose, Resolver
from fgdqn.core.errors import Refusal
from fgdqn.core.schema import Config, EnvConfig
from fgdqn.core.validate import validate
from fgdqn.criteria import Criterion, criterion_for
from fgdqn.problems.catalog import describe, differs_by_seed
from fgdqn.problems.content import Content, content_of
from fgdqn.problems.problem import Problem

if TYPE_CHECKING:
    from fgdqn.learning.rule import Rule


@dataclass(frozen=True, eq=False)
class Job:
    config: Config
    problem: Problem  # the first seed's, as it was stated
    folder: Path
    arguments: tuple[str, ...] = ()  # what `fgdqn train` needs to repeat this job
    unused: dict[str, str] = field(default_factory=dict)  # the keys that have no effect, each with the reason
    reasons: dict[str, str] = field(default_factory=dict)  # for each value that fgdqn chose
    recorded: Content | None = None  # what the job's folder recorded of its problem, if the job has run before

    @property
    def content(self) -> Content | None:
        """The digests of the problem as it was when the job began."""
        return self.recorded or content_of(self.problem, self.config.env)

    @property
    def code_was_edited(self) -> bool:
        if self.recorded is None or self.recorded.code is None:
            return False
        present = content_of(self.problem, self.config.env)
        return present is not None and not present.has_code_of(self.recorded)

    @property
    def criterion(self) -> Criterion:
        return criterion_for(self.config)

    @property
    def posed(self) -> Problem:
        """`problem` as the criterion poses it."""
        return self.criterion.pose(self.problem)

    def problem_for(self, seed: int) -> Problem:
        """As the criterion poses it."""
        if not differs_by_seed(self.config.env):
            return self.posed
        return self.criterion.pose(describe(self.config.env, seed))

    @property
    def observed(self) -> Problem:
        """`posed` as the agent sees it, through its memory."""
        from fgdqn.learning.lookup import make_observer

        return make_observer(self.config.memory, self.posed).observed(self.posed)

    @property
    def rule(self) -> "Rule":
        from fgdqn.learning.lookup import make_rule

        return make_rule(self.config, self.observed)

    @property
    def command(self) -> str:
        return shlex.join(["fgdqn", "train", *self.arguments])


@dataclass(frozen=True)
class Plan:
    """What one command will run: a single job in `folder`, or a sweep of jobs below it."""

    folder: Path
    jobs: list[Job]
    launcher: dict[str, Any] = field(default_factory=dict)  # Hydra's, where jobs go to a cluster


class JobMaker:
    """Checks configs, and reads each problem once however many jobs share it."""

    def __init__(self, purpose: Purpose = "training") -> None:
        """Solving leaves the rule unchecked, which spares importing JAX."""
        self._purpose = purpose
        self._problems: dict[Hashable, Problem] = {}
        self._solvable: set[tuple[Criterion, Problem]] = set()

    def make(
        self, values: dict[str, Any], folder: Path, arguments: tuple[str, ...] = (), problem: Problem | None = None
    ) -> Job:
        """A given `problem` takes the place of the one that the config names."""
        for group in ("env", "agent", "behavior"):
            if not (isinstance(values.get(group), dict) and "name" in values[group]):
                raise Refusal(f"{group}.name is missing. Choose one with {group}=NAME; --help lists them.")
        if problem is None:
            for key in ("path", "model"):
                if isinstance(path := values["env"].get(key), str):
                    values["env"][key] = str(_find_file(Path(path).expanduser(), arguments).absolute())
            problem = self._problem(validate(EnvConfig, values["env"], "env."), values.get("seed"))
        resolver = Resolver(values, problem, self._purpose)
        if self._purpose == "training":
            self._require_solvable(resolver.criterion, resolver.posed)
        config, unused, reasons = resolve(resolver)
        return Job(config, resolver.stated, folder, arguments, unused, reasons)

    def _require_solvable(self, criterion: Criterion, problem: Problem) -> None:
        if (criterion, problem) not in self._solvable:
            criterion.require_solvable(problem)
            self._solvable.add((criterion, problem))

    def _problem(self, env: EnvConfig, seed: Any) -> Problem:
        is_valid = isinstance(seed, int | float) and 0 <= seed < 2**32  # any other is refused later
        instance = int(seed) if is_valid and differs_by_seed(env) else 0
        return self.read_once((env.model_dump_json(), instance), lambda: describe(env, instance))

    def read_once(self, key: Hashable, read: Callable[[], Problem]) -> Problem:
        if key not in self._problems:
            self._problems[key] = read()
        return self._problems[key]


def study_copy(study: Path, file: Path) -> Path:
    """Where a study keeps the MDP file that it was tuned on."""
    return study / "problem" / file.name


def _find_file(file: Path, arguments: tuple[str, ...]) -> Path:
    """A study's best.yaml still works where its file is not found, since the study has a copy."""
    for word in arguments:
        flag, _, folder = word.partition("=")
        copy = study_copy(Path(folder), file)
        if flag == "--config-dir" and copy.is_file() and not file.exists():
            warnings.warn(f"{file} is not found, so the study's copy is used: {copy}", stacklevel=2)
            return copy
    return file

"""From a Hydra command line to its jobs: each one's values, folder and arguments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.types import Override
from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fgdqn.config import hydra_settings
from fgdqn.config.composition import ComposedJob, Composition
from fgdqn.config.hydra_errors import refusing
from fgdqn.config.hydra_internals import Hydra, get_args_parser, own_hydra
from fgdqn.config.hydra_settings import resolved
from fgdqn.config.loader import CONF, Loaded, Loader, lines
from fgdqn.config.overrides import Reader, as_typed, assignments, literal, spellings
from fgdqn.config.primary import primary_config
from fgdqn.core.errors import Refusal

if TYPE_CHECKING:
    from fgdqn.config.job import JobMaker, Plan

REFERS_TO_JOB = re.compile(r"\$\{(?!now:)")  # any interpolation but the time, which all jobs share


class Composer:
    """Takes a Hydra command line: overrides and flags, in any order."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.parser = get_args_parser()
        self.parser.prog, self.parser.usage = "fgdqn", "%(prog)s COMMAND [flags] [key=value ...]"
        self.args = args = self.parser.parse_intermixed_args(argv)
        if args.experimental_rerun:
            raise Refusal("--experimental-rerun loads a pickle, which can run code. Use fgdqn resume.")
        if args.run and args.multirun:
            raise Refusal("--run asks for one job, and -m for a sweep. Leave one of them out.")
        for folder in (args.config_dir, args.config_path):
            if folder and not Path(folder).is_dir():
                raise Refusal(f"The config folder {folder} does not exist. Check the path.")
        self.name = args.config_name or "config"
        self.config_dir = Path(args.config_dir).absolute() if args.config_dir else None
        given = {"dir": args.config_dir, "path": args.config_path, "name": args.config_name}
        self.flags = tuple(f"--config-{flag}={value}" for flag, value in given.items() if value)

    def inform(self) -> bool:
        """Serve a flag that shows something instead of running, and say whether there was one."""
        args = self.args
        if args.shell_completion:
            raise Refusal("Hydra's shell completion does not serve subcommands. --help lists every choice.")
        if args.help or args.hydra_help or args.info or args.cfg in ("hydra", "all"):
            self._let_hydra_show()
        elif args.cfg:
            _show_jobs(self.plan(), args.package)
        else:
            return False
        return True

    def plan(self, folder: Path | None = None, maker: JobMaker | None = None) -> Plan:
        """Both steps: compose the jobs, and check them."""
        return self.compose(folder).plan(maker)

    def compose(self, folder: Path | None = None) -> Composition:
        """`folder` takes the place of hydra.run.dir or hydra.sweep.dir."""
        with self._session() as (hydra, reader, typed):
            loader = Loader(hydra.config_loader, self.name, typed)
            settings = loader.of_command().hydra
            sweeping = self.args.multirun or settings.mode == RunMode.MULTIRUN
            grid, launcher = _grid(settings), hydra_settings.launcher(settings)
            typed_keys = {key for override in typed for key in assignments(override)}
            folder_key = _folder_key(sweeping, typed_keys)
            roots, jobs = set(), []
            resolved_roots: dict[str, Path] = {}
            for number, overrides in enumerate(_overrides_by_job(reader, grid, typed, sweeping)):
                loaded = loader.of_job(overrides)
                config = loaded.config
                _describe_job(config.hydra, overrides, number if sweeping else None)
                root = (folder or _root(config, folder_key, resolved_roots)).expanduser()
                place = root / str(config.hydra.sweep.subdir) if sweeping else root
                config.hydra.runtime.output_dir = str(place.absolute())
                if sweeping:
                    _refuse_own_sweep(config.hydra, grid, launcher, typed_keys)
                roots.add(root)
                jobs.append(self._job(loaded, place))
        _check_together(roots, jobs, folder_key)
        return Composition(roots.pop(), jobs, launcher, typed_keys)

    def as_primary_config(self) -> dict[str, Any]:
        """One job's overrides as the content of a file for --config-name."""
        with self._session() as (hydra, _, typed):
            return primary_config(self.name, self.config_dir, typed, Loader(hydra.config_loader, self.name, typed))

    @contextmanager
    def _session(self) -> Iterator[tuple[Hydra, Reader, list[Override]]]:
        with own_hydra(Path(self.args.config_path or CONF).absolute(), self.config_dir) as hydra, refusing():
            reader = Reader(hydra.config_loader)
            yield hydra, reader, [reader.read(word) for word in self.args.overrides]

    def _let_hydra_show(self) -> None:
        with self._session() as (hydra, _, typed):
            args = self.args
            args.overrides = lines(typed)
            if args.help:
                args.overrides.append("hydra/hydra_logging=none")  # else Hydra closes the process's log handlers
                hydra.app_help(self.name, self.parser, args)
            elif args.hydra_help:
                hydra.hydra_help(self.name, self.parser, args)
            elif args.info:
                hydra.show_info(args.info, self.name, args.overrides)
            else:
                hydra.show_cfg(self.name, args.overrides, args.cfg, args.package, args.resolve)

    def _job(self, loaded: Loaded, folder: Path) -> ComposedJob:
        config = loaded.config
        variables = hydra_settings.variables(config.hydra)
        with env_override(variables):  # for ${oc.env:NAME}
            values = {str(key): resolved(config[key]) for key in config if key != "hydra"}
            # A repeat has another number, folder and time, so it is given what they came to here.
            pinned = {key: resolved(OmegaConf.select(config, key)) for key in loaded.launch_keys}
        arguments = [*self.flags]
        for override in loaded.overrides:
            if override.key_or_group not in pinned:
                arguments += _recorded(override)
        arguments += [f"{key}={literal(value)}" for key, value in pinned.items()]
        arguments += [f"++hydra.job.env_set.{name}={literal(value)}" for name, value in variables.items()]
        return ComposedJob(values, folder, tuple(arguments), variables)


def _grid(hydra: DictConfig) -> dict[str, str]:
    return {str(key): str(value) for key, value in (hydra.sweeper.params or {}).items()}


def _overrides_by_job(
    reader: Reader, grid: dict[str, str], typed: list[Override], sweeping: bool
) -> Iterable[Sequence[Override]]:
    from_files = [reader.read(f"{key}={values}") for key, values in grid.items()] if sweeping else []
    for override in (*from_files, *typed):
        if override.is_sweep_override() and not sweeping:
            raise Refusal(f"{override.input_line} is a sweep. Add -m, or write a list in [brackets].")
        if override.is_sweep_override() and override.is_hydra_override():
            raise Refusal(f"{override.input_line} sweeps over Hydra's own settings. Give one value.")
    if not sweeping:
        return [typed]
    hydras = [override for override in typed if override.is_hydra_override()]
    own = [override for override in typed if not override.is_hydra_override()]
    return ([*hydras, *row] for row in reader.expand([*from_files, *own]))


def _folder_key(sweeping: bool, typed_keys: set[str]) -> str:
    """Either key serves if it alone is typed, since an experiment may sweep without -m."""
    usual, other = ("hydra.sweep.dir", "hydra.run.dir") if sweeping else ("hydra.run.dir", "hydra.sweep.dir")
    return other if other in typed_keys and usual not in typed_keys else usual


def _root(config: DictConfig, key: str, known: dict[str, Path]) -> Path:
    """Resolving the usual folder for each job would be a third of the time that planning takes."""
    section = OmegaConf.select(config, key.removesuffix(".dir"))
    written = str(dict(section.items_ex(resolve=False))["dir"])
    if written not in known or REFERS_TO_JOB.search(written):
        known[written] = Path(str(section.dir))
    return known[written]


def _describe_job(hydra: DictConfig, overrides: Sequence[Override], number: int | None) -> None:
    """Fill in what Hydra tells a job about itself. Only the jobs of a sweep have a number."""
    own = [override for override in overrides if not override.is_hydra_override()]
    job = hydra.job
    naming = resolved(job.config.override_dirname)
    named = sorted(str(override.input_line) for override in own if override.key_or_group not in naming["exclude_keys"])
    job.override_dirname = naming["item_sep"].join(named).replace("=", naming["kv_sep"])
    hydra.overrides.task = [override.input_line for override in own]
    hydra.mode = RunMode.RUN if number is None else RunMode.MULTIRUN
    if number is not None:
        job.num = job.id = number


def _refuse_own_sweep(hydra: DictConfig, grid: dict[str, str], launcher: dict[str, Any], typed_keys: set[str]) -> None:
    """Hydra would ignore the sweep and the launcher of a swept option, and run half of an experiment."""
    for key, values in _grid(hydra).items():
        if grid.get(key) != values and key.lstrip("+") not in typed_keys:
            raise Refusal(
                f"One of the swept options brings a sweep of its own, {key}={values}. "
                f"Give each option its own command, or type the values of {key} for all."
            )
    if not launcher and hydra_settings.launcher(hydra):
        raise Refusal("One of the swept options brings a launcher. Give it its own command, or type hydra/launcher=.")


def _recorded(override: Override) -> list[str]:
    """The words that repeat an override, in one spelling, so that reports can compare them."""
    if override.is_hydra_override() and override.key_or_group != "hydra.searchpath":
        return []
    if override.is_delete():
        return [str(override.input_line)]
    if (assigned := assignments(override)) and override.key_or_group not in assigned:
        return [f"{key}={literal(value)}" for key, value in assigned.items()]  # a job may use only some of them
    return [as_typed(word) for word in spellings(override)]


def _check_together(roots: set[Path], jobs: list[ComposedJob], folder_key: str) -> None:
    if len(roots) > 1:
        raise Refusal(f"{folder_key} differs between the jobs. Move the part that differs to hydra.sweep.subdir.")
    if len({job.folder for job in jobs}) < len(jobs):
        raise Refusal("hydra.sweep.subdir gives several jobs one folder. Put ${hydra.job.num} into it.")
    if any(job.variables != jobs[0].variables for job in jobs):
        raise Refusal("hydra.job.env_set differs between jobs that share a process. Give each its own command.")


def _show_jobs(plan: Plan, package: str | None) -> None:
    key, absent = ("" if package in (None, "_global_") else str(package)), object()
    parts = [OmegaConf.select(OmegaConf.create(job.config.as_dict()), key, default=absent) for job in plan.jobs]
    if all(part is absent for part in parts):
        raise Refusal(f"-p {package} is not in the config. --cfg job alone shows all of it.")
    shown = [None if part is absent else part for part in parts]
    print("---\n".join(OmegaConf.to_yaml(part) if OmegaConf.is_config(part) else f"{part}\n" for part in shown), end="")

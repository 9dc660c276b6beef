"""From a command line to its jobs: each one's values, folder and arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.types import Override
from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fgdqn.config import hydra_settings, show
from fgdqn.config.agents import CONF
from fgdqn.config.composition import ComposedJob, Composition
from fgdqn.config.flags import Flags
from fgdqn.config.grid import first_values, single_job, sweep_axes
from fgdqn.config.hydra_errors import refusing
from fgdqn.config.hydra_session import hydra_session
from fgdqn.config.hydra_settings import resolved
from fgdqn.config.loader import Loaded, Loader
from fgdqn.config.overrides import assigned_keys, literal, read, recorded
from fgdqn.config.primary import primary_config
from fgdqn.core.errors import Refusal

if TYPE_CHECKING:
    from fgdqn.config.job import JobMaker, Plan

REFERS_TO_JOB = re.compile(r"\$\{(?!now:)")  # any interpolation but the time, which all jobs share


class Composer:
    """Takes a command line: overrides and flags, in any order."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.args = args = Flags().read(argv)
        self.name = args.config_name or "config"
        self.config_dir = Path(args.config_dir).absolute() if args.config_dir else None
        given = {"dir": args.config_dir, "path": args.config_path, "name": args.config_name}
        self.flags = tuple(f"--config-{flag}={value}" for flag, value in given.items() if value)

    def inform(self) -> bool:
        """Serves a flag that shows something instead of running, and says whether there was one."""
        args = self.args
        if args.cfg == "job" and not args.help:
            print(show.configs(self.plan().jobs, args.package))
        elif args.help or args.info or args.cfg:
            with self._session() as (loader, typed):
                show.composition(args, loader, typed)
        return bool(args.help or args.info or args.cfg)

    def plan(self, folder: Path | None = None, maker: JobMaker | None = None) -> Plan:
        """Both steps: compose the jobs, and check them."""
        return self.compose(folder).plan(maker)

    def compose(self, folder: Path | None = None) -> Composition:
        """`folder` takes the place of hydra.run.dir or hydra.sweep.dir."""
        with self._session() as (loader, typed):
            typed_keys = assigned_keys(typed)
            settings = loader.load(first_values(typed)).config.hydra
            sweeping = self.args.multirun or settings.mode == RunMode.MULTIRUN
            launcher, from_files = hydra_settings.launcher(settings), hydra_settings.sweep(settings, typed_keys)
            grid = sweep_axes(hydra_settings.sweep(settings), typed) if sweeping else single_job(typed)
            folder_key = _folder_key(sweeping, typed_keys)
            known_roots: dict[str, Path] = {}
            roots, jobs = set(), []
            for number, (overrides, loaded) in enumerate(loader.load_grid(grid)):
                config = loaded.config
                hydra_settings.describe_job(config.hydra, overrides, number if sweeping else None)
                root = (folder or _root(config, folder_key, known_roots)).expanduser()
                place = root / str(config.hydra.sweep.subdir) if sweeping else root
                config.hydra.runtime.output_dir = str(place.absolute())
                if sweeping:
                    hydra_settings.require_same_sweep(config.hydra, from_files, launcher, typed_keys)
                roots.add(root)
                jobs.append(self._job(loaded, overrides, place))
        _check_together(roots, jobs, folder_key)
        return Composition(roots.pop(), jobs, launcher, typed_keys)

    def as_primary_config(self) -> dict[str, Any]:
        """One job's overrides as the content of a file for --config-name."""
        with self._session() as (loader, typed):
            return primary_config(self.config_dir, typed, loader)

    @contextmanager
    def _session(self) -> Iterator[tuple[Loader, list[Override]]]:
        with hydra_session(Path(self.args.config_path or CONF).absolute(), self.config_dir) as files, refusing():
            typed = read(self.args.overrides)
            yield Loader(files, self.name, typed), typed

    def _job(self, loaded: Loaded, overrides: Sequence[Override], folder: Path) -> ComposedJob:
        config = loaded.config
        variables = hydra_settings.variables(config.hydra)
        with env_override(variables):  # for ${oc.env:NAME}
            values = {str(key): resolved(config[key]) for key in config if key != "hydra"}
            # A repeat of the job has another number, folder and time, so it is given the values that they led to.
            pinned = {key: resolved(OmegaConf.select(config, key)) for key in loaded.launch_keys}
        arguments = [*self.flags]
        for override in overrides:
            if override.key_or_group not in pinned:
                arguments += recorded(override)
        arguments += [f"{key}={literal(value)}" for key, value in pinned.items()]
        arguments += [f"++hydra.job.env_set.{name}={literal(value)}" for name, value in variables.items()]
        return ComposedJob(values, folder, tuple(arguments), variables)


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


def _check_together(roots: set[Path], jobs: list[ComposedJob], folder_key: str) -> None:
    if len(roots) > 1:
        raise Refusal(f"{folder_key} differs between the jobs. Move the part that differs to hydra.sweep.subdir.")
    if len({job.folder for job in jobs}) < len(jobs):
        raise Refusal("hydra.sweep.subdir gives several jobs one folder. Put ${hydra.job.num} into it.")
    if any(job.variables != jobs[0].variables for job in jobs):
        raise Refusal("hydra.job.env_set differs between jobs that share a process. Give each its own command.")

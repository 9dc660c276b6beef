"""Reads job folders. Everything in them is plain data, so loading never runs code."""

import csv
import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from fgdqn.core.errors import Refusal
from fgdqn.problems.content import EDITABLE, Content
from fgdqn.store.migration import FORMAT, content_from_checkpoints, upgraded_config

Columns = dict[str, np.ndarray]

TRIALS = ".diagnosis"  # in a job's folder: what a diagnosis that stopped early has trained


class ProblemSummary(BaseModel):
    """What a summary says about its problem."""

    solved_return: float | None = None
    state_names: list[str | int] | None = None
    action_names: list[str | int] | None = None
    content: Content | None = None


class Departure(BaseModel):
    """Where a policy leaves the logged behaviour: in a state, or in a region of vectors."""

    logged_action: int
    action: int
    rows: int
    samples: int  # the rows there that take the policy's action
    state: int | None = None
    center: dict[str, float] = {}


class LogFindings(BaseModel):
    rows: int
    episodes: int
    held_out_rows: int
    departures: list[Departure]
    unseen_states: list[int] = []
    dependence: Literal["deadline", "step", "history"] | None = None  # of outcomes, beyond the state and the action
    deadline: int | None = None  # the steps of the longest episodes, where the dependence is on a deadline
    allowed_for: bool = True  # by the estimate
    mostly_stops: bool = False  # most episodes have no termination
    totals: list[list[float]] | None = None  # undiscounted (value, low, high): of the policy, and of the behaviour


class Returns(BaseModel):
    """The exact mean returns of an episode."""

    time_limit: int | None
    greedy: float
    best: float  # of a policy that knows how many steps are left
    of_optimum: float | None  # of the optimal policy for the run's gamma
    shortfall: float  # what the greedy policy loses, as a share of what is at stake


class PlayedMean(BaseModel):
    """A mean over episodes, with its 95% interval unless they all agree."""

    episodes: int
    mean: float
    low: float | None
    high: float | None


class Comparison(BaseModel):
    greedy: PlayedMean
    random: PlayedMean
    rare: list[float]  # results that the run met, and that both intervals allow for


class Run(BaseModel):
    """One seed's entry in a summary."""

    seed: int
    status: Literal["finished", "diverged", "interrupted"]
    steps: int
    metrics: dict[str, float | None]
    notes: list[str] = []
    policy: list[int] | None = None
    optimal_policy: list[int | None] | None = None
    log: LogFindings | None = None
    returns: Returns | None = None
    evaluation: Comparison | None = None


class Summary(BaseModel):
    """The parts of summary.json that tables and figures use."""

    format: int
    config: dict[str, Any]
    runs: list[Run]
    version: str = ""
    overrides: list[str] = []
    command: str = ""
    biased: bool | None = None
    error: str | None = None
    problem: ProblemSummary = ProblemSummary()


@dataclass(frozen=True, eq=False)
class StoredJob:
    """One folder: its summary, and its logs by seed."""

    folder: Path
    summary: Summary
    metrics: dict[int, Columns]
    episodes: dict[int, Columns]


def read_summary(folder: Path) -> dict[str, Any]:
    """The whole of a folder's summary.json, checked."""
    return _read_summary(folder)[0]


def load_summary(folder: Path) -> Summary:
    whole, summary = _read_summary(folder)
    summary.problem.content = recorded_content(folder, whole)
    return summary


def recorded_content(folder: Path, stored: dict[str, Any]) -> Content | None:
    """From a job's summary, or its entry in sweep.json. None for a built-in problem."""
    match stored:
        case {"problem": {"content": dict(content)}}:
            try:
                return Content.model_validate(content)
            except ValidationError:  # a summary has been checked by now
                raise Refusal(f"The entry of {folder} in sweep.json is damaged. Restore that file.") from None
        case {"config": {"env": {"name": name}}} if name in EDITABLE:
            return content_from_checkpoints(folder)
    return None


def load_job(folder: Path, episode_bytes: float = math.inf) -> StoredJob:
    """Of an episodes.csv that is longer than `episode_bytes`, only every 2nd, 4th, ... episode is kept."""
    summary = load_summary(folder)
    metrics, episodes = folder / "metrics.csv", folder / "episodes.csv"
    started = any(run.steps for run in summary.runs)
    return StoredJob(
        folder,
        summary,
        _read_log(metrics, {"step"}) if started else {},
        _read_episodes(episodes, episode_bytes) if episodes.exists() else {},
    )


def find_jobs(root: Path) -> Iterator[Path]:
    """The training folders at or below `root`, damaged ones included, with 2/ before 10/."""
    for folder, subfolders, files in os.walk(root):
        # `solve` and `analyze` leave .hydra/ too, but beside a JSON file of their own.
        only_begun = ".hydra" in subfolders and not any(name.endswith(".json") for name in files)
        if "summary.json" in files or "metrics.csv" in files:
            yield Path(folder)
            subfolders[:] = set(subfolders) - {"seeds"}
        elif only_begun:
            yield Path(folder)
        subfolders[:] = sorted(set(subfolders) - {".hydra", TRIALS}, key=lambda name: name.zfill(20 * name.isdigit()))


def _read_summary(folder: Path) -> tuple[dict[str, Any], Summary]:
    try:
        content = json.loads((folder / "summary.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise Refusal(f"{folder} holds no summary.json. Name a folder that `fgdqn train` wrote.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise _damaged(folder / "summary.json", error) from None
    written_as = content.get("format") if isinstance(content, dict) else None
    if isinstance(written_as, int) and written_as > FORMAT:
        raise Refusal(f"{folder} is in format {written_as}, and this version reads format {FORMAT}. Upgrade fgdqn.")
    try:
        summary = Summary.model_validate(content)
        summary.config = content["config"] = upgraded_config(summary.config, summary.format)
        return content, summary
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise _damaged(folder / "summary.json", f"{place}: {first['msg']}") from None


def _read_episodes(path: Path, most_bytes: float) -> dict[int, Columns]:
    stride = 2 ** int(path.stat().st_size // most_bytes).bit_length()
    return _read_log(path, {"episode", "step", "return"}, stride)


def _read_log(path: Path, required: set[str], stride: int = 1) -> dict[int, Columns]:
    """A CSV file's columns for each seed. A blank cell becomes NaN."""
    try:
        with path.open(newline="", encoding="utf-8") as file:
            lines: Iterator[list[str]] = csv.reader(file)
            header = next(lines, [])
            if missing := (required | {"seed"}) - set(header):
                raise ValueError(f"no column {min(missing)}")
            if stride > 1:
                episode = header.index("episode")
                lines = (line for line in lines if (int(line[episode]) - 1) % stride == 0)
            cells = (float(cell or math.nan) for line in lines for _, cell in zip(header, line, strict=True))
            table = np.fromiter(cells, float).reshape(-1, len(header))
        if not np.isfinite(table[:, [header.index("seed"), header.index("step")]]).all():
            raise ValueError("a row without its seed or step")
    except (IndexError, OSError, ValueError, csv.Error) as error:
        raise _damaged(path, "a row of the wrong length" if "zip()" in str(error) else error) from None
    table = table[np.argsort(table[:, header.index("seed")], kind="stable")]
    seeds, starts = np.unique(table[:, header.index("seed")], return_index=True)
    return {
        int(seed): {name: column for name, column in zip(header, rows.T, strict=True) if name != "seed"}
        for seed, rows in zip(seeds, np.split(table, starts)[1:], strict=True)
    }


def _damaged(path: Path, cause: object) -> Refusal:
    cause = cause.strerror if isinstance(cause, OSError) else cause
    return Refusal(f"{path.parent} is damaged: cannot read {path.name} ({cause}). Restore it, or train again.")

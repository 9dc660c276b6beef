"""A user's log of transitions. Reading one never runs code from it."""

from pathlib import Path

from fgdqn.core.errors import Refusal
from fgdqn.core.schema import EnvConfig
from fgdqn.problems.files import reading
from fgdqn.problems.log import TransitionLog
from fgdqn.problems.logs.episodes import as_log
from fgdqn.problems.logs.from_csv import read_csv
from fgdqn.problems.logs.from_minari import read_minari
from fgdqn.problems.logs.from_parquet import read_parquet

READERS = {".csv": read_csv, ".tsv": read_csv, ".txt": read_csv, ".parquet": read_parquet, ".pq": read_parquet}


def read_log(path: Path, env: EnvConfig) -> TransitionLog:
    with reading(path, path.exists):
        if reader := READERS.get(path.suffix.lower()):
            return as_log(reader(path, env.columns), env.terminal)
        if not path.is_dir():
            raise Refusal("a log is a .csv or .parquet file, or the folder of a Minari data set.")
        if env.columns:
            raise Refusal("a Minari data set has no columns to map. Leave out env.columns.")
        return as_log(read_minari(path), env.terminal)

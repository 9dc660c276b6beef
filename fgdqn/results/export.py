"""Writes a table as CSV, with users' text kept as text."""

import csv
import math
from pathlib import Path

from fgdqn.results.labels import printable
from fgdqn.results.statistics import Estimate
from fgdqn.results.tables import Cell, Table


def write_csv(table: Table, path: Path) -> None:
    """Numbers at full precision. An estimate takes three columns: NAME, NAME_low and NAME_high."""
    estimates = {name for row in table.rows for name, cell in row.items() if isinstance(cell, Estimate)}
    columns = table.columns
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        ends = {name: ("", "_low", "_high") if name in estimates else ("",) for name in columns}
        writer.writerow(_csv_field(name + end) for name in columns for end in ends[name])
        for row in table.rows:
            fields = (_three(row.get(name)) if name in estimates else (row.get(name),) for name in columns)
            writer.writerow(_csv_field(field) for group in fields for field in group)


def _three(cell: Cell) -> tuple[Cell, Cell, Cell]:
    return (cell.value, cell.low, cell.high) if isinstance(cell, Estimate) else (cell, None, None)


def _csv_field(cell: Cell) -> Cell:
    if isinstance(cell, str):
        # A spreadsheet runs a cell that starts like a formula. An apostrophe marks it as text.
        text = printable(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return None if isinstance(cell, float) and math.isnan(cell) else cell

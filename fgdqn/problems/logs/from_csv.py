"""A log's CSV file. It is read in blocks, so that only the arrays take memory."""

from collections import defaultdict
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.core.schema import LogColumns
from fgdqn.problems.files import extras
from fgdqn.problems.files.numbers import LARGEST, as_number
from fgdqn.problems.files.sheet import Decimals, Sheet
from fgdqn.problems.logs.columns import EXPECTED, Columns
from fgdqn.problems.logs.table import Labels, Table

BLOCK = 500  # rows. Few enough that they die young, before the garbage collector walks them
MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a")  # in place of a number


def read_csv(path: Path, mapped: LogColumns) -> Table:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return _LogSheet(file, mapped).table()


class _LogSheet(Sheet):
    EXPECTED = EXPECTED

    def __init__(self, file: TextIO, mapped: LogColumns) -> None:
        self._mapped = mapped
        super().__init__(file)
        self._columns, self._decimals = Columns(self._header, mapped), Decimals(may_forbid=False)
        self._columns.check()

    def table(self) -> Table:
        numeric, unread = self._columns.numeric, self._columns.unread
        labelled = [index for found in self._columns.roles.values() for index in found if index not in numeric]
        codes: dict[int, dict[str, int]] = {index: defaultdict(count().__next__) for index in labelled}
        samples: dict[int, set[str]] = {index: set() for index in unread}
        parts: dict[int, list[np.ndarray]] = defaultdict(list)
        places, records = [], self.records()
        while block := list(islice(records, BLOCK)):
            lines, rows = zip(*block, strict=True)
            cells = list(zip(*rows, strict=False))
            places.append(np.array(lines))
            for index in numeric:
                parts[index].append(self._numbers(self._header[index], lines, cells[index]))
            for index, known in codes.items():
                parts[index].append(np.fromiter(map(known.__getitem__, cells[index]), np.int32))
            for index, values in samples.items():
                values.update(cells[index] if len(values) < extras.MOST_VALUES else ())
        if not places:
            raise Refusal("it has no rows below its header.")
        self._decimals.require_clear(self._delimiter)
        self._columns.check_unread(samples.__getitem__)
        whole: dict[int, Any] = {index: np.concatenate(parts.pop(index)) for index in list(parts)}
        whole |= {index: Labels(whole[index], list(known)) for index, known in codes.items()}
        return self._columns.table(whole, np.concatenate(places), "line")

    def _numbers(self, name: str, lines: tuple[int, ...], texts: tuple[str, ...]) -> np.ndarray:
        if self._delimiter != ";":  # where a point is usual, and plain numbers need no second look
            with suppress(ValueError):
                if (np.abs(numbers := np.array(texts, float)) <= LARGEST).all():
                    return numbers
        read = self._decimals.read
        cells = zip(lines, texts, strict=True)
        return np.array([np.nan if text.lower() in MISSING else read(line, name, text) for line, text in cells])

    def _lacking(self, header: list[str]) -> list[str]:
        return Columns(header, self._mapped).lacking

    def _is_data(self, cells: list[str]) -> bool:
        roles = self._columns.roles
        payoff, action = roles[self._columns.payoff][0], roles["action"][0]
        return len(cells) >= self._width and bool(cells[action]) and as_number(cells[payoff]) is not None

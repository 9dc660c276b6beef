"""The rows of a CSV file, as spreadsheets and people write them."""

import csv
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import islice
from typing import TextIO

from fgdqn.core.errors import Refusal
from fgdqn.problems.files import extras
from fgdqn.problems.files.doubts import doubt
from fgdqn.problems.files.numbers import FLAGS, FORBIDDING, as_number, as_reward, not_a_number, number, quoted

COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")
REQUIRED = COLUMNS[:-1]
HEADER_LINES = 100  # titles and notes may stand above the header
GROUPED = re.compile(  # 1,234.5 or 1 234,5 or 1.234
    r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}(?P<separator>[.,'\s])\d{3}((?P=separator)\d{3})*((?!(?P=separator))[.,]\d+)?"
)

Row = tuple[int, str, str, str, float, float, bool]  # the line's number, then COLUMNS. A cost has become a reward


class Rows:
    """Iterates over a file's outcomes. What it skips on the way is kept, to be checked afterwards."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._titles, self._delimiter, self._header = _header(file)
        self._columns, self.payoff = _columns(self._header)
        self._required = [self._columns.index(name) for name in REQUIRED]
        self._width = max(index for index, cell in enumerate(self._header) if cell) + 1
        self._extra: dict[int, dict[str, None]] = {  # the first distinct values of each further column, in order
            index: {}
            for index in range(self._width)
            if self._columns[index] not in COLUMNS and not extras.is_note(self._header[index])
        }
        self._commented: dict[int, list[str]] = {}  # by line, the comments that read as outcomes
        self._count = 0
        self.stated_gamma: float | None = None

    def __iter__(self) -> Iterator[Row]:
        x, u, y, p, r = self._required
        done = self._columns.index("terminated") if "terminated" in self._columns else None
        decimals = _Decimals()
        for line, cells in self._records():
            if not (cells[x] and cells[u] and cells[y]):
                empty = next(self._columns[index] for index in (x, u, y) if not cells[index])
                raise Refusal(f"line {line}: {empty} is empty. Fill it in, or remove the line.")
            probability, reward = (
                decimals.read(line, "probability", cells[p]),
                decimals.read(line, self.payoff, cells[r]),
            )
            reward = as_reward(self.payoff, reward)
            if probability < 0:
                raise Refusal(f"line {line}: probability is {cells[p]}, but cannot be negative.")
            for index, values in self._extra.items():
                if len(values) < extras.MOST_VALUES:
                    values[cells[index]] = None
            self._count += 1
            yield line, cells[x], cells[u], cells[y], probability, reward, done is not None and _flag(line, cells[done])
        decimals.require_clear(self.payoff, usual="" if self._delimiter == ";" else ".")

    def check_comments(self, states: Collection[str]) -> None:
        """A state's name may begin with #, and a row may be commented out. Neither must pass for the other."""
        x, _, y, _, _ = self._required
        named = {*states, *(cells[y] for cells in self._commented.values())}
        for line, cells in self._commented.items():
            if x == 0 and cells[x] in named:
                doubt(f"line {line} reads as a comment, but {quoted(cells[x])} is a state. Rename that state.")
        for state in states:
            if state.startswith("#") and state[1:] in states:
                doubt(f"{quoted(state)} reads as a state. To comment its rows out, put a space after the #.")
        if self._commented:
            warnings.warn(
                f"The MDP file has comments that read as outcomes, the first on line {min(self._commented)}. "
                "They are skipped.",
                stacklevel=2,
            )

    def check_extra_columns(self) -> None:
        ignored = []
        has_terminated = "terminated" in self._columns
        for index, values in self._extra.items():
            name = self._header[index] or f"column {index + 1}"
            if not any(values) or (self._are_row_numbers(list(values)) and index == 0 and not extras.meaning_of(name)):
                continue
            if extras.is_discount(name):
                self.stated_gamma = extras.stated_discount(name, list(filter(None, values)))
            elif meaning := extras.column_meaning(name, values, has_terminated):
                renamable = meaning == extras.ENDING and not has_terminated
                doubt(extras.unread("column", name, meaning, "terminated" if renamable else None))
            else:
                ignored.append(name)
        extras.warn_ignored(ignored)

    def _are_row_numbers(self, values: list[str]) -> bool:
        count = min(self._count, extras.MOST_VALUES)
        return any(values == [str(first + row) for row in range(count)] for first in (0, 1))

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The line and cells of each row that is data."""
        for line, text in enumerate(self._titles, 1):
            if not text.startswith("#") and self._is_outcome(_cells(text, self._delimiter)):
                doubt(f"line {line} holds an outcome, but stands above the header. Move the header to the top.")
        line = header_line = len(self._titles) + 1
        reader = csv.reader(self._file, delimiter=self._delimiter, skipinitialspace=True)
        try:
            for raw in reader:
                first_line, line = line + 1, header_line + reader.line_num
                if line > first_line:
                    self._require_closed_quotes(first_line, raw)
                cells = [cell.strip() for cell in raw]
                if not any(cells) or cells == self._header:
                    continue
                if _is_comment(cells):
                    if self._is_outcome(cells):
                        self._commented[line] = cells
                    continue
                if any(cells[self._width :]):
                    raise Refusal(
                        f"line {line} has more cells than the header. Quote any cell that holds {self._delimiter!r}."
                    )
                yield line, cells + [""] * (self._width - len(cells))
        except csv.Error as error:
            raise Refusal(
                f"line {header_line + reader.line_num}: {error}. Look above it for a quote left open."
            ) from error

    def _require_closed_quotes(self, line: int, cells: list[str]) -> None:
        """A cell may span lines, but one whose quote is left open takes in the rows below it."""
        inner_lines = (text for cell in cells for text in cell.splitlines()[1:])
        if any(self._is_outcome(text.split(self._delimiter)) for text in inner_lines):
            doubt(f"line {line} opens a quote that takes in the rows below it. Close the quote.")

    def _is_outcome(self, cells: list[str]) -> bool:
        if len(cells) <= max(self._required):
            return False
        *names, probability, _ = (cells[index] for index in self._required)
        return all(names) and as_number(probability.strip('"').replace(",", ".")) is not None


def _cells(text: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([text[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and (cells[0][1:2] == " " or not any(cells[1:]))


def _column(cell: str) -> str:
    """Next State, nextState and next_state are one name."""
    return re.sub(r"[\W_]", "", cell).lower().replace("nextstate", "next_state")


def _columns(header: list[str]) -> tuple[list[str], str]:
    """The columns, and whether the one in the place of reward holds a reward or a cost."""
    columns = [_column(cell) for cell in header]
    payoff = "cost" if "cost" in columns and "reward" not in columns else "reward"
    return ["reward" if column == payoff else column for column in columns], payoff


def _header(file: TextIO) -> tuple[list[str], str, list[str]]:
    """The lines above the header, and its delimiter and cells. The file is left at the line below it."""
    nearest: tuple[int, list[str]] = (0, [])
    titles: list[str] = []
    for line, text in enumerate(islice(file, HEADER_LINES), 1):
        for delimiter in ",;\t|":
            cells = _cells(text, delimiter)
            columns, payoff = _columns(cells)
            found = [name for name in REQUIRED if name in columns]
            if len(found) == len(REQUIRED):
                _require_distinct(line, columns, payoff)
                return titles, delimiter, cells
            nearest = max(nearest, (line, found), key=lambda candidate: len(candidate[1]))
        titles.append(text)
    line, found = nearest
    missing = ", ".join(name for name in REQUIRED if name not in found)
    cause = f"the header on line {line} lacks {missing}" if found else "it has no header"
    raise Refusal(f"{cause}. The columns are {', '.join(REQUIRED)} or cost and, optionally, terminated.")


def _require_distinct(line: int, columns: list[str], payoff: str) -> None:
    for name in COLUMNS:
        if columns.count(name) > 1:
            raise Refusal(f"line {line}: there are two columns named {name.replace('reward', payoff)}. Remove one.")


def _flag(line: int, text: str) -> bool:
    flag = FLAGS.get(text.lower())
    if flag is None and not re.fullmatch(r"([01]([.,]0+)?)?", text):
        raise Refusal(f"line {line}: terminated is {quoted(text)}. Write true or false, or 1 or 0.")
    return text.startswith("1") if flag is None else flag


class _Decimals:
    """Reads decimal points and decimal commas. A reward such as 1,234 needs other numbers to show which it has."""

    def __init__(self) -> None:
        self.certain: set[str] = set()
        self.doubtful: dict[str, tuple[int, str]] = {}

    def read(self, line: int, column: str, text: str) -> float:
        plain = text
        if column != "probability" and (grouped := GROUPED.fullmatch(text)):
            separator = grouped["separator"]
            if separator in ".," and text.count(".") + text.count(",") == 1:
                self.doubtful.setdefault(separator, (line, text))
                return number(text.replace(",", "."))
            plain = text.replace(separator, "")
        forbidding = FORBIDDING.get(column)
        try:
            value = number(plain.replace(",", "."), forbidding)
        except ValueError:
            raise not_a_number(f"line {line}: {column}", text, forbidding) from None
        if value != forbidding and ("," in plain or "." in plain):
            self.certain.add("," if "," in plain else ".")
        return value

    def require_clear(self, payoff: str, usual: str) -> None:
        for mark, (line, text) in self.doubtful.items():
            if (self.certain or {usual}) != {mark}:
                raise Refusal(
                    f"line {line}: the {payoff} {text} can be read in two ways. "
                    f"Write {text.replace(mark, '')} for the large number, or {text}0 for the small one."
                )

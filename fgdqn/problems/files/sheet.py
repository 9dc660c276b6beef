"""The header and the cells of a CSV file, as spreadsheets and people write them."""

import csv
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import ClassVar, TextIO

from fgdqn.core.errors import Refusal
from fgdqn.problems.files.doubts import doubt
from fgdqn.problems.files.numbers import FLAGS, FORBIDDING, not_a_number, number, quoted

HEADER_LINES = 100  # titles and notes may stand above the header
GROUPED = re.compile(  # 1,234.5 or 1 234,5 or 1.234
    r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}(?P<separator>[.,'\s])\d{3}((?P=separator)\d{3})*((?!(?P=separator))[.,]\d+)?"
)


class Sheet(ABC):
    """A subclass says which columns it needs, and what its rows look like."""

    EXPECTED: ClassVar[str]  # the mend where no header is found

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._titles, self._delimiter, self._header = self._find_header()
        self._width = max(index for index, cell in enumerate(self._header) if cell) + 1
        self._commented: dict[int, list[str]] = {}  # by line, the comments that read as data

    @abstractmethod
    def _lacking(self, header: list[str]) -> list[str]:
        """The required columns that are not among these cells."""

    @abstractmethod
    def _is_data(self, cells: list[str]) -> bool: ...

    def _find_header(self) -> tuple[list[str], str, list[str]]:
        """The lines above the header, and its delimiter and cells. The file is left at the line below it."""
        fewest, cause = self._lacking([]), "it has no header"
        titles: list[str] = []
        for line, text in enumerate(islice(self._file, HEADER_LINES), 1):
            for delimiter in ",;\t|":
                cells = _cells(text, delimiter)
                if not (lacking := self._lacking(cells)):
                    return titles, delimiter, cells
                if len(lacking) < len(fewest):
                    fewest, cause = lacking, f"the header on line {line} lacks {', '.join(lacking)}"
            titles.append(text)
        raise Refusal(f"{cause}. {self.EXPECTED}")

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """The line and cells of each row that is data."""
        for line, text in enumerate(self._titles, 1):
            if not text.startswith("#") and self._is_data(_cells(text, self._delimiter)):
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
                    if self._is_data(cells):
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
        if any(self._is_data(text.split(self._delimiter)) for text in inner_lines):
            doubt(f"line {line} opens a quote that takes in the rows below it. Close the quote.")


def _cells(text: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([text[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and (cells[0][1:2] == " " or not any(cells[1:]))


def read_flag(place: str, text: str) -> bool:
    flag = FLAGS.get(text.lower())
    if flag is None and not re.fullmatch(r"([01]([.,]0+)?)?", text):
        raise Refusal(f"{place} is {quoted(text)}. Write true or false, or 1 or 0.")
    return text.startswith("1") if flag is None else flag


class Decimals:
    """Reads decimal points and decimal commas. A reward such as 1,234 needs other numbers to show which it has."""

    def __init__(self, may_forbid: bool = True) -> None:
        self._forbidding = FORBIDDING if may_forbid else {}
        self.certain: set[str] = set()
        self.doubtful: dict[str, tuple[int, str, str]] = {}

    def read(self, line: int, column: str, text: str) -> float:
        plain = text
        if column != "probability" and (grouped := GROUPED.fullmatch(text)):
            separator = grouped["separator"]
            if separator in ".," and text.count(".") + text.count(",") == 1:
                self.doubtful.setdefault(separator, (line, column, text))
                return number(text.replace(",", "."))
            plain = text.replace(separator, "")
        forbidding = self._forbidding.get(column)
        try:
            value = number(plain.replace(",", "."), forbidding)
        except ValueError:
            raise not_a_number(f"line {line}: {column}", text, forbidding) from None
        if value != forbidding and ("," in plain or "." in plain):
            self.certain.add("," if "," in plain else ".")
        return value

    def require_clear(self, delimiter: str) -> None:
        usual = "" if delimiter == ";" else "."
        for mark, (line, column, text) in self.doubtful.items():
            if (self.certain or {usual}) != {mark}:
                raise Refusal(
                    f"line {line}: the {column} {text} can be read in two ways. "
                    f"Write {text.replace(mark, '')} for the large number, or {text}0 for the small one."
                )

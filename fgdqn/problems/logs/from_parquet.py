"""A log's Parquet file, or a folder of them."""

from pathlib import Path
from typing import Any

import numpy as np

from fgdqn.core.errors import Refusal
from fgdqn.core.schema import LogColumns
from fgdqn.problems.files import extras
from fgdqn.problems.files.numbers import LARGEST, as_number, not_a_number
from fgdqn.problems.logs.columns import EXPECTED, Columns
from fgdqn.problems.logs.table import Labels, Table


def read_parquet(path: Path, mapped: LogColumns) -> Table:
    import pyarrow
    from pyarrow import parquet

    try:
        return _table(_spread(parquet.read_table(path)), mapped)
    except pyarrow.ArrowException as error:
        raise Refusal(f"it cannot be read as a Parquet table: {str(error).rstrip('.')}.") from error


def _spread(stored: Any) -> list[tuple[str, Any]]:
    """A column of lists, such as a vector, becomes one for each entry. The index of pandas is left out."""
    from pyarrow import compute

    columns = []
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if hasattr(column.type, "value_field"):
            size = compute.min(compute.list_value_length(column)).as_py() or 0
            if size != (compute.max(compute.list_value_length(column)).as_py() or 0):
                columns.append((f"lists of unequal length in {name}", column))
                continue
            columns += [(f"{name}_{entry}", compute.list_element(column, entry)) for entry in range(size)]
        elif not name.startswith("__index_level_"):
            columns.append((name, column))
    return columns


def _table(named: list[tuple[str, Any]], mapped: LogColumns) -> Table:
    columns = Columns([name for name, _ in named], mapped)
    if columns.lacking:
        raise Refusal(f"it lacks {', '.join(columns.lacking)}, and has {', '.join(columns.header)}. {EXPECTED}")
    if not (rows := len(named[0][1])):
        raise Refusal("it has no rows.")
    columns.check()
    columns.check_unread(lambda index: _some_values(named[index][1]))
    used = (index for found in columns.roles.values() for index in found)
    cells = {index: _numbers(*named[index]) if index in columns.numeric else _labels(named[index][1]) for index in used}
    return columns.table(cells, np.arange(1, rows + 1), "row")


def _some_values(column: Any) -> list[str]:
    return [] if column.type.num_fields else list(map(str, column.unique()[: extras.MOST_VALUES].to_pylist()))


def _labels(column: Any) -> Labels:
    from pyarrow import compute, types

    if types.is_floating(column.type):  # whole numbers with a gap, as pandas saves them
        column = compute.if_else(compute.is_nan(column), None, column)
    encoded = column.cast("large_string").fill_null("").combine_chunks().dictionary_encode()
    return Labels(encoded.indices.to_numpy(), [text.strip() for text in encoded.dictionary.to_pylist()])


def _numbers(name: str, column: Any) -> np.ndarray:
    from pyarrow import types

    if types.is_string(column.type) or types.is_large_string(column.type) or types.is_dictionary(column.type):
        codes, texts = _labels(column)
        read = [as_number(text) if text else np.nan for text in texts]
        numbers = np.array([np.inf if number is None else number for number in read])[codes]
    else:
        countable = column.cast("int64") if types.is_timestamp(column.type) else column
        numbers = countable.cast("float64", safe=False).to_numpy()
    for row in np.flatnonzero(np.abs(numbers) > LARGEST).tolist():
        raise not_a_number(f"row {row + 1}: {name}", column[row].as_py())
    return numbers

"""Columns that a file stores with a type. Each means what it would in a text table."""

import numpy as np
import pyarrow as pa

from adaptlab.files.axes import unit_of
from adaptlab.files.columns import Column, array_column
from adaptlab.files.source import SECONDS, Hints
from adaptlab.files.tables.body import parse, true_kind
from adaptlab.files.tables.cells import decimal_mark
from adaptlab.files.tables.layout import HEAD_ROWS, SAMPLE_ROWS, Kind, column_kind
from adaptlab.files.tables.rows import TEXT


def typed_column(number: int, name: str, cells: pa.Array, hints: Hints) -> Column:
    column, types = Column(number, (name,) if name else ()), pa.types
    if types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if types.is_duration(stored := cells.type):
        unit = SECONDS.get(hints.time or "") or unit_of(column) or 1.0
        seconds = cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return array_column(number, (*column.labels, "time (s)"), seconds / unit)
    if types.is_nested(stored) or "binary" in str(stored):
        return Column(number, column.labels, fault=f"column {column} holds {stored}, not numbers")
    head = cells[:HEAD_ROWS].cast(TEXT).fill_null("")
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    is_numeric = any(test(stored) for test in tests)
    kind = Kind.NUMBER if is_numeric else column_kind(head[-SAMPLE_ROWS:].to_pylist())
    if is_numeric and true_kind(kind, column.labels, head, leads=False) is kind:
        return array_column(number, column.labels, np.asarray(cells.cast(pa.float64(), safe=False)))
    cells = cells.cast(TEXT).fill_null("")
    kind = true_kind(kind, column.labels, cells, leads=False)
    mark = hints.mark or decimal_mark(cells) if kind is Kind.NUMBER else None
    return parse(column, kind, cells, np.arange(1, len(cells) + 1), hints, mark)

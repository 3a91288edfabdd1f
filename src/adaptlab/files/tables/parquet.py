"""Tables in Parquet files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from adaptlab.files.columns import Column, Table, array_column, check_size
from adaptlab.files.source import Hints
from adaptlab.files.tables.body import time_column
from adaptlab.files.tables.dates import is_time
from adaptlab.files.tables.rows import TEXT


def read_parquet(path: Path, hints: Hints) -> Table:
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        table = file.read(use_threads=False)
    if not table.num_rows:
        raise ValueError("it holds no signal: there are no rows")
    named = enumerate(zip(table.column_names, table.columns, strict=True), 1)
    return Table([_column(k, name, cells.combine_chunks(), hints) for k, (name, cells) in named])


def _column(number: int, name: str, cells: pa.Array, hints: Hints) -> Column:
    kind, types = cells.type, pa.types
    labels = ("index" if name.startswith("__index_level") else name,)  # As pandas stores its own.
    if types.is_duration(kind):
        seconds = cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return array_column(number, (*labels, "time (s)"), seconds)
    if any(
        test(kind)
        for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    ):
        return array_column(number, labels, np.asarray(cells.cast(pa.float64(), safe=False)))
    column = Column(number, labels)
    if types.is_temporal(kind) or types.is_string(kind) or types.is_large_string(kind):
        text = cells.cast(TEXT).fill_null("")
        if types.is_temporal(kind) or is_time(text[0].as_py()):
            return time_column(column, text, np.arange(1, len(text) + 1), hints)
    return Column(number, labels, fault=f"column {column} holds {kind}, not numbers")

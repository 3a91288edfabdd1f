"""Tables in Parquet files."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from adaptlab.files.columns import Table, check_size
from adaptlab.files.source import Hints
from adaptlab.files.tables.typed import typed_column

_PERIODS = {"A": "Y", "Q": "3M", "W": "7D", "H": "h", "T": "m", "min": "m", "S": "s", "L": "ms"}
"""The units of pandas that NumPy spells in another way."""


def read_parquet(path: Path, hints: Hints) -> Table:
    hints.refuse("header")
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        table = file.read(use_threads=False)
    if not table.num_rows:
        raise ValueError("it holds no signal: there are no rows")
    named = [
        (field.name, _plain(field, table[k].combine_chunks()))
        for k, field in enumerate(table.schema)
    ]
    # pandas stores its index last or, if it is a range, only describes it. In a text file it leads.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    for each in index:
        if isinstance(each, dict) and (each["name"] or each["step"] < 0):
            rows = range(each["start"], each["stop"], each["step"])
            if len(rows) == table.num_rows:  # Other programs cut a table and keep the description.
                index = [name := str(each["name"] or "index")]
                named.append((name, pa.array(np.arange(rows.start, rows.stop, rows.step))))
    return Table(
        [
            typed_column(k, "index" if name.startswith("__index_level") else name, cells, hints)
            for k, (name, cells) in sorted(enumerate(named, 1), key=lambda c: c[1][0] not in index)
        ]
    )


def _plain(field: pa.Field, cells: pa.Array) -> pa.Array:
    """The periods of pandas are counts from 1970. Arrow knows the type only if pandas is loaded."""
    stated = (field.metadata or {}).get(b"ARROW:extension:metadata") or b"{}"
    if isinstance(cells, pa.ExtensionArray):
        stated, cells = json.dumps({"freq": getattr(cells.type, "freq", None)}), cells.storage
    if not (pa.types.is_int64(cells.type) and (period := json.loads(stated).get("freq"))):
        return cells
    period = period.partition("-")[0].lstrip("0123456789")
    if period == "B":
        return pa.array(np.busday_offset(np.zeros(1, "M8[D]"), np.asarray(cells)))
    starts = np.asarray(cells).astype(f"M8[{_PERIODS.get(period, period)}]")
    early = np.timedelta64(10 * (period == "W"), "D")  # Week 1 began on 29 December 1969.
    return pa.array((starts - early).astype(np.result_type(starts, "M8[s]")))

"""LabVIEW measurement files, which may repeat their header before each segment."""

from dataclasses import replace

import numpy as np

from adaptlab.files.columns import Table
from adaptlab.files.source import Hints
from adaptlab.files.tables.body import layout_of, read_rows
from adaptlab.files.tables.cells import matching
from adaptlab.files.tables.rows import Rows


def read_labview(rows: Rows, hints: Hints) -> Table:
    keys = rows.column(0)
    if len(rows[matching(keys, "Delta_X")].column(1).unique()) > 1:
        raise ValueError("its segments differ in Delta_X, so they are not one signal")
    # A header runs from its first named field to the column names. Data have no text at the left.
    named = np.flatnonzero(matching(keys, r"[a-z*].*"))
    ends = np.flatnonzero(matching(keys, "X_Value"))
    keep = np.ones(len(rows), bool)
    for begin, end in zip(named[np.searchsorted(named, ends[:-1], "right")], ends[1:], strict=True):
        keep[begin : end + 1] = False
    table = read_rows(rows[keep], layout_of(rows[keep], hints), hints, note_empty_rows=False)
    starts = keys.take(np.minimum(ends + 1, len(rows) - 1))
    if len(starts.unique()) == len(starts):
        return table
    # Each segment's times start again, so only Delta_X says how the rows are spaced.
    return replace(table, columns=[column for column in table.columns if column.name != "X_Value"])

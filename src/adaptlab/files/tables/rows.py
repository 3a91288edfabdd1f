"""A table's rows as cells of text, however many each has."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptlab.checks import Array
from adaptlab.files.tables.cells import Cells

TEXT = pa.large_string()


@dataclass(frozen=True)
class Rows:
    cells: Cells
    """All cells in reading order, and then an empty one."""
    starts: Array
    widths: Array
    lines: Array
    """Each row's number in the file."""

    @classmethod
    def of(cls, *parts: Any) -> "Rows":
        """From lists of cells, in Python or in Arrow. Empty rows are left out."""
        lists = [
            pa.array(part, pa.list_(TEXT)) if isinstance(part, list) else part for part in parts
        ]
        widths = np.concatenate([np.diff(part.offsets) for part in lists])
        cells = pa.concat_arrays([*(part.flatten() for part in lists), pa.array([""], TEXT)])
        cells = pc.ascii_trim_whitespace(cells)
        edges = np.r_[0, np.cumsum(widths)]
        letters = np.frombuffer(cells.buffers()[1], np.int64, len(cells))[edges]
        rows = cls(cells, edges[:-1], widths, np.arange(1, len(widths) + 1))
        return rows[np.diff(letters) > 0]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Array) -> "Rows":
        kept = {name: getattr(self, name)[rows] for name in ("starts", "widths", "lines")}
        return replace(self, **kept)

    def column(self, index: int) -> Cells:
        """Its cells, with an empty one for each row that ends before it."""
        return self.cells.take(
            np.where(index < self.widths, self.starts + index, len(self.cells) - 1)
        )

    def lists(self) -> list[list[str]]:
        spans = zip(self.starts.tolist(), self.widths.tolist(), strict=True)
        return [self.cells.slice(*span).to_pylist() for span in spans]

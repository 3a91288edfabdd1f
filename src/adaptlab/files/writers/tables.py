"""Text tables and workbooks: names, and then a row for each sample."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.alignment import SAME_RATE
from adaptlab.files.writers.target import Target, Write

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".dat": "\t"}
SHEET_ROWS = 1_048_575

Rows = Iterable[Sequence[object]]


def spreadsheet_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    name = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name


@contextmanager
def write_delimited(target: Target, scratch: Path) -> Iterator[Write]:
    with scratch.open("w", encoding="utf-8", newline="") as stream:
        separator = SEPARATORS[target.suffix]
        plain = csv.writer(stream, delimiter=separator, lineterminator="\n")
        quoted = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)

        names, rows = _table(target)
        # Another locale's spreadsheet would split an unquoted name at its own separator.
        (quoted if any(set(name) & set(",;") for name in names) else plain).writerow(names)
        yield lambda block: plain.writerows(rows(block))


def check_workbook(target: Target) -> None:
    if (target.length or 0) > SHEET_ROWS:
        raise ValueError(f"a sheet holds only {SHEET_ROWS:,} rows; write a .csv file")


@contextmanager
def write_workbook(target: Target, scratch: Path) -> Iterator[Write]:
    import openpyxl

    blocks: list[Array] = []
    yield blocks.append
    names, rows = _table(target)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("signal")
    try:
        sheet.append(names)
        for block in blocks:
            for row in rows(block):
                sheet.append(["NaN" if cell != cell else cell for cell in row])
        sheet.close()
    except BaseException:
        with suppress(Exception):  # Left open, it would fail again later, with a traceback.
            sheet.close()
        raise
    # In memory first, because the library leaves its archive open after a failed write.
    book.save(content := io.BytesIO())
    scratch.write_bytes(content.getbuffer())


def _table(target: Target) -> tuple[list[str], Callable[[Array], Rows]]:
    """The names, and what makes the rows of each next block."""
    name, times = _time_column(target)
    done = 0

    def rows(block: Array) -> Rows:
        nonlocal done
        done += len(block)
        first = [times(done - len(block), done).tolist()] if name else []
        return zip(*first, *block.view(float).T.tolist(), strict=True)

    return [spreadsheet_text(each) for each in [name] * bool(name) + target.real_names], rows


def _time_column(target: Target) -> tuple[str, Callable[[int, int], Array]]:
    """The input's own times if they are the output's too, and otherwise seconds at its rate."""
    time, rate = target.time, target.rate
    if (
        time
        and target.length in (None, len(time))
        and math.isclose(rate or time.rate or 0, time.rate or 0, rel_tol=SAME_RATE)
    ):
        return time.name, lambda start, stop: time.written[start:stop]
    origin = time.values[0] if time and time.in_seconds else 0
    return (
        "time (s)" if rate else "",
        lambda start, stop: origin + np.arange(start, stop) / (rate or 1),
    )

"""Tables in Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.datetime import to_excel

from adaptlab.files.columns import Table, check_archive
from adaptlab.files.source import Hints
from adaptlab.files.tables.body import layout_of, read_rows
from adaptlab.files.tables.cells import is_number
from adaptlab.files.tables.layout import HEAD_ROWS
from adaptlab.files.tables.rows import Rows


def read_workbook(path: Path, sheet: str | None, hints: Hints) -> Table:
    check_archive(path)
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # Of styles it drops.
        book = openpyxl.load_workbook(stream, read_only=True)
        sheet = _chosen(book, sheet, path.name)
        cells = list(_rows(book[sheet]))
        if any(cell.startswith("=") for row in cells for cell in row):
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as saved:
                pairs = zip(_rows(saved[sheet], unsaved="="), cells, strict=True)
                cells = [list(map(_result, *pair)) for pair in pairs]
    width = max(map(len, cells), default=0)
    rows = Rows.of([row + [""] * (width - len(row)) for row in cells])
    for line, row in enumerate(cells, 1):
        if set(row) - {""} == {"="}:
            lost = f"row {line} holds formulas with no saved values"
            raise ValueError(f"{lost}; open it in a spreadsheet and save it")
    return read_rows(rows, layout_of(rows, hints), hints)


def _chosen(book: Any, sheet: str | None, file: str) -> str:
    pages = {page.title: page for page in book.worksheets}
    if sheet is None:
        filled = [name for name, page in pages.items() if _has_numbers(page)] or list(pages)[:1]
        if len(filled) > 1:
            example = f"{file}:{filled[0]}!1"
            raise ValueError(f"choose one of the sheets {', '.join(filled)}, as in {example}")
        return str(filled[0])
    if sheet not in pages:
        raise ValueError(f"there is no sheet {sheet!r}; the sheets are {', '.join(pages)}")
    return sheet


def _has_numbers(page: Any) -> bool:
    """More rows of them than a page of notes would have."""
    rows = islice(_rows(page), HEAD_ROWS)
    numeric = (row for row in rows if any(is_number(c) or c.startswith("=") for c in row))
    return len(list(islice(numeric, 4))) == 4


def _rows(page: Any, unsaved: str = "") -> Iterator[list[str]]:
    """A formula whose result is empty text has a type. One that was never worked out has none."""
    page.reset_dimensions()  # Some writers state too few rows.
    for row in page.iter_rows():
        yield [
            unsaved
            if cell.value is None and cell.data_type == "n"
            else _text(cell, page.parent.epoch)
            for cell in row
        ]


def _result(saved: str, written: str) -> str:
    return saved if written.startswith("=") else written


def _text(cell: Any, epoch: datetime) -> str:
    value = cell.value
    if cell.data_type == "f":
        return "="
    if isinstance(value, datetime) and not re.search("[dy]", cell.number_format, re.IGNORECASE):
        value = timedelta(days=to_excel(value, epoch)) if value.year <= epoch.year + 1 else value
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 6), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, float) and re.fullmatch(r".*\.\d{3}", text := repr(value)):
        return f"{text}0"  # A true number must not look as if its point set off thousands.
    return "" if value is None else str(value)

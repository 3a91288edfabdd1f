"""Rows of text become columns of numbers, and every row is accounted for."""

import re
from dataclasses import replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.axes import names_time
from adaptlab.files.columns import Column, Table, check_size
from adaptlab.files.source import Hints, advice
from adaptlab.files.tables import cells as text
from adaptlab.files.tables.dates import read_times
from adaptlab.files.tables.layout import HEAD_ROWS, Kind, Layout, Row, find_layout, kind_of
from adaptlab.files.tables.rows import Rows
from adaptlab.files.tables.settings import stated_rate

MAX_FOOTER_ROWS = 20
"""Room for totals, sources and footnotes."""
SETTINGS_ROWS = 40
"""How far down an oscilloscope's settings run, beside its data."""

_TOTAL = r"(grand |sub-? ?)?(totals?|sum|summe|gesamt|average|avg|mean|median|std)( .*|[.:]?)"


def layout_of(rows: Rows, hints: Hints) -> Layout:
    head = rows[:HEAD_ROWS]
    return find_layout(head.lists(), head.lines.tolist(), hints)


def read_rows(
    rows: Rows,
    layout: Layout,
    hints: Hints,
    usual_mark: str | None = None,
    note_empty_rows: bool = True,
) -> Table:
    """`usual_mark` is the decimal mark of a file of this kind, if nothing in it shows its own."""
    check_size(len(rows.cells))
    above, rows = rows[: layout.start].lists(), rows[layout.start :]
    notes = []
    if footer := _footer(rows[-MAX_FOOTER_ROWS:].lists()[1:], layout):
        notes.append(f"what is below the data, from row {rows.lines[-footer]}, is left out")
        rows = rows[:-footer]
    if note_empty_rows and (empty := np.diff(rows.lines) - 1).any():
        first = rows.lines[(empty > 0).argmax()] + 1
        notes.append(f"skipped {empty.sum()} empty row(s) in the data, first row {first}")
    _check_rows(rows, layout)
    cells = [rows.column(k) for k in range(len(layout.kinds))]
    kinds = [
        true_kind(kind, layout.labels[k], cells[k], leads=k == 0 and len(layout.pattern) > 1)
        for k, kind in enumerate(layout.kinds)
    ]
    marks = {
        k: hints.mark or text.decimal_mark(cells[k])
        for k, kind in enumerate(kinds)
        if kind is Kind.NUMBER
    }
    shown = next(filter(None, marks.values()), None)
    columns = [
        parse(
            Column(k + 1, labels),
            kind,
            cells[k],
            rows.lines,
            hints,
            marks.get(k) or shown,
            usual_mark,
        )
        for k, (kind, labels) in enumerate(zip(kinds, layout.labels, strict=True))
        if kind is not Kind.GAP or labels
    ]
    if _ends_with_sums(columns):
        notes.append(f"row {rows.lines[-1]} is the sum of those above it, and is left out")
        columns, rows = [replace(c, values=c.values[:-1]) for c in columns], rows[:-1]
    beside = [row[: min(layout.pattern)] for row in rows[:SETTINGS_ROWS].lists()]
    return Table(columns, stated_rate([*above, *beside], shown), notes, rows.lines)


def parse(
    column: Column,
    kind: Kind,
    cells: text.Cells,
    lines: Array,
    hints: Hints,
    mark: str | None,
    usual_mark: str | None = None,
) -> Column:
    """The column with its values, from cells of text in a file of any format."""
    if kind is Kind.NUMBER:
        return _number_column(column, cells, lines, mark, usual_mark)
    if kind is not Kind.TIME:
        column = replace(column, text=cells[:HEAD_ROWS].to_pylist())
        return _checked(column, cells[:1], lines, np.array([True]))
    if hints.time == "none":
        return replace(column, fault=f"column {column} holds times, not a signal")
    values, stamps = read_times(cells, hints.dates)
    return _checked(replace(column, values=values, stamps=stamps), cells, lines, np.isnan(values))


def true_kind(kind: Kind, labels: tuple[str, ...], cells: text.Cells, leads: bool) -> Kind:
    """What a column holds, given its name and the cells beyond the first rows."""
    if kind is Kind.GAP:  # Its numbers may start further down.
        return Kind.NUMBER if labels and text.matching(cells, r"[-+.,]*\d.*").any() else kind
    compact = r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d"
    may_be_time = names_time(labels[0]) if labels else leads
    return Kind.TIME if may_be_time and text.matching(cells[:HEAD_ROWS], compact).all() else kind


def _footer(last: list[list[str]], layout: Layout) -> int:
    """How many of the last rows are totals or prose."""

    def is_footer(row: Row) -> bool:
        first = next(filter(None, row))
        if re.fullmatch(_TOTAL, first, re.IGNORECASE) or first.startswith(("# ", "% ", "```")):
            return True
        if kind_of(first) is not Kind.TEXT or re.match(r"[\d=#]", first):
            return False
        if layout.kinds[0] is Kind.TIME or any(map(names_time, layout.labels[0])):
            return True
        if Kind.NUMBER in map(kind_of, row):
            return False
        if len(row) <= max(layout.pattern) or (0 in layout.pattern and len(layout.pattern) > 1):
            return True
        # In a single column, a lone word may be a bad sample, and so may "about 3.5".
        return not any(row[1:]) and " " in first and not re.search(r"\d\S*( \S+)?$", first)

    return next((k for k, row in enumerate(reversed(last)) if not is_footer(row)), len(last))


def _check_rows(rows: Rows, layout: Layout) -> None:
    """After a lost or added separator, nobody knows which value belongs to which column."""
    needed, width = max(layout.pattern) + 1, len(layout.kinds)
    if short := rows[rows.widths < needed][:1]:
        (line,), (row,) = short.lines, short.lists()
        for k in layout.pattern:
            if k < len(row) and kind_of(row[k]) is Kind.TEXT:
                raise ValueError(_fault(line, k + 1, row[k], "a finite number"))
        raise ValueError(f"row {line} ends before column {len(row) + 1}, so a value is missing")
    long = rows[rows.widths > width]
    if len(extra := long.lines[text.matching(long.column(width), r"[-+.,]*\d[-+.,\de]*")]):
        raise ValueError(f"row {extra[0]} has a value in column {width + 1}, unlike the other rows")
    if layout.kinds[0] is Kind.TEXT and (totals := rows[text.matching(rows.column(0), _TOTAL)]):
        raise ValueError(
            f"row {totals.lines[0]} holds a total, in the midst of the data; remove it"
        )


def _number_column(
    column: Column, cells: text.Cells, lines: Array, mark: str | None, usual_mark: str | None
) -> Column:
    if (
        mark is None
        and text.has_marks(cells)
        and (unclear := text.matching(cells, text.EITHER_WAY)).any()
    ):
        cell = cells[row := int(unclear.argmax())].as_py()
        mark = "." if "." in cell else usual_mark
        # Decimals would be on every number. Beside 967, 1.256 may well be 1256.
        if mark is None or text.matching(cells, r"[-+−]?\d+").any():
            holds = f"row {lines[row]}, column {column.number} holds {cell!r}"
            how = advice("decimal=point", "decimal=comma")
            fault = f"{holds}, whose mark may set off decimals or thousands; {how}"
            return replace(column, values=text.numbers(cells, "."), fault=fault)
    values = text.numbers(cells, mark or ".")
    return _checked(replace(column, values=values), cells, lines, ~np.isfinite(values))


def _checked(column: Column, cells: text.Cells, lines: Array, bad: Array) -> Column:
    """The column with its first gap and its first fault, from the cells that have no value."""
    rows = np.flatnonzero(bad)
    missing = text.matching(cells.take(rows), text.MISSING.pattern)
    wanted = "a date or time that can be read" if column.stamps else "a finite number"

    def first(rows: Array) -> str | None:
        for row in rows[:1].tolist():
            return _fault(lines[row], column.number, cells[row].as_py(), wanted)
        return None

    return replace(column, gap=first(rows[missing]), fault=first(rows[~missing]))


def _fault(line: int, number: int, cell: str, wanted: str) -> str:
    place = f"row {line}, column {number}"
    if not cell.strip('"'):
        return f"{place} is empty"
    if cell.startswith("="):
        return f"{place} holds a formula with no saved value; open it in a spreadsheet and save it"
    return f"{place} holds {cell[:40]!r}, which is not {wanted}"


def _ends_with_sums(columns: list[Column]) -> bool:
    """Whether the last row is a total with no label: the sum of each column, and its largest."""
    numeric = [column.values for column in columns if len(column.values)]
    return (
        bool(numeric)
        and all(
            len(values) > 8  # Among fewer, one may be the sum of the rest by chance.
            and np.isclose(values[-1], values[:-1].sum(), rtol=1e-9, atol=0)
            and abs(values[-1]) > abs(values[:-1]).max()
            for values in numeric
        )
    )

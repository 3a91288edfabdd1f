"""Where a table's data start, which columns hold them, and what those are called."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import zip_longest

import numpy as np

from adaptlab import checks
from adaptlab.files.axes import is_axis_name
from adaptlab.files.source import Hints, advice
from adaptlab.files.tables.cells import MISSING, is_number, number
from adaptlab.files.tables.dates import is_time
from adaptlab.files.tables.settings import SETTING

HEAD_ROWS = 1000
"""The data must start well within these."""
SAMPLE_ROWS = 60
"""The last rows of the head, which show what a row of data looks like."""
FAR = 3
"""A lone first number this many times the range of the rest away from them may be a name."""

Row = Sequence[str]

_UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmkM]?(V|A|s|g|m|N|Pa|Hz|W)|(?i:volts?|seconds?|sequence|units?|-|%|)"
)
_WITH_UNIT = re.compile(
    r"[-+(]?([^\w\s.,+-]|[A-Z]{3} )\s?-?\d[\d.,]*\)?|[-+]?\d[\d.,]*\s?[^\d\s.,]{1,4}"
)


class Kind(Enum):
    NUMBER = auto()
    TIME = auto()
    GAP = auto()
    TEXT = auto()


Pattern = dict[int, Kind]
"""Where a row has numbers and times."""


@dataclass(frozen=True)
class Layout:
    start: int
    """The index of the first row of data."""
    pattern: Pattern
    """That of a typical row of data."""
    kinds: Sequence[Kind]
    """What each column holds, when it holds anything."""
    labels: Sequence[tuple[str, ...]]
    """For each column, its name and then the other words above it."""


def kind_of(cell: str) -> Kind:
    if MISSING.fullmatch(cell):
        return Kind.GAP
    return Kind.NUMBER if is_number(cell) else Kind.TIME if is_time(cell) else Kind.TEXT


def find_layout(rows: Sequence[Row], lines: Sequence[int], hints: Hints) -> Layout:
    """Lay out a table from its first rows, none of them empty, and their numbers."""
    for line, row in zip(lines, rows, strict=True):
        if any(row[checks.MAX_CHANNELS + 2 :]):
            limit = f"the limit of {checks.MAX_CHANNELS} columns"
            raise ValueError(f"row {line} is past {limit}; a signal runs down a column")
    late = rows[-SAMPLE_ROWS:]
    measured = [(row, p) for row in late if Kind.NUMBER in (p := _pattern(row)).values()]
    if len(measured) <= len(late) // 8:  # Even prose has a number now and then.
        marked = (cell for row in late for cell in row if _WITH_UNIT.fullmatch(cell))
        if len(cells := list(marked)) > len(late) // 2:
            raise ValueError(
                f"its cells hold more than a number, as in {cells[-1]!r}; remove the rest"
            )
        raise ValueError("it holds no signal: there are no rows of numbers")
    measured = measured[len(measured) // 3 :]  # Early ones may be settings.
    pattern = dict(Counter(tuple(p.items()) for _, p in reversed(measured)).most_common(1)[0][0])
    sample = [row for row, _ in measured]
    typical = next(row for row, found in reversed(measured) if found == pattern)
    start = _start(rows, lines, pattern, typical, hints)
    width = max(len(row) for row, found in measured if found == pattern)
    kinds = [column_kind([row[k] for row in sample if k < len(row)]) for k in range(width)]
    above = list(rows[:start])
    if (
        above
        and len(above[-1]) == width - 1
        and [row[0] for row in rows[start : start + 2]] == ["1", "2"]
        and not is_axis_name(above[-1][0])
    ):
        above[-1] = ["", *above[-1]]  # R writes no name above its row numbers.
    labels = _labels(above, pattern, width)
    names = sum(map(bool, above[-1])) if above else 0
    if 1 < names < len(pattern) - 1 < 2 * names and not re.search("[.,]", "".join(typical)):
        counts = f"its rows have {len(pattern)} whole numbers under {names} names"
        raise ValueError(f"{counts}, so its commas may be decimal; save it with semicolons")
    return Layout(start, pattern, [pattern.get(k, kind) for k, kind in enumerate(kinds)], labels)


def _pattern(row: Row) -> Pattern:
    return {k: kind for k, kind in enumerate(map(kind_of, row)) if kind in (Kind.NUMBER, Kind.TIME)}


def column_kind(cells: Sequence[str]) -> Kind:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind is not Kind.GAP)
    return kinds.most_common(1)[0][0] if kinds else Kind.GAP


def _cells(row: Row, pattern: Pattern) -> list[str]:
    return [row[k] if k < len(row) else "" for k in pattern]


def _start(
    rows: Sequence[Row], lines: Sequence[int], pattern: Pattern, typical: Row, hints: Hints
) -> int:
    least = bisect(lines, int(hints.header)) if hints.header and hints.header != "none" else 0
    blank = [k for k in range(min(pattern)) if not typical[k]]
    for start in range(least, len(rows)):
        row = rows[start]
        if pattern.items() <= _pattern(row).items() and not any(row[k] for k in blank):
            break
    else:
        raise ValueError(f"it has no rows of numbers below row {hints.header}")
    if hints.header == "none":
        return 0
    # A damaged first row is data too. Taking it for a heading would drop it in silence.
    while start > least and _is_data(rows[start - 1], rows[: start - 1], pattern):
        start -= 1
    if not hints.header and not _has_heading(rows[:start], pattern):
        start += _numbers_its_columns(rows[start : start + SAMPLE_ROWS], lines[start], pattern)
    return start


def _has_heading(rows: Sequence[Row], pattern: Pattern) -> bool:
    return any(_cells(row, pattern)[-1] for row in rows)


def _is_data(row: Row, above: Sequence[Row], pattern: Pattern) -> bool:
    """Whether a row just above the data belongs to them."""
    cells = _cells(row, pattern)
    kinds = [kind_of(cell) for cell in cells]
    remark = re.match(r"(#(?![A-Z/0]+[!?]?$)|%|//)|.*[:=]$", row[0])
    if remark or (0 in pattern and SETTING.search("\t".join(row))):
        return False
    under_heading = _has_heading(above, pattern)
    if any(kind is usual for kind, usual in zip(kinds, pattern.values(), strict=True)):
        # Numbers are names only beside the name of a time column or an index.
        beside_dates = kinds[0] is Kind.TEXT and pattern[min(pattern)] is Kind.TIME
        numbered = (
            (kinds[0] is Kind.TEXT or not cells[0])
            and cells[1:2] in (["0"], ["1"])
            and _counts_up(cells[1:])
        )
        named = kinds[0] is Kind.TEXT and is_axis_name(cells[0])
        return not (named or ((beside_dates or numbered) and not under_heading))
    if Kind.TEXT not in kinds and Kind.TIME not in kinds:
        return any(cells) or (under_heading and len(row) > max(pattern))
    nearly = r"\S* ?[-(]?\d+[.,]\d+\S*( \S+)?" if under_heading else r"[-(]?\d+[.,]\d+\S*"
    return all(re.fullmatch(rf"{nearly}|#\S+|[-+]?(?i:inf(inity)?|∞)", cell) for cell in cells)


def _counts_up(cells: Sequence[str]) -> bool:
    return all(map(str.isdecimal, cells)) and bool((np.diff(list(map(int, cells))) == 1).all())


def _numbers_its_columns(rows: Sequence[Row], line: int, pattern: Pattern) -> bool:
    """Whether a first row such as 0,1,2 holds names, above rows that have no whole numbers."""
    first, *below = table = [_cells(row, pattern) for row in rows]
    # Fewer than ten rows cannot show that the first is unlike the rest.
    if len(below) < 9 or not all(map(str.isdecimal, first)):
        return False
    values = np.array([[number(cell.replace(",", ".")).real for cell in cells] for cells in table])
    ambiguity = f"row {line} is unlike the rest, so it may hold names or samples"
    ambiguity += f"; {advice(f'header={line}', 'header=none')}"
    has_whole = any(cell.lstrip("-").isdecimal() for cells in below for cell in cells)
    if len(first) == 1:
        is_far = abs(values[1:] - values[0]).min() > FAR * np.ptp(values[1:])
        if is_far and (not has_whole or 1900 <= values[0, 0] <= 2100):
            raise ValueError(ambiguity)
    if len(first) == 1 or has_whole:
        return False
    curvatures = abs(np.diff(values, 2, axis=0))
    smooth = curvatures[1:].max(axis=0) < 0.5 * values[1:].std(axis=0)
    # It is data if a smooth column, such as time or a sine, runs on from it.
    if (smooth & (curvatures[0] <= 2 * curvatures[1:].max(axis=0) + 1e-12)).any():
        return False
    if (np.diff(values[0]) > 0).all() and not _counts_up(first):
        raise ValueError(ambiguity)
    return _counts_up(first)


def _labels(above: Sequence[Row], pattern: Pattern, width: int) -> list[tuple[str, ...]]:
    headings: list[Row] = []
    for row in reversed(above):
        nearest = row is above[-1] and not SETTING.search("\t".join(row))
        row = [row[0].lstrip("#% ") or row[0], *row[1:]]
        if len(pattern) == 1 and any(row[width:]) and headings:
            continue
        named = [cell for cell in _cells(row, pattern)[-max(1, len(pattern) - 1) :] if cell]
        words = not any(map(is_number, named)) or _counts_up(named)
        if len(named) >= len(pattern) / 2 and (words or nearest):
            headings.append(row)

    def is_not_names(row: Row) -> bool:
        cells = _cells(row, pattern)
        return all(map(_UNIT.fullmatch, cells)) or len(set(cells)) < len(cells)

    columns = zip_longest(*sorted(headings[:3], key=is_not_names), [""] * width, fillvalue="")
    return [tuple(filter(None, labels)) for labels in columns][:width]

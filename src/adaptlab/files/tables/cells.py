"""From the text of cells to numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptlab.checks import Array

Cells = Any
"""An Arrow array of strings."""

MISSING = re.compile(r"[-+]?nan|n[./]?a\.?|n\.?d\.?|null|none|missing|#n/a|[-–—.?*]*|\"\"", re.I)
EITHER_WAY = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
"""Its mark may be a decimal one, or may set off thousands."""

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?"),
}
_SAMPLE = 100
"""Cells enough to show how a column is written."""


def number(cell: str, mark: str = ".") -> float | complex:
    """The cell's value given the decimal mark, or NaN."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-+\d{mark}]", "", text)
    text = text.replace(mark, ".")
    if "_" not in text and any(map(str.isdigit, text)):
        with suppress(ValueError):
            return float(re.sub(r"(?<=[\d.])[dD](?=[-+]\d)", "e", text))  # Fortran's exponent
        if text.rstrip(")").endswith(("i", "j")):
            with suppress(ValueError):
                return complex(text.replace(" ", "").replace("i", "j"))
    return math.nan


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(_PLAIN, cell)) or any(not np.isnan(number(cell, m)) for m in ".,")


def matching(cells: Cells, pattern: str) -> Array:
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(found.to_numpy(zero_copy_only=False))


def has_marks(cells: Cells) -> bool:
    """Whether there is a point or comma anywhere: a quick way past a column of whole numbers."""
    letters = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool((letters == ord(".")).any() or (letters == ord(",")).any())


def decimal_mark(cells: Cells) -> str | None:
    """The mark that these cells show to be decimal; 1,234 and 1.234 show nothing."""
    for part in (cells[:_SAMPLE], cells) if has_marks(cells) else ():
        marked = part.filter(pc.or_(*(pc.match_substring(part, mark) for mark in ".,")))
        telling: Sequence[str] = marked.filter(~matching(marked, EITHER_WAY))[:_SAMPLE].to_pylist()
        votes = {".": 0, ",": 0}
        for cell in filter(is_number, telling):
            last = max(votes, key=cell.rfind)
            votes[last if cell.count(last) == 1 else ".,".replace(last, "")] += 1
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
    return None


def numbers(cells: Cells, mark: str) -> Array:
    """`number` of every cell. Arrow parses the plain ones."""
    plain = cells
    if mark == ",":  # A point is then not plain, for it may set off thousands.
        plain = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        plain[:_SAMPLE].cast(pa.float64())  # Failing is slow, so fail early.
        return np.array(plain.cast(pa.float64()))
    is_plain = matching(plain, _PLAIN)
    others = cells.filter(~is_plain).dictionary_encode()
    meanings = np.array([number(cell, mark) for cell in others.dictionary.to_pylist()])
    values = np.empty(len(cells), meanings.dtype)
    values[is_plain] = plain.filter(is_plain).cast(pa.float64())
    values[~is_plain] = meanings[others.indices.to_numpy()]
    return values

"""Tables in text files, plain or compressed."""

import csv
import importlib
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptlab.files import columns
from adaptlab.files.columns import Table
from adaptlab.files.source import Hints
from adaptlab.files.tables.body import layout_of, read_rows
from adaptlab.files.tables.cells import is_number, matching
from adaptlab.files.tables.dates import MONTH
from adaptlab.files.tables.labview import read_labview
from adaptlab.files.tables.layout import HEAD_ROWS, SAMPLE_ROWS
from adaptlab.files.tables.rows import TEXT, Rows

SEPARATORS = "\t;|,"
"""In order of preference: beside any of the first three, a comma is a decimal mark."""
ENCODINGS = ["utf_8", "utf_16", "utf_32", "latin_1"]
"""A table has too few words to tell more code pages apart."""
COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
HEAD_BYTES = 1 << 16
MAX_LINE = 1 << 20
"""Far more than the most columns need."""

_WORD = re.compile(r'"([^"]*)"|([^\s"]+(?: [(\[][^)\]]*[)\]])?)')
_DATE_IN_WORDS = re.compile(rf"\b(\d\d? +{MONTH}|{MONTH} +\d\d?,?) +\d{{4}}\b", re.IGNORECASE)
_COMMA_NUMBER = r"[-+]?\d+(,\d+)*(\.\d+)?([eE][-+]?\d+)?"


def read_text(path: Path, hints: Hints) -> Table:
    columns.check_bytes(path.stat().st_size)
    opener = importlib.import_module(COMPRESSION.get(path.suffix.lower(), "io"))
    with opener.open(path, "rb") as stream:
        text = _decoded(stream)
        lines = list(_head(text))
        unprotected = (line for line in lines[-SAMPLE_ROWS:] if not re.search(r'["\t;|]', line))
        if dated := any(map(_DATE_IN_WORDS.search, unprotected)):
            lines = list(map(_hyphenated, lines))
        separator = _separator(lines, hints)
        head = _split(lines, separator) if separator else _split_at_blanks(lines)
        layout = layout_of(Rows.of(head), hints)  # What is no table is refused by now.
        rest = "".join(iter(lambda: _more(text, stream), ""))
    rows = Rows.of(head, _split_quickly(_hyphenated(rest) if dated else rest, separator))
    if lines[0].startswith("LabVIEW Measurement"):
        return read_labview(rows, hints)
    return read_rows(rows, layout, hints, usual_mark="," if separator == ";" else None)


def _decoded(stream: IO[bytes]) -> IO[str]:
    start = stream.read(HEAD_BYTES)
    if len(start) == HEAD_BYTES:
        start = re.sub(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z", b"", start)  # Half a letter of UTF-8.
    # To the library, rows of figures look like chaos, so its threshold for that is lifted.
    found = charset_normalizer.from_bytes(start, cp_isolation=ENCODINGS, threshold=np.inf).best()
    if found is None or "\0" in str(found):
        raise ValueError("it holds no signal in a known format")
    stream.seek(0)
    return io.TextIOWrapper(stream, found.encoding.replace("utf_8", "utf_8_sig"), errors="replace")


def _head(text: IO[str]) -> Iterator[str]:
    """The first lines, and any more that a quoted cell runs on to."""
    count = quotes = 0
    while count < HEAD_ROWS * (1 + quotes % 2) and (line := text.readline(MAX_LINE)):
        if len(line) == MAX_LINE:
            raise ValueError("it has an endless line; a signal runs down a column")
        count, quotes = count + 1, quotes + line.count('"')
        yield line


def _more(text: IO[str], stream: IO[bytes]) -> str:
    columns.check_bytes(stream.tell())
    return text.read(1 << 24)


def _separator(lines: list[str], hints: Hints) -> str | None:
    """What stands between the cells of most rows of data, or None for blanks."""
    data = [line for line in lines if re.search(r"\d", line)][-SAMPLE_ROWS:]
    if not data:
        raise ValueError("it holds no signal: there are no rows of numbers")
    data = data[len(data) // 3 :]  # Early ones may be settings.
    bare = [re.sub(r'"[^"]*"', '""', line) for line in data]
    for separator in SEPARATORS:
        if 2 * sum(separator in line for line in bare) >= len(bare):
            break
    else:
        return None
    if separator == "," and all(re.fullmatch(_COMMA_NUMBER, w) for s in bare for w in s.split()):
        # Rows like "1,5 2,5"; or "1,5" under a single name; or "0,05", which no two integers are.
        above = [line for line in lines if re.search(r"[^\W\d_eE]", line)]
        lone = all(is_number(line.strip()) and "." not in line for line in bare)
        padded = any(re.search(r",0\d|^\s*-0,", line) for line in lines)
        one_name = bool(above) and not re.search(r"[,#%:]|\w \w+ \w", above[-1])
        two_names = bool(above) and "," in above[-1]
        spaced = len(bare[-1].split()) > 1
        if spaced or (lone and (hints.decimal or one_name or (padded and not two_names))):
            return None
    return separator


def _split(lines: Iterable[str], separator: str) -> list[list[str]]:
    """A lone "" keeps its quotes, because it marks a missing value and not an empty row."""
    try:
        filled = (line if line.strip() else "" for line in lines)
        rows = csv.reader(filled, delimiter=separator, skipinitialspace=True)
        return [['""'] if row == [""] else row for row in rows]
    except csv.Error as error:
        raise ValueError(f"a quote in it is never closed ({error})") from None


def _hyphenated(text: str) -> str:
    """Between blanks or commas, "Jan 5, 2024" must stay one cell."""
    return _DATE_IN_WORDS.sub(lambda date: re.sub("[, ]+", "-", date[0]), text)


def _words(line: str) -> list[str]:
    return ['""'] if line.strip() == '""' else [a or b for a, b in _WORD.findall(line)]


def _split_at_blanks(lines: list[str]) -> list[list[str]]:
    """A line of text holds the names only if it can be cut into one for each column."""
    counts = [len(_words(line)) for line in lines[-SAMPLE_ROWS:] if re.search(r"\d", line)]
    width = max(reversed(counts), key=counts.count, default=1)

    def split(line: str) -> list[str]:
        words = _words(line)
        if width > 1 and words and is_number(words[-1]) and words[0][:1] not in "#%":
            return words
        bare = line.strip().lstrip("#% ") if re.match(r"\s*[#%]+ ?[^\d]*$", line) else line
        cuts = _words(bare), re.split(r"\s{2,}", bare.strip())
        fitting = (cut for cut in cuts if len(cut) == width and not cut[0].endswith(":"))
        numbers = width > 1 and words and is_number(words[0])
        return next(fitting, words if numbers else [line.strip()])

    return list(map(split, lines))


def _split_quickly(text: str, separator: str | None) -> pa.Array | list[list[str]]:
    """Arrow splits the body, unless quotes in it protect a separator."""
    if '"' in text:
        quoted = pc.split_pattern(pa.array([text], TEXT), '"').flatten()
        protected = rf"(?s).*[\n{separator or ' '}].*|"
        if matching(quoted.take(np.arange(1, len(quoted), 2)), protected).any():
            lines = io.StringIO(text)
            return _split(lines, separator) if separator else list(map(_words, lines))
        text = text.replace('"', "")
    rows = pc.split_pattern(pa.array([text], TEXT), "\n").flatten()
    if separator:
        return pc.split_pattern(rows, separator)
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(rows))

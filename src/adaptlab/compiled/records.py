"""Named arrays in one flat buffer: the state, or the constants, of compiled code.

A field is a number, an array, a dict or record within the record, or a list of like ones.
"""

import array
import ctypes
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.lanes import COMPLEX, REAL
from adaptlab.compiled.record_type import LAYOUT_COLUMNS, RecordType
from adaptlab.compiled.vectors import WIDTH

_ALIGNMENT = 8 * WIDTH


class _Form(NamedTuple):
    """All that decides a record's layout: each field's name, shape, and type or form."""

    fields: tuple[tuple[str, tuple[int, ...], Any], ...]
    methods: str


@dataclass(frozen=True, eq=False)
class _Layout:
    table: Array  # For compiled code: the size of a group, then each field's offset and shape.
    address: int  # Of the table.
    size: int
    places: dict[str, tuple[tuple[int, ...], Any, int]]  # Shape, type or layout, and offset.
    kind: RecordType


def _form_of(values: Mapping[str, Any], methods: str = "") -> _Form:
    fields: list[tuple[str, tuple[int, ...], Any]] = []
    for name, value in values.items():
        if isinstance(value, _MAPPINGS):
            fields.append((name, (), _form_of(value)))
        elif _is_list_of_records(value):
            fields.append((name, (len(value),), _form_of(value[0])))
        else:
            cells = np.asarray(value)
            if cells.dtype.kind not in "biufc" or cells.ndim >= LAYOUT_COLUMNS:
                raise TypeError(f"{name} must be a number, or an array of up to three dimensions")
            dtype = np.dtype(np.int64) if cells.dtype.kind in "biu" else cells.dtype
            fields.append((name, cells.shape, dtype))
    if isinstance(values, Record):
        methods = values._layout.kind.methods
    return _Form(tuple(fields), methods)


def _is_list_of_records(value: Any) -> bool:
    return type(value) is list and bool(value) and isinstance(value[0], _MAPPINGS)


def _rows(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    return math.prod(shape) * (2 if dtype.kind == "c" else 1)


@lru_cache(maxsize=1024)
def _lay_out(form: _Form, in_lanes: bool) -> _Layout:
    tables = [np.zeros((len(form.fields) + 1, LAYOUT_COLUMNS), np.int64)]
    places, kinds, end = {}, [], 0
    for row, (name, shape, item) in zip(tables[0][1:], form.fields, strict=True):
        columns, dimensions = shape, len(shape)
        if isinstance(item, _Form):
            item = _lay_out(item, in_lanes)
            columns, dimensions = (sum(map(len, tables)),), 0
            size, kind = math.prod(shape) * item.size, item.kind
            tables.append(item.table)
        elif not in_lanes:  # Arrays start on cache lines; a store that straddles two costs double.
            size, kind = -(-math.prod(shape) * item.itemsize // 64) * 64, numba.from_dtype(item)
        else:
            size = _rows(shape, item) * _ALIGNMENT
            kind = {"i": REAL if shape else numba.int64, "f": REAL, "c": COMPLEX}[item.kind]
        row[: 1 + len(columns)] = end, *columns
        places[name] = shape, item, end
        kinds.append((name, kind, dimensions))
        end += size
    tables[0][0, 0] = end
    table, cell = np.concatenate(tables), REAL if in_lanes else numba.float64
    return _Layout(table, table.ctypes.data, end, places, RecordType(tuple(kinds), cell, form[1]))


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every number and array, under a path such as "weights", "law.inverse" or "laws.0.gain"."""
    for name, value in values.items():
        if isinstance(value, _MAPPINGS):
            yield from leaves(value, f"{prefix}{name}.")
        elif _is_list_of_records(value):
            yield from leaves({str(k): each for k, each in enumerate(value)}, f"{prefix}{name}.")
        else:
            yield prefix + name, value


class _Buffer:
    """What compiled code is handed: `data`, and a table of where each field lies in it."""

    def _allocate(self, layout: _Layout, groups: int = 1) -> None:
        buffer = np.zeros(groups * layout.size + _ALIGNMENT, np.uint8)
        address = ctypes.addressof(ctypes.c_char.from_buffer(buffer.data))  # `.ctypes` is slow.
        start = -address % _ALIGNMENT
        self._lay_over(layout, buffer[start : start + groups * layout.size], address + start)

    def _lay_over(self, layout: _Layout, data: Array, address: int) -> None:
        self._layout, self._numba_type_, self.data = layout, layout.kind, data
        self._pointers = array.array("Q", (address, layout.address))
        self.handle = self._pointers.buffer_info()[0]

    def _find(self, path: str) -> tuple[tuple[int, ...], Any, int]:
        return _place(self._layout, path)


@lru_cache(maxsize=4096)
def _place(layout: _Layout, path: str) -> tuple[tuple[int, ...], Any, int]:
    shape: tuple[int, ...] = ()
    item, start = layout, 0
    for name in path.split("."):
        if shape:
            shape, start = (), start + int(name) * item.size
        else:
            shape, item, offset = item.places[name]
            start += offset
    return shape, item, start


_MAPPINGS: Any = dict, _Buffer  # Testing for the abstract class takes ten times as long.


def _write(values: Mapping[str, Any], layout: _Layout, data: Array, start: int) -> None:
    cells = data.data.cast("d") if len(data) else data  # Far quicker than an array, for one number.
    for name, value in values.items():
        shape, item, offset = layout.places[name]
        if isinstance(item, _Layout):
            for k, each in enumerate(value if shape else [value]):
                _write(each, item, data, start + offset + k * item.size)
        elif type(value) is float and item.char == "d" and not shape:
            cells[(start + offset) // 8] = value
        else:
            np.ndarray(shape, item, data, start + offset)[...] = value


class Record(_Buffer, Mapping[str, Any]):
    """Scalars and arrays that compiled code reads and writes as attributes.

    Python reads them as items, which are views. A field keeps the type of its first value.
    """

    def __init__(self, values: Mapping[str, Any], methods: str = "") -> None:
        self._allocate(_lay_out(_form_of(values, methods), False))
        self.update(values)

    def update(self, values: Mapping[str, Any]) -> None:
        """Write these fields, which may be nested as the record's are."""
        _write(values, self._layout, self.data, 0)

    def __getitem__(self, path: str) -> Any:
        shape, item, offset = _place(self._layout, path)
        if not isinstance(item, _Layout):
            return np.ndarray(shape, item, self.data, offset)
        if shape:
            return [self[f"{path}.{k}"] for k in range(shape[0])]
        inner = object.__new__(Record)
        inner._lay_over(item, self.data[offset : offset + item.size], self._pointers[0] + offset)
        return inner

    def __setitem__(self, path: str, value: Any) -> None:
        shape, dtype, offset = _place(self._layout, path)
        np.ndarray(shape, dtype, self.data, offset)[...] = value

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.places)

    def __len__(self) -> int:
        return len(self._layout.places)

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (dict(self),)

    def __copy__(self) -> "Record":
        twin = object.__new__(Record)
        twin._allocate(self._layout)
        twin.data[:] = self.data
        return twin

    def cells_of(self, path: str) -> range:
        """Where a field lies among the record's 8-byte `cells`."""
        shape, dtype, offset = self._find(path)
        return range(offset // 8, -(-(offset + math.prod(shape) * dtype.itemsize) // 8))


class Attributes:
    """A record as compiled code sees it, for running our own code as plain Python."""

    _record: Record

    def __init__(self, record: Record) -> None:
        vars(self)["_record"] = record

    def __getattr__(self, name: str) -> Any:
        if name not in self._record:
            raise AttributeError(name)
        field = self._record[name]
        if isinstance(field, list):
            return [Attributes(each) for each in field]
        return Attributes(field) if isinstance(field, Record) else field[()]

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        self._record[name] = value

    def __dir__(self) -> list[str]:
        return list(self._record)


class LanesRecord(_Buffer):
    """One record for each of many runs, stored in groups of `WIDTH`.

    In compiled code `record[g]` is group g, whose fields are lanes. A lone integer is a
    counter, the same in every run. A run's whole state is one column of `cells`.
    """

    def __init__(self, values: Mapping[str, Any], runs: int) -> None:
        self.groups = -(-runs // WIDTH)
        self._allocate(layout := _lay_out(_form_of(values), True), self.groups)
        self.cells = self.data.view(float).reshape(self.groups, layout.size // _ALIGNMENT, WIDTH)
        for path, value in leaves(values):
            if runs and np.count_nonzero(value):
                self._rows_of(path)[:] = self._split(path, value).reshape(-1, 1)

    def cells_of(self, path: str) -> range:
        """Where a field lies among each run's `cells`."""
        shape, dtype, offset = self._find(path)
        return range(offset // _ALIGNMENT, offset // _ALIGNMENT + _rows(shape, dtype))

    def _rows_of(self, path: str) -> Array:
        rows = self.cells_of(path)
        return self.cells[:, rows.start : rows.stop]

    def _shape(self, path: str) -> tuple[int, ...]:
        return self.groups * WIDTH, *self._find(path)[0]

    def _dtype(self, path: str) -> type:
        return complex if self._find(path)[1].kind == "c" else float

    def _split(self, path: str, values: Array) -> Array:
        return np.ascontiguousarray(values, self._dtype(path)).view(float)

    def __getitem__(self, path: str) -> Array:
        """A copy of the field, with a first axis over runs, spare lanes included."""
        runs: Array = self._rows_of(path).transpose(0, 2, 1).copy().view(self._dtype(path))
        return runs.reshape(self._shape(path))

    def __setitem__(self, path: str, values: Any) -> None:
        rows, runs = self._rows_of(path), np.broadcast_to(values, self._shape(path))
        rows[:] = self._split(path, runs).reshape(self.groups, WIDTH, rows.shape[1]).swapaxes(1, 2)

    def seen_as(self, name: str) -> "LanesRecord":
        """The same memory, typed by its first field alone, for code that suits any such record."""
        view = object.__new__(LanesRecord)
        vars(view).update(vars(self))
        first = self._numba_type_.fields[0]
        assert first[0] == name
        view._numba_type_ = RecordType((first,), REAL)
        return view

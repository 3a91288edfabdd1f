"""Variables in NumPy and MATLAB files. Nothing is ever unpickled."""

import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.files.columns import (
    Column,
    Table,
    array_column,
    check_archive,
    check_bytes,
    check_size,
)
from adaptlab.files.source import Hints

Variables = Iterator[tuple[str, Array]]

_RATE = re.compile(r"(.*\.)?(fs|sr|srate|sampl(e|ing)_?(rate|freq(uency)?))(_?hz)?", re.IGNORECASE)
_SPARSE = ("sparse", "logical")
"""A sparse matrix of booleans is listed only as logical."""


def read_numpy(path: Path, hints: Hints) -> Table:
    if zipfile.is_zipfile(path):
        check_archive(path)
        with np.load(path, allow_pickle=False) as archive:
            return _table(
                (item for name in archive for item in _flatten(name, archive[name])), hints
            )
    check_bytes(path.stat().st_size)
    array = np.lib.format.open_memmap(path, "r")
    check_size(array.size)
    return _table(_flatten("", array), hints)


def read_matlab(path: Path, hints: Hints) -> Table:
    check_bytes(path.stat().st_size)
    if _is_hdf5(path):
        try:
            import h5py
        except ModuleNotFoundError:  # It has no wheel for the newest Python.
            raise ValueError("HDF5 and MATLAB v7.3 need h5py: pip install h5py") from None
        with h5py.File(path, "r") as file:
            return _table(_hdf5("", file, file), hints)

    import scipy.io

    with suppress(TypeError):  # An object, such as a string or table, has no shape to list.
        listed = scipy.io.whosmat(path)
        check_size(sum(math.prod(shape) for _, shape, kind in listed if kind not in _SPARSE))
    with warnings.catch_warnings(action="ignore"):  # It takes all objects for one variable.
        content = scipy.io.loadmat(path)
    names = [name for name in content if not name.startswith("__")]
    return _table((item for name in names for item in _flatten(name, content[name])), hints)


def _is_hdf5(path: Path) -> bool:
    """The signature is at the start, or behind a header of 512 bytes times a power of two."""
    with path.open("rb") as file:
        for offset in 0, *(2**k for k in range(9, path.stat().st_size.bit_length())):
            file.seek(offset)
            if file.read(8) == b"\x89HDF\r\n\x1a\n":
                return True
    return False


def _join(name: str, part: object) -> str:
    return f"{name}.{part}" if name else str(part)


def _flatten(name: str, value: Any) -> Variables:
    """Numeric arrays under dotted names: s.field for structs, c.2 for cells and struct arrays."""
    if type(value) not in (np.ndarray, np.memmap):  # MATLAB's objects are subclasses.
        return
    if value.dtype.kind in "biufcmM":
        yield name, value
    elif value.dtype.names:
        for field in value.dtype.names:
            yield from _flatten(_join(name, field), value[field])
    elif value.dtype == object:
        yield from _items(name, [list(_flatten("", item)) for item in value.ravel("F")])


def _items(name: str, items: list[list[tuple[str, Array]]]) -> Variables:
    for number, item in enumerate(items, 1):
        prefix = _join(name, number) if len(items) > 1 else name
        yield from ((_join(prefix, inner) if inner else prefix, array) for inner, array in item)


def _hdf5(name: str, node: Any, file: Any, depth: int = 0) -> Variables:
    import h5py

    if depth > 32:
        raise ValueError("its variables are nested more than 32 deep")
    if "MATLAB_sparse" in node.attrs or "MATLAB_object_decode" in node.attrs:
        return
    if isinstance(node, h5py.Group):
        for key in node:
            if not key.startswith("#") and isinstance(node.get(key, getlink=True), h5py.HardLink):
                yield from _hdf5(_join(name, key), node[key], file, depth + 1)
    elif not isinstance(node, h5py.Dataset) or not node.size:  # A named type, or an empty space.
        return
    elif node.attrs.get("MATLAB_class") != b"char" and not node.attrs.get("MATLAB_empty"):
        if node.external or node.is_virtual:
            raise ValueError(f"{name} is stored in another file")
        check_size(node.size)
        value = np.asarray(node[()])
        if h5py.check_ref_dtype(node.dtype):
            items = [list(_hdf5("", file[ref], file, depth + 1)) for ref in value.ravel()]
            yield from _items(name, items)
        elif value.dtype.names == ("real", "imag"):
            yield name, (value["real"] + 1j * value["imag"]).T
        else:
            yield from _flatten(name, value.T if "MATLAB_class" in node.attrs else value)


def _table(variables: Iterable[tuple[str, Array]], hints: Hints) -> Table:
    columns: list[Column] = []
    scalars: dict[str, float] = {}
    size, times = 0, []
    for name, array in variables:
        check_size(size := size + array.size)
        array = array.squeeze()
        if array.dtype.kind in "mM":
            times += [(name, array)] * (array.ndim == 1)
            continue
        if array.size == 1 and array.dtype.kind != "c":
            scalars[name] = float(array)
        if array.size < 2:
            continue
        labels = (name,) if name else ()
        if array.ndim > 2 or (array.ndim == 2 and min(array.shape) > checks.MAX_CHANNELS):
            most = f"samples by at most {checks.MAX_CHANNELS} channels"
            fault = f"{name or 'the array'} has shape {array.shape}, and a signal is {most}"
            columns.append(Column(len(columns) + 1, labels, fault=fault))
        elif array.ndim == 1:
            columns.append(array_column(len(columns) + 1, labels, array))
        else:
            # Time runs along the longer side.
            for k, values in enumerate(array.T if len(array) >= array.shape[1] else array, 1):
                labels = (f"{name}.{k}",) if name else ()
                columns.append(array_column(len(columns) + 1, labels, values, name))
    if not columns:
        raise ValueError("it holds no signal: there is no array of numbers")
    for name, array in times:
        import pyarrow as pa

        from adaptlab.files.tables.typed import typed_column

        array = array.astype(np.result_type(array, f"{array.dtype.kind}8[s]"))
        columns.append(typed_column(len(columns) + 1, name, pa.array(array), hints))
    ours = all(column.name.partition(".")[0] == "signal" for column in columns)
    rates = {v for name, v in scalars.items() if _RATE.fullmatch(name) or (ours and name == "rate")}
    rate = rates.pop() if len(rates) == 1 else math.nan
    return Table(columns, rate if 0 < rate < math.inf else None)

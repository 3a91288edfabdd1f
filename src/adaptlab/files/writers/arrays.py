"""NumPy, MATLAB and raw files. None uses `ndarray.tofile`, which can miss a failed write."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.files.writers.target import RangeCheck, Target, Write

RAW_TYPES = {".f32": "<f4", ".f64": "<f8", ".cf32": "<c8", ".cf64": "<c16"}
MAT_BYTES = 2**31 - 4096
"""MATLAB's limit for one variable, in the versions that SciPy writes."""


def check_matlab(target: Target) -> None:
    if 8 * len(target.real_names) * (target.length or 0) > MAT_BYTES:
        raise ValueError(f"{target.path} would pass 2 GiB, a .mat file's limit; write .npy")


def check_raw(target: Target) -> None:
    if target.is_complex and np.dtype(RAW_TYPES[target.suffix]).kind != "c":
        raise ValueError(f"{target.path} cannot hold a complex signal; write .cf32")


@contextmanager
def write_npy(target: Target, scratch: Path) -> Iterator[Write]:
    channels, dtype = len(target.names), np.dtype(complex if target.is_complex else float)
    with scratch.open("wb") as stream:

        def write_header(length: int) -> int:
            # NumPy pads the header so that the length can be filled in afterwards.
            shape = (length, channels) if channels > 1 else (length,)
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            stream.seek(0)
            np.lib.format.write_array_header_1_0(stream, header)
            return stream.tell()

        start = write_header(0)
        yield lambda block: stream.write(block.data)
        write_header((stream.tell() - start) // (channels * dtype.itemsize))


@contextmanager
def write_variables(target: Target, scratch: Path) -> Iterator[Write]:
    blocks: list[Array] = [np.empty((0, len(target.names)))]
    yield blocks.append
    signal = np.concatenate(blocks)
    content: dict[str, Any] = {"signal": signal if signal.shape[1] > 1 else signal[:, 0]}
    if target.rate:
        content["rate"] = np.asarray(float(target.rate))
    if target.suffix == ".mat":
        import scipy.io

        scipy.io.savemat(scratch, content, oned_as="column")
    else:
        with zipfile.ZipFile(scratch, "w") as archive:  # `savez` may leave it open on failure.
            for name, value in content.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, value)


@contextmanager
def write_raw(target: Target, scratch: Path) -> Iterator[Write]:
    dtype = np.dtype(RAW_TYPES[target.suffix])
    range_check = RangeCheck(target.path, whole_numbers=False)
    with scratch.open("wb") as stream:

        def write(block: Array) -> None:
            if np.finfo(dtype).bits == 32:
                range_check.add(block.view(float))
            stream.write(block.astype(dtype).data)

        yield write
    range_check.check_resolution()

"""`export`: a filter as one C99 file and one header."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.compiled.diagnosis import RuleError
from adaptlab.exporting import bulk_delay, texts
from adaptlab.exporting.c import names
from adaptlab.exporting.c.scalars import Untranslatable
from adaptlab.exporting.c.source import REFUSAL
from adaptlab.exporting.fixed import Fixed
from adaptlab.exporting.floating import Floating
from adaptlab.exporting.program import Program
from adaptlab.exporting.self_test import Pair, self_test_text, vectors_for
from adaptlab.files.atomic import PathLike, check_outputs, write_text
from adaptlab.filters import Filter, FilteredX, FixedPoint
from adaptlab.filters.rule import describe
from adaptlab.filters.structures.sharing import with_outputs
from adaptlab.results import Summary

# A header of one of these names would hide the standard one from the compiler.
_STANDARD_HEADERS = {"assert", "ctype", "features", "limits", "math", "stdarg", "stdbool", "stddef"}
_STANDARD_HEADERS |= {"stdint", "stdio", "stdlib", "string", "strings", "time", "wchar"}


@dataclass(frozen=True, repr=False)
class Exported(Summary):
    """The files that `export` wrote, and what the C needs.

    Attributes
    ----------
    filter : Filter
    source, header : Path
    test : Path or None
        The self-test, if one was asked for.
    sample_type : str
        The C type of a sample, such as "float" or "int16_t".
    memory : Memory
        Its `state`, its constant `tables`, and a bound on its arrays on the `stack`, in bytes.
    scaling : str
        What the header says of precision, formats and overflow.

    Examples
    --------
    >>> al.export(al.LMS(4, 0.01), "build/hiss").sample_type
    'float'
    """

    filter: Filter
    source: Path
    header: Path
    test: Path | None
    sample_type: str
    memory: texts.Memory
    scaling: str

    def title(self) -> str:
        return f"{self.filter} in C"

    def rows(self) -> dict[str, str]:
        files = ", ".join(str(path) for path in (self.source, self.header, self.test) if path)
        return {
            "files": files,
            "samples": self.sample_type,
            "scaling": self.scaling,
            "memory": str(self.memory),
        }


def export(
    filter: Filter,
    path: PathLike,
    *,
    dtype: DTypeLike | None = None,
    channels: int | None = None,
    outputs: int | None = None,
    weights: ArrayLike | None = None,
    delay: int = 0,
    self_test: bool | Pair = False,
    notes: Mapping[str, str] | None = None,
) -> Exported:
    """Write a filter as one C99 file and one header, which use no heap and nothing beyond libm.

    The C is translated from the rule's own source and the stream's guards. It equals `Filter.run`
    to rounding, and in fixed point bit for bit.

    Parameters
    ----------
    filter : Filter
        Any filter or structure, a rule of your own, or a `FixedPoint`.
    path : path
        "build/hiss" gives hiss.c and hiss.h in that folder, with the functions `hiss_init`,
        `hiss_process` and so on. Only files that adaptlab wrote are overwritten.
    dtype : float32, float64, complex64 or complex128, optional
        Of the samples. Left out, it is single precision for a filter that `run` keeps in it, and
        otherwise double. A `FixedPoint` has its own.
    channels, outputs : int, optional
        The columns of the reference and of the desired signal. Left out, the fewest that it takes.
    weights : array_like, optional
        The weights to start from, as in `Filter.stream`.
    delay : int
        Samples by which the C delays the reference, for an echo that lies outside the taps: the
        `delay` of `Scenario.fitted`. If negative, it delays the desired signal, and so the error.
    self_test : bool, or a reference and a desired signal
        Whether also to write hiss_test.c, which checks the compiled filter against what `run` gave
        on 400 samples or more: made-up ones, or some of these.
    notes : mapping, optional
        More paragraphs for the header, by their titles.

    Returns
    -------
    Exported

    Raises
    ------
    RuleError
        If a rule has something that cannot be written in C. It shows the line.

    Examples
    --------
    >>> written = al.export(al.NLMS(32), "build/hiss", dtype=np.float32)
    >>> "int hiss_process(hiss_t *filter" in written.header.read_text("utf-8")
    True
    """
    if not isinstance(filter, Filter):
        raise TypeError(f"export needs a filter, such as NLMS(32), not {filter!r}")
    source, header, test = files_at(path, bool(self_test))
    filter.stream(weights)  # Refuses a missing step, and weights that are not fit to start from.
    given = None if weights is None else np.asarray(weights)
    outputs = checks.count("outputs", filter.output_count if outputs is None else outputs)
    whole = with_outputs(filter, outputs)
    fewest = whole.output_count if whole.blind else 1
    columns = checks.count("channels", fewest if channels is None else channels)
    delay = checks.count("delay", delay, -bulk_delay.LONGEST, bulk_delay.LONGEST)
    if delay < 0 and any(isinstance(each, FilteredX) for each in describe(filter).layers):
        raise ValueError("a controller cannot delay the sound that it cancels: delay is negative")
    try:
        program = _program(source.stem.replace("-", "_"), whole, dtype, columns, given)
        if delay:
            program.delay_by(delay)
        program.translate()
    except Untranslatable as error:
        raise RuleError(REFUSAL, str(error)) from None
    contents = {
        source: texts.source(program, filter, source.stem),
        header: texts.header(program, filter, source.stem, notes or {}, given is not None),
    }
    if test:
        pair = self_test if isinstance(self_test, tuple | list) else None
        vectors = vectors_for(program, whole, given, pair)
        contents[test] = self_test_text(program, vectors, source.stem)
    source.parent.mkdir(parents=True, exist_ok=True)
    check_outputs(*contents)
    for file, text in contents.items():
        write_text(file, text)
    memory = texts.Memory.of(program)
    return Exported(filter, source, header, test, program.sample_type, memory, program.scaling)


def files_at(path: PathLike, with_test: bool) -> tuple[Path, Path, Path | None]:
    """The C file, the header and the self-test. Refuses a bad name, and others' files."""
    given = Path(path)
    stem = given.stem if given.suffix in (".c", ".h") else given.name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", stem):
        raise ValueError(
            f"{stem!r} cannot name C functions: start with a letter, and use only letters, digits, "
            "_ and -"
        )
    if stem.lower() in _STANDARD_HEADERS or any(map(names.is_reserved, (stem, f"{stem}_t"))):
        raise ValueError(f"{stem!r} has a meaning in C already; choose another name")
    source, header, test = (given.with_name(stem + end) for end in (".c", ".h", "_test.c"))
    for file in (source, header, test) if with_test else (source, header):
        if file.is_file() and texts.MARK.encode() not in file.read_bytes():
            raise FileExistsError(f"{file} was not written by adaptlab; choose another name")
    return source, header, test if with_test else None


def _program(
    name: str, filter: Filter, dtype: DTypeLike | None, channels: int, weights: Array | None
) -> Program:
    if not any(isinstance(each, FixedPoint) for each in describe(filter).layers):
        samples = _floating_type(filter, dtype, weights)
        double = np.result_type(samples, float).type
        signal = replace(filter.signal, channels=channels, dtype=double, sliding=True)
        return Floating(name, filter.prepared(signal), weights, samples)
    if not isinstance(filter, FixedPoint):
        remedy = ": for several outputs, run one for each" * (filter.output_count > 1)
        raise ValueError(f"a FixedPoint is exported alone{remedy}")
    words = np.dtype(np.int16 if filter.bits <= 16 else np.int32)
    if dtype is not None and np.dtype(dtype) != words:
        raise ValueError(f"the samples of {filter} are {words}, so leave out dtype")
    return Fixed(name, filter.prepared(replace(filter.signal, channels=channels)), weights)


def _floating_type(filter: Filter, dtype: DTypeLike | None, weights: Array | None) -> np.dtype[Any]:
    usual = np.float32 if filter.single_precision else np.float64
    samples: np.dtype[Any] = np.dtype(usual if dtype is None else dtype)
    if samples not in (np.float32, np.float64, np.complex64, np.complex128):
        raise ValueError(
            f"dtype must be float32, float64, complex64 or complex128, not {samples}. "
            "For integers, export a FixedPoint"
        )
    is_complex = filter.is_complex or (weights is not None and np.iscomplexobj(weights))
    return np.result_type(samples, np.complex64) if is_complex else samples

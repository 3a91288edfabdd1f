"""Other people's filters. Each function prepares its input and returns the call to be timed."""

import ctypes
import ctypes.util
import importlib
import importlib.metadata
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array

Work = Callable[[], Array]  # Returns the errors.

C_FLAGS = ["-O3", "-march=native", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
GCC_FLAGS = ["--param", "avoid-fma-max-bits=0"]  # On Zen, GCC would otherwise not fuse the sums.
COMPILER = os.environ.get("CC", "cc")
SPEEX_SET_RATE = 24


class Missing(Exception):
    """A peer that is not installed."""


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(f"needs the Python package {name}") from None


def _library(name: str) -> ctypes.CDLL:
    if not (path := ctypes.util.find_library(name)):
        raise Missing(f"needs lib{name}")
    return ctypes.CDLL(path)


def _built(*arguments: Any) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peer.so"
        flags = C_FLAGS + GCC_FLAGS * ("clang" not in _compiler_version())
        subprocess.run(
            [COMPILER, *flags, "-shared", "-fPIC", *arguments, "-o", library], check=True
        )
        return ctypes.CDLL(library)


def _compiler_version() -> str:
    try:
        return subprocess.check_output([COMPILER, "--version"], text=True).splitlines()[0]
    except FileNotFoundError:
        raise Missing("needs a C compiler") from None


@cache
def _our_c() -> ctypes.CDLL:
    return _built(Path(__file__).with_suffix(".c"))


@cache
def _cmsis() -> ctypes.CDLL:
    """Built here with the flags of our own C, since its wheel is built for any processor."""
    if not (root := os.environ.get("CMSIS_DSP")):
        raise Missing("set CMSIS_DSP to the folder of its source")
    sources = [f"{root}/Source/FilteringFunctions/arm_lms{part}_f32.c" for part in ("", "_init")]
    return _built("-D__GNUC_PYTHON__", f"-I{root}/Include", f"-I{root}/PrivateInclude", *sources)


def versions() -> dict[str, str]:
    """Of each peer that is installed, with how it was built."""
    found = {}
    with suppress(Missing):
        found["C loops, CMSIS-DSP"] = f"{_compiler_version()}, {' '.join(C_FLAGS + GCC_FLAGS)}"
    if root := os.environ.get("CMSIS_DSP"):
        found["CMSIS-DSP"] = f"the source in {Path(root).name}"
    with suppress(Missing):
        version = _call(_library("liquid").liquid_libversion, returns=ctypes.c_char_p)
        found["liquid-dsp"] = f"{version.decode()}, as the system builds it"
    if path := ctypes.util.find_library("speexdsp"):
        found["SpeexDSP"] = f"{path}, as the system builds it"
    for name in ("padasip", "pyroomacoustics"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def _call(function: Any, *arguments: Any, returns: Any = None) -> Any:
    kinds = {int: ctypes.c_size_t, float: ctypes.c_double, np.ndarray: lambda array: array.ctypes}
    function.restype = returns
    return function(*(kinds.get(type(each), lambda same: same)(each) for each in arguments))


def _create(constructor: Any, *arguments: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(_call(constructor, *arguments, returns=ctypes.c_void_p))


def _aligned_zeros(length: int, dtype: Any) -> Array:
    """On a cache line, as ours are: weights that straddle them would slow the C loop."""
    spare = np.zeros(length + 64, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:length]


def c_lms(x: Array, d: Array, taps: int, step: float, fused: bool = False) -> Work:
    loop = getattr(_our_c(), f"{'fused_' * fused}lms_{x.dtype}")
    line = np.pad(x, (taps - 1 + fused, 0))

    def work() -> Array:
        error = np.empty_like(d)
        _call(loop, line, d, error, _aligned_zeros(taps, x.dtype), len(d), taps, step)
        return error

    return work


@numba.njit(fastmath={"reassoc", "contract"})
def _numba_loop(line: Array, d: Array, taps: int, step: float) -> Array:
    weights, error = np.zeros(taps), np.empty_like(d)
    for n in range(len(d)):
        x, output = line[n : n + taps], 0.0
        for k in range(taps):
            output += weights[k] * x[k]
        error[n] = d[n] - output
        gain = step * error[n]
        for k in range(taps):
            weights[k] += gain * x[k]
    return error


def numba_lms(x: Array, d: Array, taps: int, step: float) -> Work:
    line = np.pad(x, (taps - 1, 0))
    return lambda: _numba_loop(line, d, taps, step)


def cmsis_lms(x: Array, d: Array, taps: int, step: float, block: int = 16_384) -> Work:
    """In blocks that are long enough to hide the calls, and short enough for the cache."""
    library = _cmsis()

    def work() -> Array:
        filter, weights = np.zeros(8), _aligned_zeros(taps, np.float32)
        line, output, error = np.zeros(taps + block, np.float32), d[:block].copy(), np.empty_like(d)
        _call(library.arm_lms_init_f32, filter, taps, weights, line, ctypes.c_float(step), block)
        for n in range(0, len(x), block):
            count = min(block, len(x) - n)
            _call(library.arm_lms_f32, filter, x[n:], d[n:], output, error[n:], count)
        return error

    return work


def padasip_by_sample(x: Array, d: Array, taps: int, step: float) -> Work:
    """Its `adapt` alone, which is given each regressor ready made and reports no error."""
    kind = _module("padasip").filters.FilterNLMS
    samples = list(zip(d, sliding_window_view(np.pad(x, (taps - 1, 0)), taps).copy(), strict=True))

    def work() -> Array:
        filter = kind(taps, mu=step, w="zeros")
        for desired, regressor in samples:
            filter.adapt(desired, regressor)
        return filter.w[::-1]

    return work


def padasip(name: str, x: Array, d: Array, taps: int, **parameters: float) -> Work:
    kind = getattr(_module("padasip").filters, name)
    regressors = sliding_window_view(np.pad(x, (taps - 1, 0)), taps).copy()
    return lambda: kind(taps, w="zeros", **parameters).run(d, regressors)[1]


def pyroomacoustics(name: str, x: Array, d: Array, taps: int, **parameters: Any) -> Work:
    kind = getattr(_module("pyroomacoustics").adaptive, name)

    def work() -> Array:
        filter, history = kind(taps, **parameters), np.empty((len(x), taps))
        for n in range(len(x)):  # It reports no errors, so they come from its weights.
            history[n] = filter.w
            filter.update(x[n], d[n])
        regressors = sliding_window_view(np.pad(x, (taps - 1, 0)), taps)[:, ::-1]
        return d - np.einsum("nk,nk->n", history, regressors)

    return work


def liquid(name: str, x: Array, d: Array, taps: int, bandwidth: float) -> Work:
    """Its "eqlms" is NLMS. The bandwidth is the step, or for "eqrls" the forgetting factor."""
    library, loop = _library("liquid"), _our_c().liquid_loop
    verbs = "create", "set_bw", "destroy", "push", "execute", "step"
    create, set_bandwidth, destroy, *steps = (getattr(library, f"{name}_rrrf_{v}") for v in verbs)

    def work() -> Array:
        filter, error = _create(create, np.zeros(taps, np.float32), taps), np.empty_like(d)
        _call(set_bandwidth, filter, ctypes.c_float(bandwidth))
        _call(loop, filter, *steps, x, d, error, len(d))
        _call(destroy, filter)
        return error

    return work


def speex(x: Array, d: Array, taps: int, block: int, rate: int) -> Work:
    library, loop = _library("speexdsp"), _our_c().speex_loop
    x, d = (np.round(32767 * signal).astype(np.int16) for signal in (x, d))

    def work() -> Array:
        state, error = _create(library.speex_echo_state_init, block, taps), np.zeros_like(d)
        _call(library.speex_echo_ctl, state, SPEEX_SET_RATE, ctypes.byref(ctypes.c_int(rate)))
        _call(loop, state, library.speex_echo_cancellation, x, d, error, len(d), block)
        _call(library.speex_echo_state_destroy, state)
        return error / 32767

    return work


def multiply_adds() -> Callable[[], int]:
    """Work at the core's peak in double precision, which returns how many it did."""
    loop = _our_c().multiply_adds
    return lambda: _call(loop, 10**7, 0.5, np.zeros(1), returns=ctypes.c_size_t)

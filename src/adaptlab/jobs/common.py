"""Small steps that several jobs take."""

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import Stream


def fill_delay_line(stream: Stream, reference: Array) -> None:
    """Feed samples without learning, so that no update sees a regressor padded with zeros."""
    stream.frozen = True
    stream.process(reference, np.zeros(len(reference)))
    stream.frozen = False


def checked_signal(name: str, values: ArrayLike, dimensions: tuple[int, ...], least: int) -> Array:
    """Samples in double precision, at least `least` of them, that are not all the same."""
    array = checks.samples(name, values, dimensions)
    if len(array) < least:
        raise ValueError(f"{name} has {len(array)} samples, and at least {least} are needed")
    constant = np.atleast_1d((array == array[0]).all(axis=0))
    if constant.any():
        which = f"channel {constant.argmax() + 1} of {name}" if len(constant) > 1 else name
        raise ValueError(f"{which} is constant, so there is nothing to learn from")
    return array.astype(np.result_type(array, float), copy=False)


def most_active(x: Array, length: int) -> slice:
    """The stretch in which the signal moves most, so that a trial is not spent on silence.

    Each half counts, since a trial learns from the first and is scored on the second.
    """
    if len(x) <= length:
        return slice(0, len(x))
    half = length // 2
    spreads = x[: len(x) // half * half].reshape(-1, half, x[0].size).std(axis=1).sum(axis=1)
    floored = spreads + 1e-3 * spreads.max()
    start = half * int(np.argmax(floored[:-1] * floored[1:]))
    return slice(start, start + length)


def share_explained(misfit: float) -> str:
    """One less the misfit, as a percentage that is never rounded up to the whole."""
    return f"{1 - misfit:.2%}" if misfit >= 1e-4 else "over 99.99%"


def counted(count: int, noun: str = "sample") -> str:
    return f"{count} {noun}" + "s" * (count != 1)

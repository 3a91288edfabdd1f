"""A whitener that adapts as the samples arrive, for the prediction-error method.

Fit it to what a canceller leaves, and learn from the reference and the desired signal as it
filters them. The path between them is the same, but drift, rumble and tones no longer decide the
fit. The functions are for compiled code, on a record made from `new_whitener`.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.primitives import add_scaled, copy, energy, fill, inner
from adaptlab.compiled.views import window

DEPTH = 1e-12  # The least share of a block's power that it may leave, so that a pure tone is safe.


def new_whitener(order: int, block: int, dtype: DTypeLike = float) -> dict[str, Array]:
    """It passes everything at first. `block` is the most new samples that one `fit` is given."""
    return {
        "coefficients": np.eye(1, order + 1, dtype=dtype)[0],  # The first is always one.
        "cross": np.zeros(order, dtype),  # Fading sums for each stage of the lattice.
        "energies": np.zeros(order),
        "errors": np.zeros((2, order + block), dtype),  # Scratch: forward and backward.
    }


@outlined
def whiten(coefficients: Array, samples: Array, result: Array) -> None:
    """Filter `samples`, which start one order of the whitener before `result` does."""
    order = len(coefficients) - 1
    fill(result, 0.0)
    for k in range(order + 1):
        add_scaled(result, coefficients[k], window(samples, order - k, len(result)))


@outlined
def fit(whitener: Any, samples: Array, memory: float, floor: float) -> None:
    """Take in a block by Burg's method. `samples` start one order before it.

    Past blocks fade by `memory`. Each counts alike however loud it is, so a spike spoils nothing.
    It fits as though white noise of power `floor` were added, and so ignores what is weaker.
    """
    a, forward, backward = whitener.coefficients, whitener.errors[0], whitener.errors[1]
    order = len(a) - 1
    count = len(samples) - order
    noise = count * floor + DEPTH * energy(samples)
    whiten(a, samples, window(forward, 0, count))
    size = energy(window(forward, 0, count)) + noise
    if not size > 0:
        return
    copy(window(forward, 0, len(samples)), samples)
    copy(window(backward, 0, len(samples)), samples)
    fill(a[1:], 0.0)
    for m in range(1, order + 1):
        f, b = window(forward, m, len(samples) - m), window(backward, 0, len(samples) - m)
        cross, total = inner(b, f), energy(f) + energy(b) + 2 * noise * energy(a)
        for k in range(1, m):
            cross += noise * a[k] * a[m - k]
        whitener.cross[m - 1] = memory * whitener.cross[m - 1] + cross / size
        whitener.energies[m - 1] = memory * whitener.energies[m - 1] + total / size
        reflection = -2 * whitener.cross[m - 1] / whitener.energies[m - 1]
        for n in range(len(f)):
            f[n], b[n] = f[n] + reflection * b[n], b[n] + reflection.conjugate() * f[n]
        for k in range(m // 2 + 1):
            low, high = a[k], a[m - k]
            a[k] = low + reflection * high.conjugate()
            a[m - k] = high + reflection * low.conjugate()

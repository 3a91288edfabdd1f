"""Between a signal and the slow complex amplitudes of the harmonics of one phase.

Harmonic a·K + b has the carrier exp(i·a·K·phase) · exp(i·b·phase). So two sets of √H carriers and
a product of matrices do the work of H, which makes hundreds of harmonics cheap.
"""

import math
from collections.abc import Iterator

import numpy as np

from adaptlab.checks import Array

CHUNK = 2**13  # Samples at a time, whose carriers stay in the processor's cache.


def demodulated(signal: Array, phase: Array, orders: Array, hop: int) -> Array:
    """Amplitudes by harmonic and frame. Frame j is a triangular window on hops j and j + 1.

    That window has a double null at each frequency that would alias onto a harmonic.
    """
    hops = len(signal) // hop
    blocks = signal[: hops * hop].reshape(hops, 1, 1, hop)
    ramp = (np.arange(hop) + 0.5) / hop
    halves = 2 / hop * np.stack([ramp, 1 - ramp])[:, None]
    parts = []
    for span, coarse, fine in _carriers(-phase[: hops * hop].reshape(hops, hop), orders):
        shifted = (blocks[span] * halves * coarse[:, None]).reshape(len(fine), -1, hop)
        parts.append((shifted @ fine.transpose(0, 2, 1)).reshape(len(fine), 2, -1))
    rising, falling = np.concatenate(parts)[..., orders - orders[0]].transpose(1, 2, 0)
    return np.asarray(rising[:, :-1] + falling[:, 1:])


def modulated(amplitudes: Array, phase: Array, orders: Array, hop: int) -> Array:
    """The waveform whose amplitudes run in straight lines from one frame's middle to the next."""
    hops = -(-len(phase) // hop)
    beyond = (0, 0), (1, hops - amplitudes.shape[1])  # The lines run on to the ends.
    edges = np.pad(amplitudes, beyond, "reflect", reflect_type="odd").T
    ramp = (np.arange(hop) + 0.5) / hop
    angles = np.pad(phase, (0, -len(phase) % hop)).reshape(hops, hop)
    waveform = np.empty((hops, hop))
    for span, coarse, fine in _carriers(angles, orders):
        ends = np.zeros((len(fine), 2, coarse.shape[1] * fine.shape[1]), complex)
        ends[..., orders - orders[0]] = np.stack([edges[:-1][span], edges[1:][span]], axis=1)
        sums = (ends.reshape(len(fine), -1, fine.shape[1]) @ fine).reshape(len(fine), 2, -1, hop)
        first, last = np.einsum("jean,jan->ejn", sums, coarse).real
        waveform[span] = first + ramp * (last - first)
    return waveform.ravel()[: len(phase)]


def _carriers(angles: Array, orders: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Some rows of `angles`, and their two sets of carriers by row, order and sample."""
    count = int(orders[-1] - orders[0]) + 1
    stride, rows = math.isqrt(2 * count - 1), max(1, CHUNK // angles.shape[1])
    for start in range(0, len(angles), rows):
        span = slice(start, start + rows)
        turn = np.exp(1j * angles[span])
        fine = _powers(np.ones_like(turn), turn, stride)
        first = turn if orders[0] == 1 else np.exp(1j * orders[0] * angles[span])
        yield span, _powers(first, fine[:, -1] * turn, -(-count // stride)), fine


def _powers(first: Array, ratio: Array, count: int) -> Array:
    """Multiplying is far quicker than `exp`."""
    powers = np.empty((len(first), count, first.shape[1]), complex)
    powers[:, 0] = first
    for k in range(1, count):
        np.multiply(powers[:, k - 1], ratio, out=powers[:, k])
    return powers

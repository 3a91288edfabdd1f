"""A clock offset that the signal's band edges did not show, measured from the symbols instead."""

import numpy as np
import scipy.fft

from adaptlab.jobs.equalize.scoring import SHUT, Score

PARTS = 8
"""The open eye is cut into this many, and the channel's delay is measured in each."""
FRAME = 32
"""Symbols to a transform. The delay may move by a few of them from one part to the next."""
MOST_SYMBOLS = 1 << 18
LEAST_DELAY = 0.05
"""Symbols. A smaller change in all shuts no eye."""
CLEAR = 4
"""Standard errors by which the drift must differ from none."""


def drift(score: Score) -> float | None:
    """By what share the symbols come more slowly than the clock ticks, before the eye shuts."""
    tracked, receiver = score.tracked, score.tracked.receiver
    stop = min(score.edges[np.append(score.expected >= SHUT, True).argmax()], MOST_SYMBOLS)
    parts = min(PARTS, stop // FRAME)
    if receiver.clock.is_measured or parts < 4:
        return None
    count, phases = stop // (parts * FRAME) * parts * FRAME, receiver.clock.phases
    samples = receiver.samples[receiver.first * phases :][: count * phases]
    received = scipy.fft.fft(samples.reshape(parts, -1, FRAME * phases, samples.shape[1]), axis=2)
    carrier = np.exp(2j * np.pi * receiver.carrier * np.arange(count) - 1j * tracked.turns[:count])
    sent = scipy.fft.fft((tracked.targets[:count] * carrier).reshape(parts, -1, FRAME))
    responses = scipy.fft.fftshift((received * np.tile(sent.conj(), phases)[..., None]).sum(1), 1)
    # A delay tilts the phase of the channel's response: compare bins a quarter of the band apart.
    changes = (responses[1:] * responses[:-1].conj()).sum(axis=2)
    tilts = np.angle((changes[:, FRAME // 4 :] * changes[:, : -FRAME // 4].conj()).sum(axis=1))
    delays = np.cumsum(np.r_[0, -tilts * 4 / (2 * np.pi)])
    (slope, _), covariance = np.polyfit(np.arange(parts) * count / parts, delays, 1, cov=True)
    is_clear = abs(slope) > max(CLEAR * covariance[0, 0] ** 0.5, LEAST_DELAY / count)
    return float(slope) if is_clear else None

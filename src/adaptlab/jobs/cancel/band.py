"""Limiting a recording to a band of frequencies, with no delay."""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.spectra import Convolver
from adaptlab.jobs.cancel.recording import Recording

TRANSITION = 0.2  # An edge's width, as a share of its frequency or of the band's width if less.
KAISER_SHAPE = 5.7  # 60 dB outside the band, from a window as long as 3.6 over an edge's width.
MAX_HALF_LENGTH = 2**17


def band_limited(recording: Recording, low: float, high: float) -> Recording:
    """From `low` to `high` cycles a sample, at either sign of frequency. Gaps stay gaps."""
    width = TRANSITION * min(low or high, high - low)
    half = min(math.ceil(1.8 / width), MAX_HALF_LENGTH, len(recording))
    # The edges lie outside the band, so that all of it is cleaned.
    low, high = max(low - width / 2, 0), min(high + width / 2, 0.5)
    lags = np.arange(-half, half + 1)
    ideal = 2 * high * np.sinc(2 * high * lags) - 2 * low * np.sinc(2 * low * lags)
    taps = (ideal * np.kaiser(len(lags), KAISER_SHAPE))[:, None]

    def read(span: slice) -> Array:
        block, gaps = recording.filled(span.start - half, span.stop + half)
        passed = [Convolver(column[:, None], len(taps)).convolve(taps) for column in block.T]
        return np.where(gaps[half:-half], np.nan, np.transpose(passed))

    return recording.derived(read, recording.shape)

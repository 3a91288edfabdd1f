"""Draws docs/images/equalize.png: 16-QAM through echoes, with clock and carrier offsets."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter, resample, resample_poly

import adaptlab as al
from adaptlab.report.equalize import constellation_figure

rng = np.random.default_rng(0)
sent = rng.choice(al.constellation("qam16"), 3000)
wave = resample(resample_poly(lfilter([0.2, 1j, 0.4 - 0.3j], 1, sent), 4, 1), 9377)
received = wave * np.exp(0.004j * np.arange(9377)) + 0.04 * rng.normal(size=(9377, 2)) @ [1, 1j]

drawing = constellation_figure(al.equalize(received, sent[:100]), received)
drawing.savefig(Path(__file__).parent.parent / "images" / "equalize.png", dpi=80)

import numpy as np
import pytest
from filters.catalogue import coloured
from scipy import signal

from adaptlab.dsp.spectra import filtered, periodogram, segment_spectra, vertex


@pytest.mark.parametrize("kind", [float, complex])
def test_spectra_are_scipys(kind):
    x = coloured(np.random.default_rng(0), 2048, pole=0.9, kind=kind)
    options = {"detrend": False, "return_onesided": False}
    welch = signal.welch(x, window=("kaiser", 13.5), nperseg=128, **options)[1]
    ours = np.mean(abs(segment_spectra(x, 128)) ** 2, axis=0)
    np.testing.assert_allclose(ours, welch[: len(ours)])
    whole = signal.periodogram(x, nfft=4096, **options)[1]
    np.testing.assert_allclose(periodogram(x, 2), len(x) * whole)


def test_the_vertex_of_a_parabola():
    assert vertex(*-((np.arange(-1, 2) - 0.3) ** 2)) == pytest.approx(0.3)
    assert vertex(1, 0, 2) == 0


def test_a_high_pass_takes_drift_off_to_the_very_ends():
    n = np.arange(3001)
    tone = np.cos(np.pi * n / 10)
    passed = filtered(tone + n / 100, lambda at: np.interp(abs(at), [0.01, 0.02], [0, 1]), 1000)
    np.testing.assert_allclose(passed, tone, atol=0.01)

import numpy as np
import pytest
from filters.catalogue import coloured
from scipy import signal

from adaptlab.dsp.convolution import convolve, correlate
from adaptlab.dsp.resampling import resampled
from adaptlab.dsp.spectra import coherence, periodogram, segment_spectra, vertex
from adaptlab.dsp.zero_phase import band_limited, filtered


@pytest.mark.parametrize("kind", [float, complex])
def test_spectra_are_scipys(kind):
    x = coloured(np.random.default_rng(0), 2048, pole=0.9, kind=kind)
    options = {"detrend": False, "return_onesided": False}
    welch = signal.welch(x, window=("kaiser", 13.5), nperseg=128, **options)[1]
    ours = np.mean(abs(segment_spectra(x, 128)) ** 2, axis=0)
    np.testing.assert_allclose(ours, welch[: len(ours)])
    whole = signal.periodogram(x, nfft=4096, **options)[1]
    np.testing.assert_allclose(periodogram(x, 2), len(x) * whole)


def test_coherence_is_scipys_and_is_clear_only_where_it_is_real():
    x, noise = np.random.default_rng(1).normal(size=(2, 8192))
    y = signal.sosfilt(signal.butter(8, 0.3, output="sos"), x) + 0.1 * noise
    ours, clear = coherence(*segment_spectra(np.array([x, y]), 128))
    theirs = signal.coherence(x, y, window=("kaiser", 13.5), nperseg=128, detrend=False)[1]
    np.testing.assert_allclose(ours, theirs)
    assert clear[:20].all()
    assert not clear[32:].any()


def test_a_resampled_tone_keeps_its_phase_and_its_gap():
    tone = np.sin(0.3 * np.arange(-100, 2000))[:, None]
    tone[1100] = np.nan
    places = 10.25 + 1.5 * np.arange(1000)
    read = resampled(lambda span: tone[span.start + 100 : span.stop + 100], 10.25, 1.5, 1000)[:, 0]
    np.testing.assert_array_equal(np.isnan(read), np.rint(places) == 1000)
    away = abs(places - 1000) > 50
    np.testing.assert_allclose(read[away], np.sin(0.3 * places[away]), atol=1e-3)


def test_the_vertex_of_a_parabola():
    assert vertex(*-((np.arange(-1, 2) - 0.3) ** 2)) == pytest.approx(0.3)
    assert vertex(1, 0, 2) == 0


def test_a_high_pass_takes_drift_off_to_the_very_ends():
    n = np.arange(3001)
    tone = np.cos(np.pi * n / 10)
    passed = filtered(tone + n / 100, lambda at: np.interp(abs(at), [0.01, 0.02], [0, 1]), 1000)
    np.testing.assert_allclose(passed, tone, atol=0.01)


@pytest.mark.parametrize(
    "tone", [np.sin(0.7 * np.arange(4000) + 1), np.exp(0.7j * np.arange(4000))]
)
def test_a_narrow_band_passes_a_tone_to_the_very_ends(tone):
    np.testing.assert_allclose(band_limited(tone, 0.1, 0.12), tone, atol=0.01)


@pytest.mark.parametrize("taps", [5, 300, 990])
def test_convolution_is_numpys_by_either_route(taps):
    rng = np.random.default_rng(0)
    x, pattern = rng.normal(size=1000), coloured(rng, taps, pole=0, kind=complex)
    np.testing.assert_allclose(convolve(x, pattern), np.convolve(x, pattern)[:1000])
    np.testing.assert_allclose(correlate(x, pattern), np.correlate(x, pattern))

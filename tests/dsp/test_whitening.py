import numpy as np
import pytest
from dsp.views import own_view
from filters.catalogue import coloured
from scipy import signal

from adaptlab.dsp.delay import innovations, phase_correlation
from adaptlab.dsp.whitening import flat, whitener_for, widened

N = np.arange(8000)
NUISANCES = {
    "drift": 1e3 * np.exp(-N / 5000),
    "step": 1e3 * (N > 3000),
    "spike": 1e5 * (N == 3000),
    "tone": 100 * np.sin(0.7 * N),
}


@pytest.mark.parametrize("kind", [float, complex])
def test_the_whitener_of_an_autoregression_is_its_denominator(kind):
    poles = np.array([1, -1.2, 0.5]) * (np.exp(0.3j * np.arange(3)) if kind is complex else 1)
    x = signal.lfilter([1], poles, coloured(np.random.default_rng(0), len(N), pole=0, kind=kind))
    # Each weight has a standard error of under 1 / sqrt(4000).
    np.testing.assert_allclose(own_view(x, order=2).whitener, poles, atol=0.06)
    spectrum = abs(signal.freqz(1, poles, 512, whole=True)[1]) ** 2
    found = whitener_for(spectrum if kind is complex else spectrum[:257], 2, kind is float)
    np.testing.assert_allclose(found, poles, atol=1e-9)


@pytest.mark.parametrize("name", NUISANCES)
def test_a_nuisance_is_all_but_gone_from_the_view(name):
    x = np.random.default_rng(1).normal(size=len(N)) + NUISANCES[name]
    view = own_view(x)
    assert view.kept.mean() > 0.98
    assert np.var(view(x)) < 1.2


@pytest.mark.parametrize("name", NUISANCES)
@pytest.mark.parametrize("which", [0, 1])
def test_a_nuisance_in_either_signal_leaves_the_delay(name, which):
    x, noise = np.random.default_rng(2).normal(size=(2, len(N)))
    pair = [x, np.roll(x, 123) + 3 * noise]
    pair[which] = pair[which] + NUISANCES[name]
    x, y = (innovations(each)[0] for each in pair)
    assert phase_correlation(x[:, None], y, np.arange(-500, 500)).argmax() == 623


def test_a_dropout_is_flat_and_a_coarse_sensors_steps_are_not():
    x = np.random.default_rng(3).normal(size=len(N))
    lost = (N >= 2000) & (N < 2100)
    np.testing.assert_array_equal(flat(x * ~lost), lost)
    assert not flat(np.round(5 * np.sin(N / 300))).any()


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 3), (2, 5), (4, 1), (3, 0)])
def test_marks_are_widened_by_just_so_much(before, after):
    marked = np.flatnonzero(widened(N == 10, before, after))
    np.testing.assert_array_equal(marked, np.arange(10 - before, 11 + after))

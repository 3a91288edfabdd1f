import numpy as np
import pytest
from scipy import linalg, signal

from adaptlab.compiled.records import Attributes, Record
from adaptlab.dsp.adaptive_whitening import fit, new_whitener, whiten

ORDER, BLOCK = 6, 500


def fitted(samples, floor=0.0):
    """Run as plain Python. The live cancellers' tests run it compiled."""
    whitener = Attributes(Record(new_whitener(ORDER, BLOCK, samples.dtype)))
    for start in range(0, len(samples) - ORDER - BLOCK + 1, BLOCK):
        fit(whitener, samples[start : start + ORDER + BLOCK], 1.0, floor)
    return whitener.coefficients


@pytest.mark.parametrize("floor", [0, 2])
@pytest.mark.parametrize("denominator", [[1, -1.2, 0.7], [1, -0.5 - 0.6j, 0.2j]])
def test_it_solves_the_yule_walker_equations_with_the_floor_added(denominator, floor):
    response = signal.lfilter([1], denominator, np.eye(1, 300)[0])
    lags = np.array([np.vdot(response[: 300 - k], response[k:]) for k in range(ORDER + 1)])
    lags[0] += floor
    expected = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
    samples = signal.lfilter([1], denominator, np.random.default_rng(0).normal(size=40_000))
    # A coefficient's deviation is under 2 / √40,000.
    np.testing.assert_allclose(fitted(samples, floor), expected, atol=0.04)


def test_an_offset_and_a_tone_go_and_a_spike_does_not_bring_them_back():
    n = np.arange(5000)
    nuisance = 1e3 + 100 * np.sin(0.7 * n)
    samples = nuisance + np.random.default_rng(0).normal(size=len(n)) + 1e7 * (n == 4200)
    coefficients, left = fitted(samples), np.empty(len(n) - ORDER)
    whiten(coefficients, nuisance, left)
    np.testing.assert_allclose(left, np.convolve(nuisance, coefficients, "valid"), atol=1e-9)
    assert abs(left).max() < 1

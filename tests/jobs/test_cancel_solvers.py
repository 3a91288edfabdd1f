"""The batch solvers, against plain matrices."""

import numpy as np
import pytest
from filters.catalogue import coloured

from adaptlab.dsp.convolution import Convolver
from adaptlab.dsp.spectra import istft, stft
from adaptlab.dsp.toeplitz import Toeplitz
from adaptlab.jobs.cancel.piece import Piece, Window
from adaptlab.jobs.cancel.regression import TwoSidedRLS, fixed_paths
from adaptlab.jobs.cancel.weighted import WeightedFit

pytestmark = pytest.mark.parametrize("kind", [float, complex])
TAPS, LENGTH = 6, 1600


def regressors(x):
    return np.hstack([x[TAPS - 1 - k : len(x) - k] for k in range(TAPS)])


def problem(kind, noise=0.1):
    rng = np.random.default_rng(0)
    x = np.column_stack([coloured(rng, LENGTH + TAPS - 1, pole=0.7, kind=kind) for _ in range(2)])
    path = coloured(rng, 2 * TAPS, pole=0, kind=kind) / 8
    desired = regressors(x) @ path + noise * coloured(rng, LENGTH, pole=0, kind=kind)
    return Piece(x, desired, np.ones(LENGTH, bool), Window(0, TAPS), 100, x, np.ones(1)), path


def test_the_convolver_is_the_matrix_of_regressors(kind):
    piece, path = problem(kind)
    line, matrix = Convolver(piece.reference, TAPS), regressors(piece.reference)
    np.testing.assert_allclose(line.convolve(path.reshape(TAPS, 2)), matrix @ path, atol=1e-10)
    np.testing.assert_allclose(
        line.correlate(piece.desired).ravel(), matrix.conj().T @ piece.desired
    )
    np.testing.assert_allclose(istft(stft(piece.desired, 64), piece.desired), piece.desired)


def test_the_toeplitz_matrix_is_the_correlation_of_a_padded_signal(kind):
    piece, path = problem(kind)
    rows = regressors(np.pad(piece.reference, ((TAPS - 1, TAPS - 1), (0, 0))))
    right = (rows.conj().T @ rows @ path + 3 * path).reshape(TAPS, 2)
    matrix = Toeplitz.of(piece.reference, TAPS, ridge=3)
    np.testing.assert_allclose(matrix @ path.reshape(TAPS, 2), right)
    np.testing.assert_allclose(matrix.solve(right).ravel(), path, atol=0.01)


def test_a_fixed_path_is_least_squares_and_its_errors_are_held_out(kind):
    piece, _ = problem(kind)
    piece.valid[500:700] = False
    (found,) = fixed_paths(piece, [piece.window])
    rows, valid = regressors(piece.reference), piece.valid
    whole = np.linalg.lstsq(rows[valid], piece.desired[valid])[0]
    np.testing.assert_allclose(found.path.weights.ravel(), whole, atol=1e-8)
    others = valid & (np.arange(LENGTH) >= 200)
    weights = np.linalg.lstsq(rows[others], piece.desired[others])[0]
    np.testing.assert_allclose(found.error[:200], (piece.desired - rows @ weights)[:200], atol=1e-8)


def test_a_weighted_fit_is_hardly_moved_by_a_loud_burst(kind):
    piece, path = problem(kind, noise=0.01)
    piece.desired[600:800] += 3 * np.random.default_rng(1).normal(size=200)
    fit = WeightedFit(piece)
    fit.fit_plainly()
    fit.refine(3)
    plain = np.linalg.lstsq(regressors(piece.reference), piece.desired)[0]
    assert np.linalg.norm(fit.weights.ravel() - path) < np.linalg.norm(plain - path) / 2


def test_no_held_out_error_gains_from_an_unrelated_reference(kind):
    piece, _ = problem(kind, noise=1e6)
    piece.desired[:] /= piece.desired.std()
    fit = WeightedFit(piece)
    assert np.var(fit.fit_plainly()) < 1  # What was fitted always seems to gain.
    fit.refine(1)
    assert min(np.var(each.error) for each in fit.candidates()) > 1
    assert np.var(TwoSidedRLS(piece.window, 100)(piece).error) > 1


def test_a_tracker_spends_no_weights_where_the_reference_is_faint(kind):
    piece, _ = problem(kind, noise=1e6)
    piece.desired[:] /= piece.desired.std()
    piece.reference[:] = (
        np.sin(0.3 * np.arange(len(piece.reference)))[:, None] + 0.01 * piece.reference
    )
    # A tone needs two of the twelve weights, and each adds about a memory's share of the power.
    assert np.var(TwoSidedRLS(piece.window, 100)(piece).estimate) < 3 / 100

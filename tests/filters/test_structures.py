"""Each structure against a plain NumPy statement, and on a plant of its own kind."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from filters.catalogue import STRUCTURES, every, power_db, regressors, system, usual, white
from filters.textbook import memory_polynomial_terms
from scipy.signal import lfilter

import adaptlab as al

NOISE = 0.01
LAW = al.NLMS(3, 0.3, regularization=0.1)


def nlms(rows, desired):
    weights = np.zeros(rows.shape[1], rows.dtype)
    for row, wanted in zip(rows, desired, strict=True):
        yield (error := wanted - weights @ row)
        weights += 0.3 * error * row.conj() / (0.1 + np.vdot(row, row).real)


def products(rows, order):
    places = range(rows.shape[1])
    terms = [t for k in range(1, order + 1) for t in combinations_with_replacement(places, k)]
    return np.column_stack([rows[:, term].prod(axis=1) for term in terms])


def signals(kind, channels=1, n=300):
    rng = np.random.default_rng(1)
    return white(rng, n, channels, kind=kind), white(rng, n, kind=kind)


def at_the_floor(error, within=1.0):
    return power_db(error[-2000:] / NOISE) < within


def test_volterra_is_its_law_on_the_products():
    x, d = signals(float, 2)
    expected = list(nlms(products(regressors(x, 3), 3), d))
    np.testing.assert_allclose(al.Volterra(LAW, 3).run(x, d).error, expected, atol=1e-9)


def test_a_memory_polynomial_is_its_law_on_the_terms():
    x, d = signals(complex, 2)
    result = al.MemoryPolynomial(LAW, 4).run(x, d, compiled=False)
    expected = list(nlms(memory_polynomial_terms(regressors(x, 3), 4), d))
    np.testing.assert_allclose(result.error, expected, atol=1e-9)
    assert result.weights.shape == (4, 3, 2)


@pytest.mark.parametrize("unit", [1e-5, 32768])
def test_a_memory_polynomial_finds_an_amplifier_in_any_units(unit):
    x, noise = signals(complex, n=6000)
    kernel = np.array([[1, 0.2j, -0.1], [0.05, 0, 0.02j], [-0.1j, 0.03, 0]])
    d = memory_polynomial_terms(regressors(x, 3), 3) @ kernel.ravel() + NOISE * noise
    weights = al.MemoryPolynomial(al.RLS(3), 3).run(unit * x[:, 0], unit * d).weights
    np.testing.assert_allclose(weights * unit ** np.arange(3.0)[:, None], kernel, atol=0.01)


@pytest.mark.parametrize("order", [5, 9])
def test_a_memory_polynomial_does_not_run_away_at_the_first_peaks(order):
    filter, peaks = al.MemoryPolynomial(al.RLS(8), order), []
    for seed in range(50):
        x, d = system(200, np.array([1, 0.3j]), seed=seed)
        x, d = x[30:], np.tanh(abs(d[30:])) * np.exp(1j * np.angle(d[30:]))
        peaks.append(abs(filter.run(x, d).error).max())
    assert max(peaks) < 10


def test_volterra_does_not_burst_at_the_first_peaks():
    for seed in range(50):
        x = np.random.default_rng(seed).normal(size=200)
        d = x + 0.2 * x**2 - 0.1 * np.roll(x, 1) ** 3 * (np.arange(200) > 0)
        assert abs(al.Volterra(al.RLS(3), order=5).run(x, d).error).max() < 3 * abs(d).max()


@pytest.mark.parametrize("unit", [1e-5, 1, 32768])
def test_volterra_reaches_the_floor_in_any_units(unit):
    rng = np.random.default_rng(0)
    x, kernel = rng.normal(size=8000), rng.normal(size=19) / 4
    d = products(regressors(x, 3), 3) @ kernel + NOISE * rng.normal(size=8000)
    filter = al.Volterra(al.RLS(3), order=3)
    result = filter.run(unit * x, d)
    assert at_the_floor(result.error)
    units = [unit ** len(term) for term in filter.terms()]
    np.testing.assert_allclose(result.weights * units, kernel, atol=3e-3)


def test_widely_linear_is_its_law_on_the_line_and_its_conjugate():
    x, d = signals(complex)
    rows = np.c_[regressors(x, 3), regressors(x, 3).conj()]
    np.testing.assert_allclose(al.WidelyLinear(LAW).run(x, d).error, list(nlms(rows, d)), atol=1e-9)


def test_widely_linear_undoes_an_imbalance_that_a_linear_filter_cannot():
    x, noise = signals(complex, n=6000)
    d = lfilter([1, 0.5j], 1, x[:, 0]) + lfilter([0.2, -0.1], 1, x[:, 0].conj()) + NOISE * noise
    result = al.WidelyLinear(al.NLMS(2, 0.1)).run(x, d)
    assert at_the_floor(result.error)
    np.testing.assert_allclose(result.weights, [1, 0.5j, 0.2, -0.1], atol=0.01)
    assert power_db(al.NLMS(2, 0.1).run(x, d).error[-2000:] / NOISE) > 25


@pytest.mark.parametrize("kind", [float, complex])
def test_random_features_approximate_kernel_lms(kind):
    x, d = signals(kind, n=60)
    rows, errors = regressors(x, 2), []
    for n in range(60):
        kernel = np.exp(-np.sum(abs(rows[:n] - rows[n]) ** 2, axis=1) / (2 * 1.5**2))
        errors.append(d[n] - 0.3 * kernel @ errors)
    filter = al.RandomFeatures(al.LMS(2, 0.3), features=40_000, bandwidth=1.5)
    # Each kernel value errs by about 1 / √features, and an output adds up to 60 of them.
    np.testing.assert_allclose(filter.run(x, d).error, errors, atol=4 * 0.3 * 60**0.5 / 200)


def test_random_features_reach_the_floor_on_a_smooth_nonlinearity():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.7, 1.7, 12_000)
    d = np.sin(x) * np.cos(np.r_[0, x[:-1]]) + NOISE * rng.normal(size=len(x))
    assert at_the_floor(al.RandomFeatures(al.RLS(2), features=64).run(x, d).error)


def test_decision_feedback_trains_on_the_symbols_and_then_on_its_decisions():
    (x, _), symbols = signals(complex), al.constellation("qpsk")
    sent = np.random.default_rng(2).choice(symbols, 300)
    weights, past, expected = np.zeros(5, complex), np.zeros(2, complex), []
    for n, line in enumerate(regressors(x, 3)):
        row = np.r_[line, -past]
        symbol = sent[n] if n < 150 else symbols[abs(symbols - weights @ row).argmin()]
        expected.append(symbol - weights @ row)
        weights += 0.3 * expected[-1] * row.conj() / (0.1 + np.vdot(row, row).real)
        past = np.r_[symbol, past[:-1]]
    stream = al.DecisionFeedback(LAW, 2, "qpsk").stream()
    errors = np.r_[stream.process(x[:150], sent[:150]).error, stream.process(x[150:]).error]
    np.testing.assert_allclose(errors, expected, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-4, 1, 3000])
def test_decision_feedback_opens_a_channel_with_a_null(unit):
    rng, symbols = np.random.default_rng(0), al.constellation("qpsk")
    sent = rng.choice(symbols, 50_000)
    received = lfilter([0.227, 0.46, 0.688, 0.46, 0.227], 1, sent)
    received = unit * (received + 10 ** (-29 / 20) * white(rng, len(sent), kind=complex))
    late = np.roll(sent, 10)
    stream = al.DecisionFeedback(al.RLS(11), feedback=6, constellation="qpsk").stream()
    stream.process(received[:1000], late[:1000])
    decided = stream.process(received[1000:])
    assert np.mean(abs(decided.output + decided.error - late[1000:]) > 0.1) < 1e-3


def test_pole_zero_follows_the_filtered_regressor():
    x, d = system(400, np.array([1, 0.5j, 0.3]))
    b, a, y, gradients, expected = (
        np.zeros(3, complex),
        np.zeros(2, complex),
        [0, 0],
        np.zeros((2, 5)),
        [],
    )
    for n, line in enumerate(regressors(x, 3)):
        row = np.r_[line, -y[-1], -y[-2]]
        y.append(np.r_[b, a] @ row)
        expected.append(d[n] - y[-1])
        gradients = np.array([row - a @ gradients, gradients[0]])
        balance = np.sum(abs(x[:n]) ** 2) / np.sum(abs(d[:n]) ** 2) if n else 1
        change = 0.02 * expected[-1] * gradients[0].conj()
        b = b + change[:3]
        if abs(np.roots(np.r_[1, a + balance * change[3:]])).max() < 1:
            a = a + balance * change[3:]
    np.testing.assert_allclose(al.PoleZero(al.LMS(3, 0.02)).run(x, d).error, expected, atol=1e-9)


def test_pole_zero_finds_random_resonances_without_bias_under_loud_noise():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        radius, angle = rng.uniform(0.5, 0.97), rng.uniform(0.2, 2.9)
        b, a = (
            10 ** rng.uniform(-3, 3) * rng.normal(size=2),
            [1, -2 * radius * np.cos(angle), radius**2],
        )
        x = rng.normal(size=40_000)
        clean = lfilter(b, a, x)
        noise = 0.5 * clean.std() * lfilter([0.6], [1, -0.8], rng.normal(size=len(x)))
        filter = al.PoleZero(al.RLS(2, 0.9997), poles=2)
        result = filter.run(x, clean + noise)
        # A misadjustment of 4 (1 − λ) / 2 at up to nine times the noise's mean density: −29 dB.
        assert (
            power_db(
                lfilter(*filter.coefficients(result.weights), x) / clean.std() - clean / clean.std()
            )
            < -23
        ), seed


def test_pole_zero_stays_stable_whatever_it_is_asked_for():
    x = np.random.default_rng(0).normal(size=3000)
    filter = al.PoleZero(al.RLS(2, 0.99), poles=3)
    history = filter.run(x, lfilter([1], [1, -1.002], x), history=True).history
    radii = [abs(np.roots(filter.coefficients(weights)[1])).max(initial=0) for weights in history]
    assert 0.99 < max(radii) < 1
    with pytest.raises(ValueError, match="unit circle"):
        filter.run(x, x, weights=[1, 0, -1.1, 0, 0])


def test_constrained_lms_is_frosts_algorithm():
    x, d = signals(complex, 2)
    rng = np.random.default_rng(3)
    matrix, response = white(rng, 2, 6, kind=complex), white(rng, 2, kind=complex)
    inverse = np.linalg.pinv(matrix)
    weights, expected = inverse @ response, []
    for row, wanted in zip(regressors(x, 3), d, strict=True):
        expected.append(wanted - weights @ row)
        weights = (np.eye(6) - inverse @ matrix) @ (weights + 0.02 * expected[-1] * row.conj())
        weights += inverse @ response
    result = al.Constrained(al.LMS(3, 0.02), matrix, response).run(x, d)
    np.testing.assert_allclose(result.error, expected, atol=1e-9)


@pytest.mark.parametrize("law", [al.RLS(5, 0.9999), al.NLMS(5, 0.02)], ids=str)
def test_a_beamformer_reaches_the_least_power_that_its_constraints_allow(law):
    rng = np.random.default_rng(0)
    wanted, jammer = rng.normal(size=(2, 60_000))
    x = np.column_stack([wanted + 3 * np.roll(jammer, k) for k in range(3)]) + 0.3 * rng.normal(
        size=(60_000, 3)
    )
    rows, matrix = regressors(x, 5), np.kron(np.eye(5), np.ones(3))
    steering = np.linalg.solve(rows.T @ rows, matrix.T)
    best = rows @ steering @ np.linalg.solve(matrix @ steering, np.eye(5)[2])
    result = al.Constrained(law).run(x)
    np.testing.assert_allclose(result.weights.sum(axis=1), np.eye(5)[2], atol=1e-12)
    assert abs(power_db(result.output[-10_000:]) - power_db(best[-10_000:])) < 0.2


@every(lambda rule: not issubclass(rule, al.FilteredX | al.GradientLattice))
def test_a_structure_takes_any_transversal_law(rule):
    x, d = signals(float, n=40)
    law = usual(rule, 2).replace(
        **{"regularization": 0.5} if "regularization" in rule(1).parameters() else {}
    )
    rows = np.c_[regressors(x, 2), regressors(x, 2)]
    inside = al.WidelyLinear(law).run(x, d, weights=np.zeros(4), compiled=False)
    assert power_db(inside.error - d) > -80
    if not law.follows_level:  # Otherwise each measures a level of its own.
        alone = law.replace(taps=1).run(rows, d, weights=np.zeros((1, 4)), compiled=False)
        np.testing.assert_allclose(inside.error, alone.error, atol=1e-9)


def test_a_structure_answers_for_the_parameters_of_its_law():
    filter = al.Volterra(al.AffineProjection(3), order=3).replace(step=0.1, taps=2, order=2)
    assert filter == al.Volterra(al.AffineProjection(2, step=0.1), 2)
    assert (filter.taps, filter.speed_parameter, filter.parameters()["step"]) == (2, "step", 0.1)
    assert str(STRUCTURES["pole-zero"]) == "PoleZero(RLS(taps=4), poles=1)"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: al.Volterra(3), "goes around a filter"),
        (lambda: al.Volterra(al.WidelyLinear(LAW)), "transversal"),
        (lambda: al.Volterra(al.FilteredX(2, 0.1)).stream(), "weights · x"),
        (lambda: al.Volterra(al.LMS(3)).stream(), "LMS needs a step"),
        (lambda: al.Volterra(al.RLS(1000), 5).stream(), "limited to"),
        (lambda: al.Constrained(LAW, [[1, 1, 1], [2, 2, 2]], [1, 2]), "follows from the others"),
        (lambda: al.Constrained(LAW, [[1, 1]], [1]).run([1.0]), "must have 3 columns"),
        (lambda: al.Volterra(LAW).run([1.0], [1.0], weights=[1, 2, 3]), "9 weights, but 3"),
        (lambda: al.Butterfly(LAW), "blind filter"),
        (lambda: al.Butterfly(al.CMA(3)).run([1.0]), "as many channels"),
    ],
)
def test_what_cannot_work_is_refused(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt()

"""The theory of any law: against closed forms, against plain NumPy filters, and what it refuses."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import integrate, signal, special

import adaptlab as al
from adaptlab import theory
from adaptlab.rules import energy

NOISE = 0.01


def plant(taps, size=1.0):
    shape = np.cos(np.arange(taps)) * 0.85 ** np.arange(taps)
    return size * shape / np.linalg.norm(shape)


def excess(f, scenario, **options):
    return theory.tracking(f, scenario, **options).excess_mse


def decibels(a, b):
    return 10 * np.log10(np.divide(a, b))


def simulate(move, scenario, steps, noise=None, pole=0.0, leak=0.0, runs=200):
    """The excess MSE of w ← (1 − leak) w + move(x, e), on a delay line of unit Gaussian AR(1)."""
    rng, taps = np.random.default_rng(0), len(scenario.plant)

    def gaussian(*shape):
        real = rng.normal(size=shape)
        return (real + 1j * rng.normal(size=shape)) / 2**0.5 if scenario.is_complex else real

    line = gaussian(runs, steps + taps + 50) * (1 - abs(pole) ** 2) ** 0.5
    line = signal.lfilter([1], [1, -pole], line)[:, 50:]
    optimum = np.tile(scenario.plant, (runs, 1)).astype(line.dtype)
    weights, curve = np.zeros_like(optimum), []
    for n in range(steps):
        x = line[:, n : n + taps][:, ::-1]
        own = np.sum(x * (optimum - weights), axis=1, keepdims=True)
        added = noise(rng, own.shape) if noise else NOISE**0.5 * gaussian(*own.shape)
        weights = (1 - leak) * weights + move(x, own + added)
        if scenario.drifts:
            optimum += scenario.drift**0.5 * gaussian(*optimum.shape)
        curve.append(np.mean(abs(own) ** 2))
    return np.array(curve)


def norm2(x):
    return np.sum(abs(x) ** 2, axis=1, keepdims=True)


def gaps(f, scenario, simulated):
    """In decibels, for each tenth of the curve."""
    curve = theory.learning_curve(f, scenario, len(simulated)).emse
    return decibels(*(each.reshape(10, -1).mean(axis=1) for each in (curve, simulated)))


@pytest.mark.parametrize(("name", "factor"), [("gaussian", math.pi / 8), ("complex", math.pi / 4)])
@pytest.mark.parametrize("step", [1e-9, 1e-2])
def test_sign_error_is_the_textbooks(name, factor, step):
    scenario = al.Scenario(al.AR([0.7], 2.0, distribution=name), plant(8), NOISE)
    alpha = math.sqrt(factor) * step * 16
    expected = alpha / 2 * (alpha + math.sqrt(alpha**2 + 4 * NOISE))
    assert excess(al.SignError(8, step), scenario) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "sixth", "slope"),
    [("gaussian", 15, 3), ("uniform", 27 / 7, 3), ("laplace", 90, 3), ("complex", 6, 2)],
)
def test_least_mean_fourth_is_the_textbooks(name, sixth, slope):
    source = al.White(1.0, "complex" if name == "complex" else "gaussian")
    scenario = al.Scenario(source, plant(8), al.White(NOISE, name))
    expected = 1e-4 * 8 * sixth * NOISE**3 / (2 * slope * NOISE)
    assert excess(al.LMF(8, 1e-4), scenario) == pytest.approx(expected, rel=0.03)


def test_sign_error_in_impulses_feels_only_the_density_at_zero():
    scenario = al.Scenario(al.White(), plant(8), al.Impulsive(1e-3, 0.05, 100.0))
    density = (0.95 / 1e-3**0.5 + 0.05 / 10) / (2 * math.pi) ** 0.5
    assert excess(al.SignError(8, 1e-6), scenario) == pytest.approx(8e-6 / (4 * density), rel=0.01)


@pytest.mark.parametrize("taps", [4, 6, 64])
def test_nlms_on_independent_gaussian_regressors_has_its_closed_form(taps):
    scenario = al.Scenario(al.Independent(np.eye(taps)), plant(taps), NOISE)
    f = al.NLMS(taps, 0.6, regularization=0)
    expected = 0.6 / 1.4 * taps / (taps - 2)
    assert theory.misadjustment(f, scenario).value == pytest.approx(expected, rel=0.03)
    assert theory.modes(f, scenario).rates == pytest.approx([math.log(1 - 0.84 / taps)])
    assert theory.mean_square_limit(f, scenario).value == pytest.approx(2)
    assert theory.fastest_step(f, scenario).value == pytest.approx(1, rel=1e-4)


def test_nlms_knows_that_binary_regressors_have_constant_energy():
    scenario = al.Scenario(al.White(1.0, "binary"), plant(4), NOISE)
    assert theory.misadjustment(al.NLMS(4, 1.0, 0), scenario).value == pytest.approx(1)


class Faintly(al.LMS):
    """LMS, but for a bend that keeps theory from seeing that it is linear."""

    def influence(self, state, error):
        return error * (1 + 1e-5 * math.tanh(abs(error)))


@pytest.mark.parametrize(
    ("name", "noise"), [("gaussian", 0.0), ("uniform", NOISE), ("complex", NOISE)]
)
def test_a_law_that_is_all_but_lms_has_its_exact_theory(name, noise):
    source = al.Independent([0.2, 1.0, 1.0, 3.0], name)
    scenario, f, lms = al.Scenario(source, plant(4), noise), Faintly(4, 0.08), al.LMS(4, 0.08)
    ours, exact = (theory.learning_curve(each, scenario, 20_000) for each in (f, lms))
    for name in ("emse_db", "weight_error_db"):
        assert getattr(ours, name) == pytest.approx(getattr(exact, name), abs=0.1, rel=0.003)
    moving = al.Scenario(source, plant(4), NOISE, 1e-5)
    for correlation in (1.0, 0.99):
        ours, exact = (theory.best_tracking(g, moving, correlation=correlation) for g in (f, lms))
        assert ours.excess_mse == pytest.approx(exact.excess_mse, rel=0.005)
        assert ours.filter.step == pytest.approx(exact.filter.step, rel=0.02)


def test_a_leak_leaves_the_bias_of_ridge_regression():
    powers, optimum = np.array([0.1, 1.0, 4.0, 0.0]), np.array([1.0, -2.0, 0.5, 3.0])
    scenario, f = al.Scenario(al.Independent(powers), optimum, NOISE), al.LMS(4, 1e-4, leak=0.3)
    lost = optimum * 0.3 / (powers + 0.3)
    assert theory.tracking(f, scenario).bias * NOISE == pytest.approx(powers @ lost**2, rel=1e-3)
    curve = theory.learning_curve(f, scenario, 10**6, weights=np.ones(4))
    assert curve.weight_error[[0, -1]] == pytest.approx([13.25, lost @ lost], rel=1e-3)


class Tangled(al.NLMS):
    """Its gain depends on the error too, so it is no product of two functions."""

    def gain(self, state, x, error):
        return self.step / (energy(x) + 400 * abs(error) ** 2)


class Implicit(al.LMS):
    """It is not in proportion to its step."""

    def gain(self, state, x, error):
        return self.step / (1 + self.step * energy(x))


def uniform(rng, shape):
    return rng.uniform(-1, 1, shape) * (3 * NOISE) ** 0.5


def impulses(rng, shape):
    return rng.normal(size=shape) * np.where(rng.random(shape) < 0.05, 10, NOISE) ** 0.5


def csign(z):
    return np.sign(z.real) + 1j * np.sign(z.imag)


@pytest.mark.parametrize(
    ("f", "move", "setting"),
    [
        (al.NLMS(4, 0.5), lambda x, e: 0.5 * e * x / (0.004 + norm2(x)), {}),
        (al.NLMS(16, 0.2, 0, leak=0.01), lambda x, e: 0.2 * e * x / norm2(x), {"leak": 0.002}),
        (al.SignData(16, 0.01), lambda x, e: 0.01 * e * np.sign(x), {"pole": 0.8}),
        (al.SignError(16, 0.002), lambda x, e: 0.002 * np.sign(e) * x, {"noise": impulses}),
        (al.SignSign(16, 0.001), lambda x, e: 0.001 * csign(e) * csign(x).conj(), {"pole": 0.5j}),
        (al.LMF(16, 0.05), lambda x, e: 0.05 * e**3 * x, {"noise": uniform}),
        (Tangled(16, 0.4), lambda x, e: 0.4 * e * x / (norm2(x) + 400 * e**2), {"drift": 1e-6}),
        (Implicit(16, 0.03), lambda x, e: 0.03 * e * x / (1 + 0.03 * norm2(x)), {"pole": 0.5}),
    ],
    ids=lambda value: str(value) if isinstance(value, al.Filter) else "",
)
def test_curves_are_within_a_decibel_of_plain_numpy(f, move, setting):
    setting = dict(setting)
    noises = {uniform: al.White(NOISE, "uniform"), impulses: al.Impulsive(NOISE, 0.05, 10.0)}
    noise, drift = noises.get(setting.get("noise"), NOISE), setting.pop("drift", 0.0)
    scenario = al.Scenario(al.AR([setting.get("pole", 0.0)]), plant(f.taps, 0.3), noise, drift)
    assert abs(gaps(f, scenario, simulate(move, scenario, 1000, **setting))).max() < 1


def test_a_width_that_follows_the_error_lags_behind_it():
    spread = np.zeros((200, 1))

    def move(x, e):
        spread[:] = np.where(
            spread, spread + (np.minimum(abs(e), 3 * spread) - spread) / 32, abs(e)
        )
        return np.sign(e) * (abs(e) - spread).clip(0) * x / (0.016 + norm2(x))

    scenario = al.Scenario(al.White(), plant(16, 3.0), NOISE)
    apart = gaps(al.SetMembership(16), scenario, simulate(move, scenario, 500))
    assert abs(apart).max() < 2  # A width that had always settled would be 10 dB off.
    assert abs(apart[-1]) < 0.5


def test_a_dead_zone_has_the_moments_of_a_truncated_gaussian():
    def moment(function):
        return 2 * integrate.quad(lambda z: function(z) * math.exp(-z * z / 2), 2, 12)[0]

    scenario = al.Scenario(al.White(1.0, "binary"), plant(8), NOISE)
    power = moment(lambda z: (z - 2) ** 2) / (2 * math.pi) ** 0.5
    expected = 1e-3 * power / (2 * special.erfc(2**0.5))
    found = theory.misadjustment(al.SetMembership(8, 1e-3, 0, bound=0.2), scenario)
    assert found.value == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("f", [al.SignError(8), al.LogCosh(8), Implicit(8), al.NLMS(8)], ids=str)
def test_searches_find_the_step_that_they_promise(f):
    still, moving = (al.Scenario(al.AR([0.5]), plant(8), NOISE, drift) for drift in (0, 1e-6))
    step = theory.step_for_misadjustment(f, still, 0.1).value
    assert theory.misadjustment(f.replace(step=step), still).value == pytest.approx(0.1, rel=1e-3)
    best = theory.best_tracking(f, moving)
    for factor in (0.9, 1.1):
        assert excess(f.replace(step=factor * best.filter.step), moving) > best.excess_mse


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_do_not_matter(unit):
    usual = al.Scenario(al.White(), plant(8), NOISE)
    scaled = al.Scenario(al.White(unit**2), plant(8), NOISE * unit**2)
    for f, g in [(al.NLMF(8),) * 2, (al.SignError(8, 1e-3), al.SignError(8, 1e-3 / unit))]:
        assert excess(g, scaled) == pytest.approx(unit**2 * excess(f, usual), rel=1e-6)


def test_divergence_is_infinite_and_a_perfect_start_stays_perfect():
    scenario = al.Scenario(al.White(), plant(8), NOISE)
    assert excess(al.LMF(8, 10.0), scenario) == excess(al.LMS(8, 1, leak=0.1), scenario) == np.inf
    assert theory.learning_curve(al.LMF(8, 0.2), scenario).mse_db[-1] > 300
    quiet = al.Scenario(al.White(), plant(8))
    assert not theory.learning_curve(Faintly(8, 0.1), quiet, weights=plant(8)).emse.any()


class Headstart(al.SignError):
    def start(self):
        return {"weights": plant(4) / 2}


def test_a_rule_starts_from_its_own_weights():
    curve = theory.learning_curve(Headstart(4, 0.01), al.Scenario(al.White(), plant(4), NOISE))
    assert curve.emse[0] == pytest.approx(0.25)


def rule(base=al.LMS, **methods):
    return type("Mine", (base,), methods)(4, 0.1)


def own_spread(self, state, error):
    state.spread = 0.9 * state.spread + 0.1 * abs(error)
    return error / (1 + state.spread)


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (al.GNGD(4), "state of its own"),
        (al.VariableStep(4, 0.1), "state of its own"),
        (al.IPNLMS(4), "its own update"),
        (al.DCTLMS(4), "its own"),
        (al.Kalman(4), "no subclass of LMS"),
        (al.MultiModulus(4), "blind"),
        (rule(al.RLS), "no subclass of LMS"),
        (rule(update=lambda self, state, x, desired: 0.0), "its own update"),
        (rule(descend=lambda self, state, amount, direction: None), "its own descend"),
        (rule(gain=lambda self, state, x, error: abs(state.weights[0])), r"own \(weights\)"),
        (rule(influence=own_spread, start=lambda self: {"spread": 0.0}), r"own \(spread\)"),
        (rule(correction=lambda self, state, x, desired, error: error * desired), "alone"),
        (rule(influence=lambda self, state, error: math.asin(error)), "domain error|range"),
        (rule(influence=lambda self, state, error: np.sqrt(error)), "NaN"),
        (rule(influence=lambda self, state, e: e * np.random.default_rng().random()), "random"),
        (rule(al.LogCosh, gain=lambda self, state, x, error: 1 / (9 + abs(error))), "mixes"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_what_the_theory_does_not_cover_is_refused(f, reason):
    scenario = al.Scenario(al.White(), plant(4), NOISE, 1e-6)
    for ask in (theory.learning_curve, theory.misadjustment, theory.best_tracking, theory.modes):
        with pytest.raises(theory.NoTheory, match=reason):
            ask(f, scenario)


def test_a_leak_on_a_random_walk_has_a_curve_but_no_steady_state():
    f, scenario = al.LMS(4, 0.05, leak=0.1), al.Scenario(al.White(), plant(4, 0.1), NOISE, 1e-4)
    simulated = simulate(lambda x, e: 0.05 * e * x, scenario, 2000, leak=0.005, runs=400)
    assert abs(gaps(f, scenario, simulated)).max() < 0.7
    with pytest.raises(theory.NoTheory, match="no steady state"):
        theory.tracking(f, scenario)


@pytest.mark.parametrize("kind", [al.QRRLS, al.LatticeRLS, al.FastRLS])
def test_every_form_of_rls_has_its_theory(kind):
    scenario = al.Scenario(al.AR([0.5]), plant(8), NOISE, 1e-7)
    assert excess(kind(8, 0.99), scenario) == excess(al.RLS(8, 0.99), scenario)
    assert type(theory.best_tracking(kind(8), scenario).filter) is kind


@pytest.mark.parametrize(("step", "pole", "drift"), [(0.1, 0.0, 1e-5), (1.0, 0.6 + 0.4j, 0.0)])
def test_affine_projection_is_within_a_decibel_of_plain_numpy(step, pole, drift):
    rows, errors = np.zeros((64, 3, 32), type(pole)), np.zeros((64, 3, 1), type(pole))

    def move(x, e):
        rows[:], errors[:] = np.roll(rows, 1, axis=1), np.roll(errors, 1, axis=1)
        rows[:, 0], errors[:, 0] = x, e
        adjoint = rows.conj().transpose(0, 2, 1)
        change = step * adjoint @ np.linalg.solve(rows @ adjoint + 0.5 * np.eye(3), errors)
        errors[:] -= rows @ change
        return change[:, :, 0]

    scenario = al.Scenario(al.AR([pole]), plant(32, 0.3), NOISE, drift)
    f = al.AffineProjection(32, 3, step, 0.5)
    simulated = simulate(move, scenario, 1000, pole=pole, runs=64)
    assert abs(gaps(f, scenario, simulated)).max() < 1
    assert abs(decibels(excess(f, scenario), simulated[-300:].mean())) < 0.7


def test_affine_projection_reduces_to_the_standard_results():
    scenario = al.Scenario(al.AR([0.8]), plant(256), NOISE)
    assert excess(al.AffineProjection(256, 1, 0.3), scenario) == excess(al.NLMS(256, 0.3), scenario)
    slow = theory.misadjustment(al.AffineProjection(256, 4, 1e-3, 0), scenario)
    assert slow.value == pytest.approx(1e-3 * 4 / 2, rel=0.05)
    for source, taps in [(al.White(), 4), (al.Tones([0.1], noise=1e-4), 16)]:
        with pytest.raises(theory.NoTheory, match="affine projection needs"):
            excess(al.AffineProjection(taps), al.Scenario(source, [1.0], NOISE))


@pytest.mark.parametrize(("symbols", "slope"), [("qam16", 2), ("pam4", 3)])
def test_cma_without_noise_is_mai_and_sayeds(symbols, slope):
    power = abs(al.scenarios.distribution(symbols).points) ** 2
    modulus = np.mean(power**2)
    expected = 8e-5 * np.mean(power * (modulus - power) ** 2) / (2 * (slope - modulus))
    scenario = al.Scenario.equalization([1.0], delay=0, symbols=symbols)
    found = excess(al.CMA(8, 1e-5, constellation=symbols), scenario)
    assert found == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(
    ("f", "move"),
    [
        (al.NLMS(8, 0.3, 0), lambda x, e: 0.3 * e * x / norm2(x)),
        (al.NLMS(8, 1.5, 0), lambda x, e: 1.5 * e * x / norm2(x)),
        (al.NLMS(8, 0.3, 0, leak=1e-9), lambda x, e: 0.3 * e * x / norm2(x)),
    ],
)
def test_a_normalised_law_undoes_the_noise_of_a_quiet_stretch(f, move):
    scenario = al.Scenario(al.AR([0.95]), plant(8, 0.01), NOISE)
    simulated = simulate(move, scenario, 2000, pole=0.95)[1000:].mean()
    assert abs(decibels(excess(f, scenario), simulated)) < 1.5  # Independence: 3 dB or more.


def test_nlms_is_stable_up_to_two_on_any_input():
    limit = theory.mean_square_limit(al.NLMS(8, regularization=0), al.Scenario(al.AR([0.9]), [1.0]))
    assert limit.value == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "power", "pole", "steps"),
    [
        (al.LMF, 3, 0.8, (0.03, 0.3)),
        (al.LMS, 1, 0.95, (0.004, 0.03)),
        (partial(al.LMS, leak=1e-9), 1, 0.95, (0.004, 0.03)),
    ],
)
def test_a_step_at_which_runs_burst_gets_only_a_lower_estimate(kind, power, pole, steps):
    scenario = al.Scenario(al.AR([pole]), plant(16, 0.01), NOISE)
    for step, bound in zip(steps, (None, "lower"), strict=True):
        f = kind(16, step)
        with np.errstate(all="ignore"):
            simulated = simulate(lambda x, e, a=step: a * e**power * x, scenario, 2000, pole=pole)
        found = theory.misadjustment(f, scenario)
        assert found.value < math.inf
        assert (simulated[1000:].mean() < 2 * NOISE * found.value) == (bound is None)
        assert found.bound == bound
        assert ("a lower estimate" in found.method) == bool(bound)
        assert theory.learning_curve(f, scenario).lower_estimate == bool(bound)


def test_a_step_for_more_misadjustment_than_lmf_can_keep_is_an_upper_estimate():
    scenario = al.Scenario(al.White(), plant(16), NOISE)
    steps = [theory.step_for_misadjustment(al.LMF(16), scenario, m) for m in (0.02, 0.2)]
    assert [step.bound for step in steps] == [None, "upper"]


def test_on_a_tone_nlms_is_lms_since_the_energy_is_constant():
    scenario = al.Scenario(al.Tones([0.125], noise=1e-3), plant(16), 1e-6, 1e-5)
    lms = theory.tracking(al.LMS(16, 0.05 / 16), scenario)
    assert theory.tracking(al.NLMS(16, 0.05, 0), scenario).lag == pytest.approx(lms.lag, rel=0.05)
    beating = al.Scenario(al.Tones([0.03, 0.2], noise=0.05), [1.0], NOISE)
    assert [theory.tracking(al.NLMS(taps), beating).bound for taps in (2, 24)] == ["lower", None]

"""Every filter computes what its equation says, in every number type that it takes."""

import numpy as np
import pytest
from filters.catalogue import PLANT, every, every_filter, has, regressors, system, usual, white
from filters.textbook import SETTINGS, STATEMENTS, TARGETS

import adaptlab as al
from adaptlab import filters


def unusual(rule, taps, channels):
    settings = {name: value for name, value in SETTINGS.items() if has(rule, name)}
    if has(rule, "covariance"):
        lags = np.arange(taps * channels)
        settings["covariance"] = 2 * 0.4 ** abs(lags[:, None] - lags)
    return rule(taps, **settings)


@every()
def test_it_is_exported_and_none_of_its_parameters_escapes_the_comparison(rule):
    assert getattr(al, rule.__name__) is getattr(filters, rule.__name__) is rule
    elsewhere = {"taps", "covariance", "drift", "noise"}
    assert set(rule(1).parameters()) <= SETTINGS.keys() | elsewhere


@every()
@pytest.mark.parametrize(("kind", "channels"), [(float, 1), (float, 3), (complex, 1), (complex, 2)])
def test_compiled_code_agrees_with_the_plain_statement(rule, kind, channels):
    x, d = system(600, white(np.random.default_rng(1), 6, channels, kind=kind) / 6)
    filter = unusual(rule, 6, channels)
    expected = list(STATEMENTS[rule.name](filter, regressors(x, 6), d))
    np.testing.assert_allclose(filter.run(x, d).error, expected, rtol=0, atol=1e-9)


@every()
@pytest.mark.parametrize(
    "plant",
    [PLANT, PLANT * [1, 1j, -1, 0.6 - 0.8j], np.c_[PLANT, -PLANT[::-1]] / 2],
    ids=["tap order", "conjugate", "stereo"],
)
def test_the_weights_become_the_impulse_response(rule, plant):
    x, d = system(30_000, plant, noise=1e-3, pole=0)
    restless = issubclass(rule, al.SignError)  # It takes a whole step however small the error.
    result = (rule(4, step=1e-3) if restless else usual(rule)).run(x, d)
    assert result.weights.shape == plant.shape
    np.testing.assert_allclose(result.weights, plant, atol=0.04)
    np.testing.assert_allclose(result.output + result.error, d, atol=1e-15)


@every(lambda rule: rule.blind)
def test_a_blind_filter_is_lms_towards_its_own_target(rule):
    x, _ = system(600, 1j * PLANT)
    result = rule(4, step=2e-3, constellation="qam16").run(x)
    targets = [TARGETS[rule.name](y, al.constellation("qam16")) for y in result.output]
    trained = al.LMS(4, step=2e-3).run(x, targets, weights=[0, 0, 1, 0])
    np.testing.assert_allclose(result.error, trained.error, atol=1e-9)


@every_filter()
def test_errors_are_a_priori(filter):
    x, d = system(300)
    jolted = d.copy()
    jolted[-1] += 0.5
    assert filter.run(x, jolted).output[-1] == pytest.approx(filter.run(x, d).output[-1])


@every()
def test_a_real_stream_can_turn_complex_and_keeps_what_it_has_learned(rule):
    x, d = system(8000, pole=0)
    stream = usual(rule).stream()
    before = stream.process(x[:2000], d[:2000])
    after = stream.process(x[2000:] + 0j, d[2000:] + 0j)
    assert after.error.dtype == after.weights.dtype == complex
    assert abs(after.error[:20]).max() < 3 * abs(before.error[-500:]).max()
    np.testing.assert_allclose(stream.process(x, 1j * d).weights, 1j * PLANT, atol=0.06)


# Each takes a compilation, and these have a close relative among the rest.
@every(slow=("sign-error", "sign-data", "lmf", "nlmf", "correntropy", "mma", "dd", "fxlms"))
def test_single_precision_is_kept_only_by_filters_that_are_safe_in_it(rule):
    x, d = (signal.astype(np.float32) for signal in system(3000))
    single, double = usual(rule).run(x, d), usual(rule).run(x.astype(float), d.astype(float))
    kept = np.float32 if rule.single_precision else np.float64
    assert single.error.dtype == single.output.dtype == single.weights.dtype == kept
    np.testing.assert_allclose(single.error, double.error, atol=1e-4)


@every(lambda rule: has(rule, "leak"))
def test_leak_shrinks_idle_weights_by_step_times_leak(rule):
    silence = np.zeros(50)
    weights = rule(4, step=0.1, leak=0.2).run(silence, silence, weights=PLANT).weights
    np.testing.assert_allclose(weights, PLANT * (1 - 0.1 * 0.2) ** 50)


@every_filter()
def test_it_runs_as_plain_python_with_the_same_result(filter):
    x, d = system(60)
    plain = filter.run(x, d, compiled=False)
    np.testing.assert_allclose(plain.error, filter.run(x, d).error, atol=1e-9)

"""Seeded families of links: each member must come out right, and say so."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from jobs.links import NULL, WIDE_NULL, error_rate, link, noise
from scipy.linalg import convolution_matrix
from scipy.signal import lfilter, max_len_seq

from adaptlab.filters import RLS, DecisionFeedback, constellation
from adaptlab.jobs.equalize import equalize
from adaptlab.jobs.equalize.clock import SymbolClock

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 11))]


def clock_and_carrier(rng):
    offset = rng.choice([-1, 1]) * rng.uniform(1e-4, 5e-4)
    return {"name": "qam16", "per_symbol": 2 * (1 + offset), "carrier": rng.uniform(-0.005, 0.005)}


def any_rate_and_pulse(rng):
    return {
        "name": rng.choice(["bpsk", "pam4", "psk8"]),
        "per_symbol": rng.uniform(2.2, 12),
        "shape": [0.1, 0.5, "square", "gaussian"][rng.integers(4)],
        "echoes": {0: 1, rng.uniform(0.3, 2): rng.uniform(-0.4, 0.4)},
        "count": 2000,
    }


def null_at_any_rate(rng):
    return {"echoes": NULL, "per_symbol": rng.choice([1, 2.0004, 3.3]), "snr": 24, "shape": 0.5}


def wide_null_and_a_wandering_carrier(rng):
    echoes, carrier = WIDE_NULL, rng.uniform(-0.002, 0.002)
    return {"echoes": echoes, "per_symbol": 1, "snr": 30, "carrier": carrier, "linewidth": 1e-6}


def two_polarisations(rng):
    return {
        "polarisations": 2,
        "per_symbol": rng.uniform(2, 3),
        "echoes": {0: 1, 0.5: 0.4},
        "carrier": rng.uniform(-0.005, 0.005),
        "linewidth": 2e-5,
    }


FAMILIES = [
    (clock_and_carrier, 200),
    (clock_and_carrier, 0),
    (any_rate_and_pulse, 100),
    (any_rate_and_pulse, 0),
    (null_at_any_rate, 300),
    (wide_null_and_a_wandering_carrier, 500),
    (two_polarisations, 200),
    (two_polarisations, 0),
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("family", "preamble"), FAMILIES)
def test_families(family, preamble, seed):
    rng = np.random.default_rng(seed)
    setting = family(rng)
    sent, received = link(rng, **setting)
    result = equalize(received, sent[:preamble] if preamble else None)
    assert result.is_open, result.verdict
    assert error_rate(result, sent) < 1e-3
    # A quarter of a symbol in the whole record.
    assert result.oversampling == pytest.approx(setting["per_symbol"], rel=0.25 / len(sent))


SYMBOL_SPACED = {"name": "qam16", "per_symbol": 1, "count": 1500}
HARD_LINKS = {
    "a carrier far off": (SYMBOL_SPACED | {"carrier": 0.04}, 200, {}, 0.095),
    "a carrier far off, blind": (SYMBOL_SPACED | {"carrier": 0.06, "count": 3000}, 0, {}, 0.095),
    "a gradient filter": (SYMBOL_SPACED, 100, {"filter": "nlms"}, 0.125),
    "phase noise": (SYMBOL_SPACED | {"linewidth": 1.5e-4, "snr": 28}, 200, {}, 0.085),
    "a short record, blind": ({"count": 400, "snr": 16}, 0, {}, 0.2),
}


@pytest.mark.parametrize("name", HARD_LINKS)
def test_hard_links(name):
    setting, preamble, options, evm = HARD_LINKS[name]
    sent, received = link(np.random.default_rng(0), **setting)
    result = equalize(received, sent[:preamble] if preamble else None, **options)
    assert error_rate(result, sent) < 1e-3
    assert result.evm < evm


def test_a_short_oversampled_record_is_not_read_at_twice_its_rate():
    sent, received = link(np.random.default_rng(1), count=400, snr=16)
    assert error_rate(equalize(received), sent) == 0


def test_a_faint_line_gives_a_rate_that_is_not_whole():
    rng = np.random.default_rng(2)
    echoes = {0: 1, 1: 0.4, 2: -0.2}
    sent, received = link(rng, count=800, per_symbol=rng.uniform(2.2, 4), shape=0.05, echoes=echoes)
    assert error_rate(equalize(received, sent[:100]), sent) == 0


def test_a_null_too_deep_for_linear_decisions_is_learned_from_the_training():
    rng = np.random.default_rng(1)
    sent, received = link(rng, **SYMBOL_SPACED, echoes=WIDE_NULL, snr=27)
    assert error_rate(equalize(received, sent[:600]), sent) < 1e-3


def test_the_carrier_is_refined_beyond_what_a_short_preamble_shows():
    sent, received = link(np.random.default_rng(0), **SYMBOL_SPACED, carrier=0.007)
    result = equalize(received, sent[:60], filter="rls", constellation="qam16")
    assert result.carrier_offset == pytest.approx(0.007, abs=1e-5)


def test_of_a_repeated_preamble_the_first_is_taken():
    rng = np.random.default_rng(0)
    sent = np.tile(rng.choice(constellation("qpsk"), 500), 3)
    received = sent * np.linspace(1, 1.05, 1500) + 0.03 * noise(rng, 1500)
    assert equalize(received, sent[:100]).delay == 0


def test_a_wandering_clock_is_followed():
    sent, received = link(np.random.default_rng(0), count=8000, echoes={0: 1}, wobble=1)
    result = equalize(received, sent[:100])
    time = result.instants / 2
    arrivals = time + (1 - np.cos(4 * np.pi * time / 8000)) / 2
    np.testing.assert_allclose(arrivals[:8000], np.arange(8000), atol=0.1)
    assert (result.is_open, error_rate(result, sent)) == (True, 0)


def test_a_clock_with_no_line_is_found_from_the_decisions():
    rng = np.random.default_rng(0)
    sent = rng.choice(constellation("qpsk"), 20_000)
    # Half the band is cut away without a slope, so no frequency repeats another.
    spectrum = np.insert(np.fft.fft(sent), 10_000, np.zeros(20_008))
    result = equalize(2 * np.fft.ifft(spectrum) + 0.03 * noise(rng, 40_008), sent[:200])
    assert result.clock_offset == pytest.approx(2e-4, abs=1e-5)
    assert (result.is_open, error_rate(result, sent)) == (True, 0)


def test_a_stated_rate_may_be_a_little_off():
    sent, received = link(np.random.default_rng(0), count=2000, per_symbol=2.51)
    result = equalize(received, sent, oversampling=2.5, rate=2510)
    assert (result.clock_offset, result.rate) == pytest.approx((0.004, 1000), rel=0.02)
    assert result.symbol_errors == 0


@pytest.mark.parametrize("oversampling", [1.5, 2.0007, 3, 7.3])
def test_resampling_a_tone(oversampling):
    clock = SymbolClock.steady(oversampling, 5000)
    tone = np.exp(2j * np.pi * 0.45 * np.arange(5000) / oversampling)[:, None]
    resampled = clock.resample(tone)[:, 0]
    expected = np.exp(2j * np.pi * 0.45 * np.arange(2 * clock.count) / 2)
    np.testing.assert_allclose(resampled[30:-30], expected[30:-30], atol=1e-3)


@pytest.mark.parametrize("oversampling", [3, 8])
def test_the_weights_filter_the_samples_as_they_were_received(oversampling):
    sent, received = link(np.random.default_rng(0), count=1500, per_symbol=oversampling)
    result = equalize(received, sent)
    output = lfilter(result.weights, 1, received)[oversampling - 1 :: oversampling]
    evm = min(np.std(output[k : k + 1400] - sent[:1400]) for k in range(64))
    assert evm == pytest.approx(result.evm, rel=0.15)


def test_feedback_reaches_salzs_bound_where_a_linear_equaliser_fails():
    rng, channel, level = np.random.default_rng(0), list(NULL.values()), 0.08
    sent = rng.choice(constellation("qpsk"), 5000)
    received = lfilter(channel, 1, sent) + level * noise(rng, 5000)
    ratios = 1 + abs(np.fft.fft(channel, 4096)) ** 2 / level**2
    result, linear = (equalize(received, sent, feedback=count) for count in (None, 0))
    # The mean square of 4000 errors is known to 1.6%, and adaptation adds a little.
    assert result.evm**2 == pytest.approx(np.exp(-np.log(ratios).mean()), rel=0.08)
    assert linear.evm**2 == pytest.approx(np.mean(1 / ratios), rel=0.15)
    assert (result.symbol_errors, result.is_open, len(result.feedback)) == (0, True, 2)
    assert (linear.is_open, linear.cause) == (False, "settings")
    # The feedback is what the channel and the weights leave after each symbol.
    response = convolution_matrix(channel, len(result.weights)) @ result.weights
    np.testing.assert_allclose(result.feedback, response[-2:], atol=0.05)


def test_a_decision_feedback_filter_can_be_named():
    sent, received = link(np.random.default_rng(0), count=1000, per_symbol=1, echoes=NULL)
    result = equalize(received, sent, filter=DecisionFeedback(RLS(7), feedback=3))
    assert (len(result.weights), len(result.feedback), result.symbol_errors) == (7, 3, 0)


def test_blind_polarisations_come_out_in_the_order_of_the_known_symbols():
    rng = np.random.default_rng(0)
    sent, received = link(rng, count=2000, per_symbol=1, echoes={0: 1, 1: 0.3}, polarisations=2)
    for known in (sent, sent[:, ::-1]):
        result = equalize(received, known, train=0)
        np.testing.assert_allclose(result.decisions[50:1950], known[50:1950], atol=1e-9)
    assert result.weights.shape[1:] == (2, 2)


def test_two_antennas_and_one_stream_gain_three_decibels():
    rng = np.random.default_rng(0)
    sent = rng.choice(constellation("qpsk"), 2000)
    result = equalize(np.outer(sent, [1, 1j]) + 0.1 * noise(rng, (2000, 2)), sent)
    assert result.symbols.shape == (2000,)
    assert result.evm == pytest.approx(0.1 / np.sqrt(2), rel=0.06)


@pytest.mark.parametrize("preamble", [0, 100])
def test_a_burst_between_silences(preamble):
    rng = np.random.default_rng(0)
    sent, burst = link(rng, count=1500, per_symbol=3.7)
    received = np.pad(burst, (5000, 20_000)) + 0.03 * noise(rng, len(burst) + 25_000)
    result = equalize(received, sent[:preamble] if preamble else None)
    assert (result.is_open, error_rate(result, sent)) == (True, 0)
    assert result.delay == pytest.approx(5004, abs=8)
    assert 1500 <= len(result.symbols) < 1520


@pytest.mark.parametrize("oversampling", [1, 4])
def test_a_repeated_test_pattern_is_not_taken_for_the_clock(oversampling):
    bits = np.resize(2.0 * max_len_seq(9)[0] - 1, 5000)
    received = np.repeat(bits, oversampling)
    received += 0.03 * np.random.default_rng(0).normal(size=len(received))
    result = equalize(received)
    assert (result.oversampling, error_rate(result, bits)) == (oversampling, 0)


def test_the_optical_link_example():
    result = runpy.run_path(Path(__file__).parents[2] / "examples" / "optical_link.py")["result"]
    assert (result.is_open, result.symbol_errors) == (True, 0)
    assert result.clock_offset == pytest.approx(150e-6, abs=5e-6)
    assert result.carrier_offset * result.rate == pytest.approx(120e6, rel=0.01)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("preamble", [0, 200])
@pytest.mark.parametrize(("bursts", "length"), [(8, 1), (1, 24)])
def test_impulses_of_any_size_cost_only_the_symbols_under_them(bursts, length, preamble, seed):
    rng = np.random.default_rng(seed)
    sent, received = link(rng, count=2000)
    for at in rng.integers(0, 3900, bursts):
        received[at : at + length] += 10 ** rng.uniform(2, 8) * np.exp(1j * np.arange(length) ** 2)
    result = equalize(received, sent[:preamble] if preamble else None)
    assert result.is_open, result.verdict
    assert error_rate(result, sent) <= bursts * length / 2000


@pytest.mark.parametrize("preamble", [0, 100])
def test_a_burst_as_long_as_a_message_is_not_taken_for_the_message(preamble):
    rng = np.random.default_rng(0)
    sent, received = link(rng, count=1500)
    received[1000:1200] += 1e4 * noise(rng, 200)
    result = equalize(received, sent[:preamble] if preamble else None)
    assert error_rate(result, sent) <= 100 / 1440
    assert result.cause == "interruption"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_turning_fibre_with_unequal_loss_and_a_late_start(seed):
    rng = np.random.default_rng(seed)
    name, per_symbol = rng.choice(["qpsk", "psk8", "qam16"]), rng.uniform(2, 5)
    sent, waves = link(
        rng, name, 5000, per_symbol, shape=0.2, echoes={0: 1, 0.8: 0.3}, snr=30, polarisations=2
    )
    angle = rng.uniform(0.5, 2) * np.arange(len(waves)) / len(waves)
    turns = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    received = np.einsum("ijn,nj->ni", turns, waves) * [1, rng.uniform(0.5, 1)]
    received = np.r_[0.03 * noise(rng, (rng.integers(100, 3000), 2)), received]
    result = equalize(received, sent[:300])
    assert result.is_open, result.verdict
    assert error_rate(result, sent) < 1e-3

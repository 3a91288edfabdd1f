"""`is_open` must turn false when the symbols are wrong, and `cause` must say why."""

import re

import numpy as np
import pytest
from jobs.links import NULL, WIDE_NULL, error_rate, link, noise

from adaptlab.filters import constellation
from adaptlab.jobs.equalize import equalize
from adaptlab.jobs.equalize.alphabet import Alphabet

MILD = {0: 1, 1: 0.4, 2: -0.2}


def made(seed=0, **setting):
    return link(np.random.default_rng(seed), **{"count": 2000, "echoes": MILD} | setting)


def place(verdict):
    return int(re.search(r"near symbol ([\d,]*\d)", verdict)[1].replace(",", ""))


@pytest.mark.parametrize("known", [0, 100, 2000])
@pytest.mark.parametrize(("per_symbol", "lost"), [(1, 1), (2, 4), (3.3, 50)])
def test_lost_samples_are_noticed_and_placed(per_symbol, lost, known):
    sent, received = made(per_symbol=per_symbol, snr=30)
    at = int(1500 * per_symbol)
    result = equalize(np.delete(received, range(at, at + lost)), sent[:known] if known else None)
    assert error_rate(result, sent) > 0.1
    assert (result.is_open, result.cause) == (False, "slip" if known == 2000 else "interruption")
    assert place(result.verdict) == pytest.approx(1500, abs=150)


def test_a_slip_counts_even_if_it_spoils_under_one_symbol_in_a_hundred():
    sent, received = made(count=30_000, per_symbol=1)
    result = equalize(np.delete(received, 29_800), sent)
    assert result.symbol_errors < 0.01 * result.scored
    assert result.cause == "slip"
    assert "1 early" in result.verdict


@pytest.mark.parametrize("at", [500, 1500])
def test_a_blind_output_that_slips_early_or_late(at):
    sent, received = made(per_symbol=1)
    verdict = equalize(np.delete(received, [at, at + 1]), sent, train=0).verdict
    assert "2 early" in verdict
    assert place(verdict) == pytest.approx(at, abs=150)


def test_known_symbols_clear_a_glitch_and_a_click_is_none():
    sent, received = made()
    received[3000:3004] = 0
    assert equalize(received, sent).is_open
    assert not equalize(received, sent[:100]).is_open
    received[3000] = 8
    assert equalize(received, sent[:100]).is_open


@pytest.mark.parametrize("feedback", [None, 6])
def test_a_dropout_is_not_hidden_by_feedback_that_repeats_itself(feedback):
    sent, received = made(name="qam16")
    received[2000:2800] = 0
    assert equalize(received, sent[:200], feedback=feedback).cause == "interruption"


def test_noise_that_the_equaliser_has_coloured_is_no_glitch():
    sent, received = made(5, count=12_000, per_symbol=1, echoes={0: 1, 1: 1}, snr=32)
    assert equalize(received, sent[:500], feedback=0).is_open


def test_the_error_rate_allows_for_the_errors_that_feedback_breeds():
    sent, received = made(4, count=3000, per_symbol=1, echoes=WIDE_NULL, snr=19.5)
    result = equalize(received, sent[:600])
    assert result.error_rate > error_rate(result, sent) / 6 > 0


@pytest.mark.parametrize(("name", "linewidth"), [("qpsk", 5e-3), ("psk8", 1.6e-3)])
def test_phase_noise_that_can_turn_the_symbols_unseen(name, linewidth):
    sent, received = made(
        name=name, per_symbol=1, echoes={0: 1}, snr=28, linewidth=linewidth, count=5000
    )
    result = equalize(received, sent[:100])
    assert error_rate(result, sent) > 0.1
    assert (result.is_open, result.cause) == (False, "tracking")


def test_phase_noise_that_the_fastest_loop_can_follow():
    sent, received = made(per_symbol=1, echoes={0: 1}, snr=28, linewidth=2.2e-3)
    result = equalize(received, sent[:100])
    assert result.is_open
    assert error_rate(result, sent) == 0


def test_a_quarter_turn_of_the_carrier():
    sent, received = made()
    received[3000:] *= 1j
    assert "turned by 90°" in equalize(received, sent).verdict
    assert not equalize(received, sent[:100]).is_open


@pytest.mark.parametrize(
    ("cause", "setting", "preamble", "options"),
    [
        ("noise", {"snr": 6}, 500, {}),
        ("clock", {"name": "pam4", "per_symbol": 1.0002, "count": 5000}, 200, {"feedback": 0}),
        ("tracking", {"name": "qam64", "snr": 40, "linewidth": 1e-3}, 200, {}),
        ("settings", {"name": "qam16", "per_symbol": 1}, 200, {"taps": 1, "feedback": 0}),
        ("training", {"name": "qam16", "echoes": {0: 1, 20: 0.6}}, 30, {"constellation": "qam16"}),
        ("null", {"name": "qam16", "echoes": NULL, "per_symbol": 1}, 0, {}),
        ("oversampling", {"per_symbol": 3.3}, 0, {"oversampling": 4}),
        ("constellation", {}, 0, {"constellation": "qam16"}),
        ("blind", {"snr": -10, "per_symbol": 1}, 0, {}),
    ],
)
def test_a_failure_names_its_cause(cause, setting, preamble, options):
    sent, received = made(**setting)
    result = equalize(received, sent[:preamble] if preamble else None, **options)
    assert error_rate(result, sent) > 0.01
    assert (result.is_open, result.cause) == (False, cause), result.verdict


def test_a_payload_in_a_larger_constellation_than_the_preamble():
    rng = np.random.default_rng(0)
    preamble = rng.choice(constellation("qpsk"), 200)
    sent = np.r_[preamble, rng.choice(constellation("qam16"), 2000)]
    received = np.convolve(sent, [1, 0.3j]) + 0.03 * noise(rng, 2201)
    assert "look like qam16" in equalize(received, preamble).verdict
    result = equalize(received, preamble, constellation="qam16")
    np.testing.assert_allclose(result.decisions[200:2200], sent[200:], atol=1e-9)


def test_known_symbols_that_are_not_the_ones_sent():
    sent, received = made()
    other = made(seed=1)[0]
    assert equalize(received, other, train=0).cause == "mismatch"
    assert equalize(received, np.r_[sent[:1200], other[1200:]]).cause == "mismatch"
    assert equalize(received.conj(), sent, train=0).cause == "mirrored"
    with pytest.raises(ValueError, match="I and Q are swapped"):
        equalize(received.imag + 1j * received.real, sent[:200])
    with pytest.raises(ValueError, match="shows 2 samples a symbol, not 3"):
        equalize(received, sent[:200], oversampling=3)


def test_one_source_is_not_two_polarisations():
    rng = np.random.default_rng(0)
    received = np.outer(rng.choice(constellation("qpsk"), 1000), [1, 0.7j])
    assert not equalize(received + 0.03 * noise(rng, (1000, 2))).is_open


def test_a_tone_is_not_a_message():
    tone = np.exp(0.3j * np.arange(1000)) + 0.01 * noise(np.random.default_rng(0), 1000)
    assert not equalize(tone).is_open


@pytest.mark.parametrize(
    ("name", "level"), [("bpsk", 0.4), ("pam4", 0.18), ("psk8", 0.22), ("qam16", 0.18)]
)
def test_the_error_rate_is_told_from_the_eye(name, level):
    rng, alphabet = np.random.default_rng(0), Alphabet(name)
    sent = rng.choice(alphabet.points, 200_000)
    hiss = rng.normal(size=len(sent)) if alphabet.is_real else noise(rng, len(sent))
    output = (sent + level * hiss) / (1 + level**2)  # As the least mean square error leaves it.
    decided = alphabet.decide(output)
    nearest = abs(output[:2000, None] - alphabet.points).argmin(axis=1)
    np.testing.assert_array_equal(decided[:2000], alphabet.points[nearest])
    # Over 1000 errors are counted, so to 3%. The estimate takes the shrinking as exact.
    expected = alphabet.error_rate(np.mean(abs(output - decided) ** 2))
    assert expected == pytest.approx(np.mean(decided != sent), rel=0.2)

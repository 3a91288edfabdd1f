import numpy as np
import pytest
from scipy.linalg import convolution_matrix
from scipy.signal import lfilter, resample_poly

from adaptlab.filters import constellation
from adaptlab.jobs.equalize import equalize
from adaptlab.jobs.equalize.alphabet import recognize

COUNT = 3000
CHANNEL = np.exp(0.7j) * np.array([0.2, 1, 0.4 + 0.3j, -0.2j, 0.1])
NOISE = 0.04


def link(name, channel=CHANNEL, oversampling=1, noise=NOISE):
    rng = np.random.default_rng(1)
    sent = rng.choice(constellation(name), COUNT)
    received = resample_poly(lfilter(channel, 1, sent), oversampling, 1)
    parts = [0.5**0.5, 0.5**0.5 * 1j] if np.iscomplexobj(received) else [1, 0]
    return sent, received + noise * rng.normal(size=(len(received), 2)) @ parts


def wiener_evm():
    spread = convolution_matrix(CHANNEL, 41).T
    errors = np.linalg.inv(np.eye(spread.shape[1]) + spread.conj().T @ spread / NOISE**2)
    return errors.diagonal().real.min() ** 0.5


@pytest.mark.parametrize("train", [0, 100])
def test_16_qam_comes_within_a_decibel_of_the_wiener_equaliser(train):
    sent, received = link("qam16")
    result = equalize(received, sent, train=train)
    assert (result.constellation, result.trained, result.delay) == ("qam16", train, 1)
    assert result.symbol_errors == 0
    assert result.scored > COUNT - 200
    assert result.carrier_offset == 0
    assert 20 * np.log10(result.evm / wiener_evm()) == pytest.approx(0, abs=1)
    np.testing.assert_allclose(result.decisions[50:2900], sent[50:2900], atol=1e-9)


@pytest.mark.parametrize("name", ["bpsk", "pam4", "qpsk", "psk8", "qam16", "qam64"])
def test_with_no_help_it_tells_the_constellation(name):
    result = equalize(link(name)[1])
    assert (result.constellation, result.oversampling, result.is_open) == (name, 1, True)
    assert result.symbol_errors is None


@pytest.mark.parametrize("train", [0, 100])
@pytest.mark.parametrize("name", ["pam4", "qam16"])
def test_oversampled_with_a_carrier_offset(name, train):
    sent, received = link(name, oversampling=3)
    spinning = received * np.exp(2j * np.pi * 0.002 / 3 * np.arange(len(received)))
    result = equalize(spinning, sent, train=train, rate=3000)
    assert (result.oversampling, result.rate, result.symbol_errors) == (3, 1000, 0)
    assert result.carrier_offset == pytest.approx(0.002, abs=1e-5)
    assert equalize(spinning).constellation == name


def test_a_real_signal_stays_real_and_bits_stay_bits():
    sent, received = link("bpsk", channel=[0.3, 1, 0.4])
    bits = (sent > 0).astype(int)
    result = equalize(received, bits[:60])
    assert result.symbols.dtype == result.weights.dtype == float
    np.testing.assert_allclose(result.decisions[:2990], bits[:2990], atol=1e-9)


@pytest.mark.parametrize("lost", [-700, 10])
def test_a_recording_that_starts_early_or_late(lost):
    sent, received = link("qpsk")
    result = equalize(np.r_[np.zeros(max(-lost, 0)), received[max(lost, 0) :]], sent, train=100)
    assert result.delay == max(1 - lost, 0)
    assert result.symbol_errors == 0


def test_errors_are_counted():
    sent, received = link("qpsk")
    sent[1500:1507] *= -1
    assert equalize(received, sent).symbol_errors == 7


def test_the_weights_are_a_filter_for_the_received_samples():
    sent, received = link("qpsk", oversampling=2)
    weights = equalize(1e3 * received, sent).weights
    output = lfilter(weights, 1, 1e3 * received)[1::2]
    assert min(np.std(output[k : k + 2900] - sent[:2900]) for k in range(64)) < 0.1


def test_units_and_offsets_do_not_matter():
    sent, received = link("qam16")
    plain, result = (
        equalize(received, sent[:200]),
        equalize(1e-6 * (received + 40j), 5 * sent[:200]),
    )
    np.testing.assert_allclose(result.symbols, 5 * plain.symbols, atol=1e-6)
    assert result.evm == pytest.approx(plain.evm)


def test_a_wandering_phase_is_tracked():
    sent, received = link("qam16")
    wander = np.exp(0.5j * np.sin(np.arange(COUNT) / 500))
    assert equalize(received * wander, sent, train=100).symbol_errors == 0


def test_overrides():
    sent, received = link("qpsk")
    result = equalize(received, sent, filter="cma", taps=9, step=0.002, tracking_step=0.004)
    assert str(result.acquisition) == "CMA(taps=9, step=0.002, constellation=qpsk)"
    assert (result.trained, result.refined, result.filter.step) == (0, False, 0.004)
    assert result.symbol_errors == 0


def test_noise_is_not_called_open():
    assert not equalize(link("qpsk", noise=30)[1]).is_open


@pytest.mark.parametrize("name", ["bpsk", "pam4", "qpsk", "psk8", "qam16", "qam256"])
def test_alphabets_are_recognised_in_any_units(name):
    points = constellation(name)
    symbols = 7 + 3 * points * (np.exp(0.3j) if np.iscomplexobj(points) else 1)
    alphabet = recognize(symbols, None)
    assert alphabet.name == name
    np.testing.assert_allclose(
        alphabet.to_user(alphabet.decide(alphabet.from_user(symbols))), symbols
    )


def test_refusals():
    sent, received = link("qpsk")
    cases = {
        "not found": (received, sent[:200][::-1], {}),
        "no constellation": (received, received[:200], {}),
        "needs a complex signal": (received.real, sent, {}),
        "needs training symbols": (received, None, {"filter": "rls"}),
        "cannot train on 50": (received, None, {"train": 50}),
        "at least 64": (received[:20], None, {}),
    }
    for message, (signal, training, options) in cases.items():
        with pytest.raises(ValueError, match=message):
            equalize(signal, training, **options)

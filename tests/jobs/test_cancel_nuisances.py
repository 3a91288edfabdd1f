"""What real recordings bring along has nothing to do with the interference, and changes nothing."""

import numpy as np
import pytest
from jobs.rooms import FAR, LENGTH, RATE, echo_of, heartbeat, hiss, swaying, talker
from scipy import signal

import adaptlab as al
from adaptlab.jobs.cancel.pair import Alignment, Pair
from adaptlab.jobs.cancel.recording import Recording
from adaptlab.jobs.cancel.stretch import Stretch

N = np.arange(8000)
AWAY = (abs(N - 4000) > 300) & (N > 10)  # From the moment of a nuisance, and from the start.


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def sensors(rng, length=N.size):
    """Two references in a band, and what a short path makes of them, at unit power."""
    band = signal.butter(2, [8, 50], "band", fs=250, output="sos")
    reference = signal.sosfilt(band, rng.normal(size=(length, 2)), axis=0)
    noise = sum(signal.lfilter(rng.normal(size=6), 1, each) for each in reference.T)
    return reference / reference.std(), noise / noise.std(), rng.normal(0, 0.05, length)


def left(cleaned, wanted, where=slice(None)):
    """In decibels below unit power."""
    return -10 * np.log10(np.var((cleaned - wanted)[where]))


NUISANCES = {
    "drift": lambda rng: 100 * np.exp(-N / 4000),
    "step": lambda rng: 300.0 * (N > 4000),
    "spike": lambda rng: 3000.0 * (N == 4000),
    "rumble": lambda rng: 100 * swaying(rng, len(N), 0.002),
    "tone": lambda rng: 14 * np.sin(2 * N),
    "crackle": lambda rng: rng.normal(0, 100, len(N)) * (rng.random(len(N)) < 0.002),
    "burst": lambda rng: rng.normal(0, 30, len(N)) * (abs(N - 4000) < 300),
}


@pytest.mark.parametrize("name", NUISANCES)
@pytest.mark.parametrize("moves", [False, True])
def test_a_nuisance_in_the_desired_signal_stays_and_the_interference_goes(rng, name, moves):
    reference, noise, wanted = sensors(rng)
    noise, wanted = noise * (1 + moves * np.sin(N / 1500) / 2), wanted + NUISANCES[name](rng)
    assert left(al.cancel(reference, wanted + noise, rate=250).cleaned, wanted, AWAY) > 20


@pytest.mark.parametrize("name", ["spike", "tone", "rumble"])
def test_a_named_filter_ignores_a_nuisance_too(rng, name):
    reference, noise, wanted = sensors(rng)
    wanted = wanted + NUISANCES[name](rng)
    cleaned = al.cancel(reference, wanted + noise, rate=250, filter="rls").cleaned
    assert left(cleaned, wanted, AWAY) > 18


@pytest.mark.parametrize("name", ["drift", "spike", "tone", "rumble"])
def test_a_nuisance_in_the_reference_is_not_passed_on(rng, name):
    reference, noise, wanted = sensors(rng)
    reference[:, 0] += NUISANCES[name](rng)
    cleaned = al.cancel(np.roll(reference, -20, axis=0), wanted + noise, rate=250).cleaned
    assert left(cleaned, wanted, AWAY & (abs(N - 4000) < 3400)) > 20
    assert abs(cleaned).max() < 2 * abs(wanted + noise).max()


def test_a_spike_in_both_signals_at_once_is_no_path(rng):
    reference, noise, wanted = sensors(rng)
    reference[4000], wanted[4000] = 300, -3000
    result = al.cancel(reference, wanted + noise, rate=250)
    assert len(result.weights) <= 16
    assert left(result.cleaned, wanted, AWAY) > 40


def test_a_spike_does_not_hide_a_path_that_never_stands_still(rng):
    reference, _, wanted = sensors(rng)
    noise, reference[4000] = reference[:, 0] * np.sin(2 * np.pi * N / 2000), 300
    wanted[2000] = 3000
    assert left(al.cancel(reference, wanted + noise, rate=250).cleaned, wanted, AWAY) > 15


def view_of(reference, desired, rate):
    pair = Pair(Recording("reference", reference), Recording("desired", desired), rate)
    return Stretch.of(pair, slice(0, len(desired)), Alignment()).view


def test_a_spike_is_dropped_even_if_the_signals_share_nothing():
    for seed in range(5):
        reference, desired = np.random.default_rng(seed).normal(size=(2, len(N)))
        assert not view_of(reference, desired + 3000 * (N == 4000), 250).kept[4000]


def test_a_second_talker_is_no_outlier():
    near = 30 * talker(2) * (abs(np.arange(LENGTH) - 32_000) < 3000)
    assert view_of(FAR, echo_of(FAR) + near + hiss(), RATE).kept[30_000:34_000].mean() > 0.95


def test_one_loud_vowel_in_both_signals_is_not_turned_down():
    n = np.arange(LENGTH)
    far = FAR + 10 * np.sin(0.5 * n) * np.exp(-(((n - 30_000) / 700) ** 2))
    assert view_of(far, echo_of(far) + hiss(), RATE).order == 0


def test_rumble_costs_little_more_than_the_echo_that_it_covers(rng):
    far = signal.lfilter([1], [1, -0.9], rng.normal(size=LENGTH))
    echo = echo_of(far, 700)
    wanted = hiss() + 100 * echo.std() * swaying(rng, LENGTH, 0.002)
    # About a fifth of this echo lies under the rumble.
    assert np.var(al.cancel(far, wanted + echo, rate=RATE).cleaned - wanted) < echo.var() / 3


def test_a_drifting_reference_is_of_use_from_its_first_samples(rng):
    reference, noise, wanted = sensors(rng)
    drifting = reference + NUISANCES["drift"](rng)[:, None]
    assert left(al.cancel(drifting, wanted + noise, rate=250).cleaned, wanted, slice(40, 150)) > 15


def test_smooth_beats_show_no_false_delay(rng):
    beats = heartbeat(rng, len(N), 500)
    clean = signal.sosfiltfilt(signal.butter(8, 0.2, output="sos"), beats)
    assert abs(al.cancel(clean + rng.normal(0, 0.002, len(N)), clean, rate=500).delay) <= 1


def test_a_few_claps_in_silence_are_no_glitches(rng):
    claps = rng.normal(0, 1e-3, len(N)) + np.isin(N, [1500, 4100, 6000]) * 10
    noise, wanted = signal.lfilter([0, 1, -0.6, 0.3], 1, claps), rng.normal(0, 0.01, len(N))
    assert abs(al.cancel(claps, wanted + noise, rate=250).cleaned - wanted).max() < 0.1


def test_a_heartbeat_that_hardly_shows_in_the_desired_signal_is_no_glitch(rng):
    heart = np.convolve(rng.random(len(N)) < 1 / 150, [1, 3, -2], "same")
    wanted = rng.normal(size=len(N))
    cleaned = al.cancel(heart + rng.normal(0, 0.01, len(N)), wanted + heart, rate=250).cleaned
    assert np.var(cleaned - wanted) < heart.var() / 30


def test_a_dropout_stays_silent_and_teaches_nothing(rng):
    reference, noise, wanted = sensors(rng)
    alive = abs(N - 4000) > 700
    cleaned = al.cancel(reference, (wanted + noise + 500) * alive, rate=250).cleaned
    assert not cleaned[~alive].any()
    assert left(cleaned, wanted, alive & AWAY) > 35


def test_a_stretch_in_which_the_sensor_came_loose_gets_no_louder(rng):
    reference, noise, wanted = sensors(rng)
    loose = abs(N - 4000) < 150
    desired = 14 * wanted + noise * ~loose
    cleaned = al.cancel(reference, desired, rate=250, forgetting=1).cleaned
    assert cleaned[3920:4080].var() < 1.2 * desired[3920:4080].var()


def test_a_quiet_band_is_cleaned_beside_one_that_is_100_db_louder(rng):
    witness = rng.normal(size=4 * len(N))
    noise = signal.sosfilt(signal.butter(2, [0.1, 0.3], "band", output="sos"), witness)
    wanted = 3e3 * swaying(rng, len(noise), 0.001) + rng.normal(0, 0.01, len(noise))
    error = al.cancel(witness, wanted + noise, rate=1000).cleaned - wanted
    inside = signal.butter(8, [0.1, 0.3], "band", output="sos")
    assert np.var(signal.sosfiltfilt(inside, error)) < 1e-4 * noise.var()


def test_a_noisy_reference_makes_no_quiet_band_louder(rng):
    stride = np.sin(0.07 * N)
    desired = 2 * np.roll(stride, 11) + swaying(rng, len(N), 0.01)
    cleaned = al.cancel(stride + rng.normal(0, 0.05, len(N)), desired, rate=125).cleaned
    before, after = signal.welch(np.array([desired, cleaned]), window="blackmanharris")[1]
    assert (after < 1.6 * before + 1e-9 * before.max()).all()
    assert cleaned.var() < desired.var() / 2.5


def test_a_band_is_cleaned_to_the_very_ends_with_no_spike(rng):
    axes = signal.lfilter([0.05], [1, -1.9, 0.92], rng.normal(size=(len(N), 3)), axis=0)
    desired = np.sin(0.1 * N) + signal.lfilter([0.1], [1, -0.9], axes @ rng.normal(size=3))
    cleaned = al.cancel(axes, desired, rate=125, band=(0.5, 4)).cleaned
    assert abs(cleaned).max() < abs(desired).max()


@pytest.mark.parametrize(("brain", "shift"), [(2, 120), (-0.7, 0)], ids=["above the eye", "below"])
def test_blinks_are_fitted_on_the_blinks(rng, brain, shift):
    peaks, n = np.arange(500, 15_000, 900), np.arange(16_000)
    shared, own, other = signal.lfilter([4], [1, -0.9], rng.normal(size=(3, len(n))))
    blinks = np.convolve(np.isin(n, peaks), 300 * np.hanning(33), "same")
    gaze = shift * np.exp(
        -(((n % 4000 - 3000) / 200) ** 2)
    )  # The baseline shifts, along a path of its own.
    wanted = 2 * shared + own + 0.7 * gaze
    eye = blinks + brain * shared + other + gaze
    error = al.cancel(eye, wanted + 0.3 * blinks, rate=128).cleaned - wanted
    assert abs(np.mean(error[peaks] - error[peaks - 40])) < 0.15 * 0.3 * 300


def stride_and_pulse(rng, offsets):
    seconds = np.arange(15_000) / 125
    reference = np.sin(2 * np.pi * 2.5 * seconds) + rng.normal(0, 0.02, len(seconds))
    pulse = np.sin(2 * np.pi * np.cumsum(2.5 + offsets(seconds)) / 125)
    return reference, pulse + rng.normal(0, 0.02, len(pulse)), np.sin(2 * np.pi * 2.5 * seconds + 1)


def test_a_pulse_beside_a_stride_that_does_not_reach_it_is_left_alone(rng):
    reference, pulse, _ = stride_and_pulse(rng, lambda t: 0.1 + 0 * t)
    assert left(al.cancel(reference, pulse, rate=125).cleaned + 1e-9 * reference, pulse) > 20


def test_a_pulse_that_keeps_crossing_the_stride_is_kept(rng):
    reference, pulse, motion = stride_and_pulse(rng, lambda t: 0.12 * np.sin(t / 5))
    assert not al.cancel(reference, pulse + 2 * motion, rate=125).moves


@pytest.mark.parametrize("hertz", [49.8, 49.97, 50.05])
def test_a_tone_that_breathes_is_followed_wherever_it_lies_between_bins(rng, hertz):
    seconds = np.arange(15_000) / 500
    reference, wanted = np.sin(2 * np.pi * hertz * seconds), rng.normal(0, 0.05, len(seconds))
    hum = (1 + 0.3 * np.sin(1.5 * seconds)) * np.roll(reference, 2)
    assert al.cancel(reference, wanted + hum, rate=500).moves


def test_a_tone_that_swells_is_followed(rng):
    reference, _, motion = stride_and_pulse(rng, np.zeros_like)
    motion *= 2 + swaying(rng, len(motion), 0.05 / 125)
    wanted = rng.normal(0, 0.1, len(motion))
    assert left(al.cancel(reference, wanted + motion, rate=125).cleaned, wanted) > 15


@pytest.mark.parametrize("name", ["step", "tone", "spike"])
def test_an_echo_is_found_and_removed_under_a_nuisance(name):
    n, echo = np.arange(LENGTH), echo_of(FAR, 700)
    extra = {"step": 30 * (n > 30_000), "tone": 14 * np.sin(n), "spike": 3000 * (n == 30_000)}
    wanted = hiss() + extra[name] * echo.std()
    result = al.cancel(FAR, wanted + echo, rate=RATE)
    assert result.delay == 700
    # The view turns down a hundredth of the band around a tone, and the echo there is guessed.
    assert np.var(result.cleaned - wanted) < echo.var() / 100


def test_crosstalk_is_found_under_a_tone():
    turn = np.arange(LENGTH) // 16_000 % 2
    host, guest = talker(1) * (1 - turn), talker(2) * turn
    desired = host + 0.1 * echo_of(guest, 40) + 3 * np.sin(np.arange(LENGTH))
    assert al.cancel(guest + 0.1 * echo_of(host, 40), desired, rate=RATE).crosstalk


def test_a_reference_that_drifts_by_itself_leaves_no_steps_between_pieces(rng):
    reference, noise, wanted = sensors(rng, 3 * 2**17)
    reference += np.linspace(0, 100, len(noise))[:, None]
    error = al.cancel(reference, wanted + noise, rate=250, taps=8).cleaned - wanted
    assert np.ptp(error.reshape(96, -1).mean(axis=1)) < 0.05


def test_a_fixed_path_names_no_filter(rng):
    reference, noise, wanted = sensors(rng)
    result = al.cancel(reference, wanted + noise, rate=250)
    assert (result.explained, result.moves, result.filter) == (True, False, None)


ARTEFACTS = {
    "step": 300.0 * (N > 3000),
    "steps": 20.0 * (N > 1000) - 30.0 * (N > 5024),
    "tone": 300 * np.sin(2 * N),
    "both": 50 * np.sin(2 * N) + 30.0 * (N > 3000),
    "tones": 14 * np.sin(1.7 * N + np.sin(N / 1500)) + 50 * np.sin(2.3 * N),
}


@pytest.mark.parametrize("name", ARTEFACTS)
def test_a_step_or_a_tone_in_the_reference_alone_is_taken_out_of_it(rng, name):
    reference, noise, wanted = sensors(rng)
    reference[:, 0] += ARTEFACTS[name]
    assert left(al.cancel(1e200 * reference, wanted + noise, rate=250).cleaned, wanted) > 28


@pytest.mark.parametrize("name", ARTEFACTS)
def test_a_step_or_a_tone_that_both_signals_have_is_cancelled(rng, name):
    """Taken out of the reference, it would be left at least 20 dB above unit power."""
    reference, _, wanted = sensors(rng)
    reference = reference[:, 0] + ARTEFACTS[name]
    noise = signal.lfilter([0.5, 0.3], 1, reference)
    assert left(al.cancel(reference, wanted + noise, rate=250).cleaned, wanted, N > 10) > 10


def test_a_step_in_the_reference_does_not_shift_later_pieces(rng):
    reference, noise, wanted = sensors(rng, 2**18)
    reference[50_000:] += 100
    error = al.cancel(reference, wanted + noise, rate=250, taps=8).cleaned - wanted
    assert np.ptp(error.reshape(64, -1).mean(axis=1)) < 0.05

import copy
import itertools
import pickle
import sys

import numpy as np
import pytest
from filters.catalogue import power_db
from jobs.rooms import heartbeat, hum, swaying, talker
from scipy import signal

import adaptlab as al
from adaptlab.filters import pickling
from adaptlab.jobs.hum import HumCanceller
from adaptlab.jobs.hum.carriers import demodulated, modulated


def removed(cleaned, buzz, wanted):
    return power_db(buzz) - power_db(cleaned - wanted)


def notched(samples, rate, tones, causal):
    """SciPy's notch, 1.7 Hz wide, told where each harmonic has folded to."""
    for tone in abs((np.asarray(tones) + rate / 2) % rate - rate / 2):
        notch = signal.iirnotch(tone, tone / 1.7, rate)
        samples = (signal.lfilter if causal else signal.filtfilt)(*notch, samples)
    return samples


def sines(t, *hertz):
    return sum(np.sin(2 * np.pi * each * t + each) for each in hertz)


def cleaned(samples, rate, causal=False):
    return al.cancel_hum(samples, rate=rate, causal=causal).cleaned


BOTH = pytest.mark.parametrize("causal", [False, True], ids=["offline", "live"])


def steady(rng, t):
    return 1.0


def breathing(rng, t):
    return 1 + 0.5 * np.sin(2 * np.pi * rng.uniform(0.2, 0.4) * t)


def switched(rng, t):
    return abs(t - rng.uniform(8, 12)) < rng.uniform(1, 5)


def stepping(rng, t):
    """An electrode's contact changes now and then, and with it the hum's level."""
    return rng.uniform(0.3, 1.5, 6)[(t // 4).astype(int)]


@BOTH
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("rate", "orders", "level"),
    [
        (256, [1, 2, 3], steady),
        (1000, [1], breathing),
        (1000, [1], switched),
        (500, [1, 3], stepping),
        (360, [1, 3], breathing),
        (360, [1, 3], switched),
    ],
)
def test_it_is_no_worse_than_a_notch(rate, orders, level, seed, causal):
    rng, t = np.random.default_rng(seed), np.arange(24 * rate) / rate
    tones = (rng.choice([50, 60]) + rng.uniform(-0.05, 0.05)) * np.array(orders)
    buzz = 0.2 * level(rng, t) * (np.sin(2 * np.pi * np.outer(t, tones) + 1) / orders).sum(axis=1)
    wanted = heartbeat(rng, len(t), rate)
    ours = al.cancel_hum(wanted + buzz, rate=rate, causal=causal).cleaned
    theirs = notched(wanted + buzz, rate, tones, causal)
    ours, theirs, wanted = (
        each[causal * rate :] for each in (ours, theirs, wanted)
    )  # Once locked.
    assert removed(ours, buzz, wanted) > removed(theirs, buzz, wanted) - 0.5


@pytest.mark.parametrize(("mains", "causal", "least"), [(49.9, False, 33), (60.2, True, 25)])
def test_a_wandering_mains_is_tracked_with_its_harmonics(mains, causal, least):
    wanted, buzz = hum(mains)
    result = al.cancel_hum(wanted + buzz, rate=1000, causal=causal)
    assert result.frequency == pytest.approx(mains, abs=0.03)
    assert {1, 3, 5} <= set(result.harmonics)
    late = slice(5000 * causal, None)
    assert removed(result.cleaned[late], buzz[late], wanted[late]) > least


def melody(rng, t):
    """Notes of the tempered scale from 110 Hz up, each with four partials."""
    note = (t / 0.8).astype(int)
    phase = 2 * np.pi * 110 * 2 ** (rng.integers(0, 24, note[-1] + 1)[note] / 12) * t
    return np.sin(np.pi * t / 0.8 % np.pi) ** 0.5 * sum(np.sin(k * phase) / k for k in (1, 2, 3, 4))


NUISANCES = {
    "drift": lambda rng, t: 1e3 * np.exp(-t / 10),
    "rumble": lambda rng, t: 100 * swaying(rng, len(t), 1.5 * t[1]),
    "steps": lambda rng, t: 300 * (t // 3.3 % 2),
    "spikes": lambda rng, t: (rng.random(len(t)) < t[1] / 2) * 10 ** rng.uniform(1, 7, len(t)),
    "pulses": lambda rng, t: 100 * np.diff(t % rng.uniform(0.4, 1) < t[1], prepend=0),
    "bursts": lambda rng, t: 10 * rng.normal(size=len(t)) * (t % 4 > 3.7),
    "tone": lambda rng, t: 10 * sines(t, rng.choice([55, 66, 104, 115])),
    "tones": lambda rng, t: 2 * sines(t, rng.uniform(38, 45), rng.uniform(66, 74)),
}


@BOTH
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("nuisance", NUISANCES)
def test_what_is_louder_than_the_hum_does_not_decide_the_fit(nuisance, seed, causal):
    rng, rate = np.random.default_rng(seed), [250, 360, 1000][seed]
    t, mains = np.arange(16 * rate) / rate, rng.choice([50, 60]) + rng.uniform(-0.1, 0.1)
    buzz = sines(t, mains) + 0.2 * sines(t, 2 * mains)
    wanted = rng.normal(0, 0.03, len(t)) + NUISANCES[nuisance](rng, t)
    ours, late = cleaned(wanted + buzz, rate, causal), slice(4 * causal * rate, None)
    assert removed(ours[late], buzz, wanted[late]) > (20 if causal else 30)


@BOTH
@pytest.mark.parametrize("note", [-26, -23, -19, -14, -10, -5, -2, 0, 5])
@pytest.mark.parametrize("partials", [1, 6])
def test_a_note_is_not_hum(note, partials, causal):
    """These semitones from A lie within 3% of a harmonic of 50 or 60 Hz."""
    t, pitch = np.arange(16_000) / 8000, 440 * 2 ** (note / 12)
    played = sines(t, *pitch * np.arange(1, partials + 1))
    played += np.random.default_rng(0).normal(0, 1e-3, len(t))
    np.testing.assert_array_equal(cleaned(played, 8000, causal), played)


@BOTH
@pytest.mark.parametrize("hertz", [100, 150, 450])
def test_the_rounding_of_a_test_tone_is_not_evidence_of_mains(hertz, causal):
    tone = np.rint(1e4 * sines(np.arange(16_000) / 8000, hertz))
    np.testing.assert_array_equal(cleaned(tone, 8000, causal), tone)


@BOTH
@pytest.mark.parametrize("orders", [(2, 4), (3, 5), (3, 9, 15, 21), tuple(range(5, 30, 2))])
def test_hum_with_no_fundamental_is_known_by_its_series(orders, causal):
    t = np.arange(16_000) / 4000
    buzz, wanted = sines(t, *60.03 * np.array(orders)), np.random.default_rng(0).normal(size=len(t))
    assert removed(cleaned(wanted + 10 * buzz, 4000, causal)[8000:], 10 * buzz, wanted[8000:]) > 30


@BOTH
@pytest.mark.parametrize(("hertz", "level"), [(118, 0.02), (440, 0.01), (1000, 0.03)])
def test_a_loud_tone_on_or_near_a_harmonic_stays_while_the_hum_goes(hertz, level, causal):
    t = np.arange(40_000) / 8000
    wanted = sines(t, hertz) + np.random.default_rng(0).normal(0, 1e-3, len(t))
    buzz = level * sines(t, 50.02)
    assert removed(cleaned(wanted + buzz, 8000, causal)[20_000:], buzz, wanted[20_000:]) > 25


@pytest.mark.parametrize(("causal", "least"), [(False, 25), (True, 8)])
@pytest.mark.parametrize("seed", range(2))
def test_notes_that_pass_the_harmonics_are_kept(seed, causal, least):
    rng, t = np.random.default_rng(seed), np.arange(60_000) / 4000
    wanted = melody(rng, t) + rng.normal(0, 1e-3, len(t))
    buzz = 0.05 * sum(sines(t, k * [50.01, 59.98][seed]) / k for k in range(1, 12))
    assert removed(cleaned(wanted + buzz, 4000, causal)[20_000:], buzz, wanted[20_000:]) > least


@BOTH
def test_hum_on_a_drift_makes_no_new_line(causal):
    t = np.arange(15_000) / 250
    eeg = (
        2e4 * np.exp(-t / 40)
        + 200 * sines(t, 59.92)
        + np.random.default_rng(0).normal(0, 5, 15_000)
    )
    before, after = (
        signal.welch(each[250:], 250, "blackmanharris", 500, detrend="linear")[1]
        for each in (eeg, cleaned(eeg, 250, causal))
    )
    assert np.max(after / before) < 1.5
    assert after[120] < 2 * np.median(after)


@pytest.mark.parametrize("seed", range(4))
def test_switched_hum_goes_with_its_folded_harmonic_and_leaves_no_ghost(seed):
    rng, rate = np.random.default_rng(seed), [250, 256][seed % 2]
    t, start = np.arange(20 * rate) / rate, rng.uniform(4, 12)
    is_on = (t > start) & (t < start + 3)
    buzz = 0.2 * is_on * sum(sines(t, k * [60.02, 49.97][seed // 2]) / k for k in (1, 3))
    wanted = rng.normal(0, 0.005, len(t))
    ours = cleaned(wanted + buzz, rate)
    assert removed(ours, buzz, wanted) > 15
    is_off = abs(t - start - 1.5) > 1.5 + 0.01  # A switch is placed to within half a cycle.
    before, after = (np.convolve(each[is_off] ** 2, np.ones(rate // 4)) for each in (wanted, ours))
    assert np.max((after / before)[rate:-rate]) < 2


@pytest.mark.parametrize("mains", [49.9, 49.95, 49.98, 50.03, 50.07])
def test_a_harmonic_that_folds_beside_another_does_not_pull_the_frequency(mains):
    t, wanted = np.arange(10_000) / 1000, np.random.default_rng(0).normal(0, 0.1, 10_000)
    buzz = sines(t, mains) + 0.1 * sines(t, 13 * mains)
    result = al.cancel_hum(wanted + buzz, rate=1000)
    assert result.frequency == pytest.approx(mains, abs=0.01)
    assert removed(result.cleaned, buzz, wanted) > 35


@pytest.mark.parametrize(("rate", "level"), [(250, 1e-2), (360, 1), (360, 100), (1000, 100)])
def test_steady_hum_of_any_size_costs_only_a_sliver_of_the_band(rate, level):
    """At 360 Hz the third harmonic meets its image, and at 250 Hz it folds back."""
    rng, t = np.random.default_rng(0), np.arange(30 * rate) / rate
    wanted, buzz = rng.normal(0, 0.01, len(t)), level * sines(t, 60.03, 120.06, 180.09)
    notches = 3 * np.pi * 1.7 / 4 / (rate / 2)  # The share of white noise that three would take.
    error = cleaned(wanted + buzz, rate) - wanted
    assert error.var() < notches * wanted.var() + 1e-6 * buzz.var()


def test_a_weak_tone_near_where_a_harmonic_would_fold_is_kept():
    rng, t = np.random.default_rng(0), np.arange(7500) / 250
    wanted = 0.3 * sines(t, 70.9) * (1 + sines(t, 0.9) / 2) + rng.normal(0, 0.01, len(t))
    assert al.cancel_hum(wanted + sines(t, 60), rate=250).harmonics == (1,)


def test_live_subtraction_stops_within_a_cycle_of_the_hum():
    t, wanted = np.arange(4000) / 1000, np.random.default_rng(0).normal(0, 0.005, 4000)
    ours = cleaned(wanted + sines(t, 50.02) * (t < 3), 1000, causal=True)
    assert abs(ours - wanted)[3025:].max() < 0.02


def test_two_beating_harmonics_leave_no_hole():
    t, wanted = np.arange(30_000) / 1000, np.random.default_rng(0).normal(0, 0.01, 30_000)
    ours = cleaned(wanted + sines(t, 49.95) + 0.3 * sines(t, 7 * 49.95, 13 * 49.95), 1000)
    hertz, before = signal.periodogram(wanted, 1000, "hann")
    beside = (abs(hertz - 350.15) < 2.5) & (abs(abs(hertz - 350.15) - 0.5) > 0.3)
    assert signal.periodogram(ours, 1000, "hann")[1][beside].sum() > 0.9 * before[beside].sum()


@BOTH
def test_a_recorder_that_sticks_gets_no_hum_added(causal):
    wanted, buzz = hum(50)
    samples = wanted + buzz
    samples[8000:12_000] = 7
    ours = cleaned(samples, 1000, causal)
    np.testing.assert_array_equal(ours[8025:12_000], 7)
    assert removed(ours[12_200:13_000], buzz, wanted[12_200:13_000]) > 20


@BOTH
def test_hum_goes_although_a_third_of_the_samples_are_missing(causal):
    rng, t = np.random.default_rng(0), np.arange(5000) / 1000
    wanted = np.where(rng.random(5000) < 1 / 3, np.nan, rng.normal(100, 0.01, 5000))
    assert np.nanstd((cleaned(wanted + sines(t, 50.1), 1000, causal) - wanted)[2000:]) < 0.005


def test_a_harmonic_that_folds_to_one_hertz_from_another_is_removed_and_named():
    rng, phase = np.random.default_rng(0), 2 * np.pi * 49.95 * np.arange(10_000) / 1000
    wanted, folded = heartbeat(rng, 10_000, 1000), 0.01 * np.sin(13 * phase)
    result = al.cancel_hum(wanted + np.sin(phase) + 0.02 * np.sin(7 * phase) + folded, rate=1000)
    assert abs(np.vdot(folded, result.cleaned - wanted)) < 0.05 * np.vdot(folded, folded)
    assert "13 at 350.6 Hz" in repr(result) or "13 at 350.7 Hz" in repr(result)


@BOTH
def test_spikes_with_hundreds_of_harmonics_are_taken_out_of_speech(causal):
    rate, t = 32_000, np.arange(160_000) / 32_000
    phase = 2 * np.pi * np.cumsum(50.02 + 0.01 * np.sin(t)) / rate
    buzz = 0.5 * (np.sin(300.5 * phase) / np.sin(phase / 2) - 1) / 50  # 300 equal harmonics.
    wanted = talker(2, len(t)) + 1e-3 * np.random.default_rng(0).normal(size=len(t))
    result = al.cancel_hum(wanted + buzz, rate=rate, causal=causal)
    assert len(result.harmonics) >= 290
    # Notches 1.7 Hz wide take this share of the speech, even if they leave none of the buzz.
    share, late = np.pi * 1.7 / 50 / (2 if causal else 4), slice(causal * rate, None)
    assert np.var((result.cleaned - wanted)[late]) < share * wanted.var()


@BOTH
@pytest.mark.parametrize("wanted", [hum(50)[0], np.zeros(2000)], ids=["noise", "silence"])
def test_without_hum_the_signal_is_left_alone(wanted, causal):
    result = al.cancel_hum(wanted, rate=1000, causal=causal)
    np.testing.assert_array_equal(result.cleaned, wanted)
    assert result.frequency is None
    assert "No hum" in result.verdict


@BOTH
def test_gaps_pass_through_and_channels_are_cleaned_apart(causal):
    wanted, buzz = hum(50)
    both = np.c_[wanted + buzz + 2000, wanted]
    both[[777, *range(9000, 9600)], 0] = np.nan
    result = al.cancel_hum(both, rate=1000, causal=causal)
    np.testing.assert_array_equal(np.isnan(result.cleaned), np.isnan(both))
    assert np.nanvar((result.cleaned[:, 0] - wanted)[5000:]) < buzz.var() / 100
    assert [bool(each.harmonics) for each in result.channels] == [True, False]


def test_frames_of_any_size_give_what_one_call_does_and_keep_their_type():
    rng, (wanted, buzz) = np.random.default_rng(0), hum(60, seconds=3)
    samples = np.round(500 * (wanted + buzz)).astype(np.int16)
    whole = al.cancel_hum(samples, rate=1000, causal=True).cleaned
    canceller = HumCanceller(1000)
    frames = [
        canceller.process(each) for each in np.split(samples, np.sort(rng.integers(0, 3000, 400)))
    ]
    assert {frame.dtype for frame in frames} == {np.dtype(np.int16)}
    np.testing.assert_array_equal(np.concatenate(frames), np.rint(whole))
    assert canceller.frequency == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize("frame", [[0.0, np.nan], np.zeros((8, 2)), [1j], b"ab"])
def test_a_bad_frame_leaves_the_canceller_as_it_was(frame):
    samples, canceller = sum(hum(50, seconds=2)), HumCanceller(1000)
    canceller.process(samples[:1000])
    twin = copy.deepcopy(canceller)
    with pytest.raises((ValueError, TypeError)):
        canceller.process(frame)
    np.testing.assert_array_equal(canceller.process(samples[1000:]), twin.process(samples[1000:]))


@pytest.mark.parametrize("twin_of", [copy.copy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_by_itself(twin_of):
    samples, canceller = sum(hum(50, seconds=2)), HumCanceller(1000)
    canceller.process(samples[:1003])
    twin = twin_of(canceller)
    np.testing.assert_array_equal(canceller.process(samples[1003:]), twin.process(samples[1003:]))
    assert twin.frequency == pytest.approx(50, abs=0.1)


def test_another_version_refuses_a_pickled_canceller(monkeypatch):
    saved = pickle.dumps(HumCanceller(1000))
    monkeypatch.setattr(pickling, "_version", lambda: "99")
    with pytest.raises(ValueError, match="canceller was pickled by version"):
        pickle.loads(saved)


def test_an_interrupted_frame_is_taken_whole_or_not_at_all():
    samples, canceller = sum(hum(50, seconds=3)), HumCanceller(1000)
    canceller.process(samples[:1000])
    twins = copy.copy(canceller), copy.copy(canceller)
    twins[1].process(samples[1000:1013])
    expected, outcomes = [twin.process(samples[1013:]) for twin in twins], set()
    for line in itertools.count():
        twin, lines = copy.copy(canceller), itertools.count()

        def interrupt(frame, event, _, line=line, lines=lines):
            if next(lines) == line:
                raise KeyboardInterrupt
            return interrupt

        try:
            sys.settrace(interrupt)
            twin.process(samples[1000:1013])
            break
        except KeyboardInterrupt:
            later = twin.process(samples[1013:])
            outcomes.add(tuple(np.array_equal(later, each) for each in expected))
        finally:
            sys.settrace(None)
    assert outcomes == {(True, False), (False, True)}


def test_carriers_by_matrix_products_equal_plain_sums():
    rng, hop, orders = np.random.default_rng(0), 10, np.array([3, 4, 9, 20])
    samples, phase = rng.normal(size=57), np.cumsum(rng.uniform(0, 0.1, 57))
    carriers = np.exp(1j * np.outer(orders, phase))
    window = signal.windows.triang(20) * 2 / hop
    frames = np.transpose(
        [(samples * carriers.conj())[:, k : k + 20] @ window for k in range(0, 40, hop)]
    )
    np.testing.assert_allclose(demodulated(samples, phase, orders, hop), frames, atol=1e-12)
    ends = np.c_[2 * frames[:, 0] - frames[:, 1], frames, 2 * frames[:, [3]] - frames[:, [2, 1]]]
    lines = [np.interp(np.arange(57), hop * np.arange(7) - 0.5, row) for row in ends]
    expected = (lines * carriers).sum(axis=0).real
    np.testing.assert_allclose(modulated(frames, phase, orders, hop), expected, atol=1e-12)


@pytest.mark.parametrize(("causal", "least"), [(False, 25), (True, 20)])
@pytest.mark.parametrize(("rate", "hertz_a_second"), [(500, 9), (1000, -3)])
def test_a_sweep_through_the_mains_is_kept(rate, hertz_a_second, causal, least):
    t = np.arange(20 * rate) / rate
    sweep = 3 * np.sin(2 * np.pi * (50 + hertz_a_second / 2 * (t - 12)) * (t - 12)) * (t > 7)
    wanted, buzz = (
        sweep * (t < 17) + np.random.default_rng(0).normal(0, 0.03, len(t)),
        sines(t, 50.04),
    )
    assert removed(cleaned(wanted + buzz, rate, causal)[rate:], buzz, wanted[rate:]) > least


@pytest.mark.parametrize("crossing", [0.5, 19.4])
def test_a_sweep_that_crosses_the_mains_at_an_end_of_the_record_is_kept(crossing):
    t = np.arange(10_000) / 500
    sweep = 3 * np.sin(2 * np.pi * (50 + 2 * (t - crossing)) * (t - crossing))
    wanted = sweep * (abs(t - crossing) < 5) + np.random.default_rng(0).normal(0, 0.03, len(t))
    assert removed(cleaned(wanted + sines(t, 50.04), 500), sines(t, 50.04), wanted) > 20


def test_a_harmonic_that_folds_into_the_band_of_an_eeg_is_removed():
    t, wanted = np.arange(7680) / 256, np.random.default_rng(0).normal(0, 0.01, 7680)
    fourth = 0.01 * sines(t, 4 * 60.01)  # At 16 Hz, where the baseline filter takes most of it.
    assert removed(cleaned(wanted + sines(t, 60.01) + fourth, 256), fourth, wanted) > 10


@pytest.mark.parametrize("rate", [360, 1000])
def test_hum_that_shakes_makes_no_band_louder(rate):
    t, wanted = np.arange(20 * rate) / rate, np.random.default_rng(0).normal(0, 0.005, 20 * rate)
    given = wanted + (2 + 0.8 * sines(t, 1.6)) * (sines(t, 50.04) + 0.2 * sines(t, 150.12))
    before, after = signal.welch(
        np.array([given, cleaned(given, rate)]), rate, ("kaiser", 13.5), rate
    )[1]
    assert np.max(after / before) < 1.5  # Where the guard has faded out altogether.


def changing_hum(t, hertz):
    return (1 + 0.4 * sines(t, hertz)) * (sines(t, 59.93) + 0.2 * sines(t, 179.79))


@BOTH
@pytest.mark.parametrize("hertz", [0.3, 1.4])
@pytest.mark.parametrize("rate", [250, 256, 1000])
def test_changing_hum_far_above_the_noise_leaves_no_skirt(rate, hertz, causal):
    t, wanted = np.arange(24 * rate) / rate, np.random.default_rng(0).normal(0, 5e-4, 24 * rate)
    given = wanted + changing_hum(t, hertz)
    pair = np.array([given, cleaned(given, rate, causal)])[:, 4 * rate : -rate]
    before, after = signal.welch(pair, rate, ("kaiser", 13.5), 2 * rate, 3 * rate // 2)[1]
    assert np.max(after / before) < (2 if causal else 4)  # The guard's margin for a narrow line.


@pytest.mark.parametrize("rate", [500, 1000])
def test_changing_hum_is_removed_up_to_the_ends(rate):
    t, wanted = np.arange(10 * rate) / rate, np.random.default_rng(0).normal(0, 1e-4, 10 * rate)
    assert abs(cleaned(wanted + changing_hum(t, 0.3), rate) - wanted).max() < 0.015


@pytest.mark.parametrize(
    ("nuisance", "least"),
    [(NUISANCES["bursts"], 23), (NUISANCES["steps"], 29), (lambda _, t: sines(t, 68) / 10, 28)],
    ids=["bursts", "steps", "tone"],
)
def test_the_notches_for_changing_hum_give_way_to_what_they_would_damage(nuisance, least):
    rng, t = np.random.default_rng(0), np.arange(16_000) / 1000
    wanted, buzz = rng.normal(0, 0.01, len(t)) + nuisance(rng, t), changing_hum(t, 0.3)
    assert removed(cleaned(wanted + buzz, 1000, True)[3000:], buzz, wanted[3000:]) > least


def test_notches_that_fold_onto_each_other_stay_stable():
    t, wanted = np.arange(6000) / 250, np.random.default_rng(0).normal(0, 5e-4, 6000)
    given = wanted + (1 + 0.5 * sines(t, 0.3)) * sum(sines(t, k * 50.07) / k for k in (1, 2, 3, 8))
    pair = np.array([given, cleaned(given, 250, causal=True)])[:, 1000:]
    before, after = signal.welch(pair, 250, ("kaiser", 13.5), 500)[1]
    assert after[-1] < 10 * before[-1]  # Too much gain rings at half the rate.


def live_rise(given, rate):
    """Decibels by which the band that rose most is louder, once locked."""
    pair = np.array([given, cleaned(given, rate, causal=True)])[:, 4 * rate :]
    before, after = signal.welch(pair, rate, ("kaiser", 13.5), 2 * rate, 3 * rate // 2)[1]
    return 10 * np.log10(np.max(after / before))


@pytest.mark.parametrize(("rate", "tone"), [(500, 55), (1000, 66), (500, 104), (1000, 0)])
def test_live_a_loud_tone_makes_no_sidebands_and_steady_hum_no_skirt(rate, tone):
    t, wanted = np.arange(24 * rate) / rate, np.random.default_rng(0).normal(0, 2e-3, 24 * rate)
    assert (
        live_rise(wanted + 10 * sines(t, tone) + sines(t, 59.96) + sines(t, 179.88) / 5, rate) < 2
    )


@pytest.mark.parametrize("mains", [59.93, 59.95, 60.06])
def test_a_live_harmonic_at_half_the_rate_does_not_run_away(mains):
    phase = 2 * np.pi * mains * np.arange(60 * 360) / 360
    wanted = np.random.default_rng(0).normal(0, 5e-4, len(phase))
    buzz = np.sin(phase) + 0.2 * np.sin(3 * phase + 1)
    assert abs(cleaned(wanted + buzz, 360, causal=True) - wanted)[4 * 360 :].max() < 0.05


def test_smoothing_does_not_hold_back_hum_that_shakes():
    """Between pulses the notches give way, so the tracker must be followed closely."""
    rng, t = np.random.default_rng(0), np.arange(16_000) / 1000
    wanted, buzz = rng.normal(0, 0.01, len(t)) + NUISANCES["pulses"](rng, t), changing_hum(t, 1.4)
    assert removed(cleaned(wanted + buzz, 1000, True)[3000:], buzz, wanted[3000:]) > 14


def test_steady_hum_is_left_to_the_narrow_averages():
    t, wanted = np.arange(20_000) / 1000, np.random.default_rng(0).normal(0, 0.01, 20_000)
    canceller = HumCanceller(1000)
    for frame in (wanted + sines(t, 50.02)).reshape(-1, 100):
        canceller.process(frame)
        assert canceller._best["notch"]["share"] == 0


@pytest.mark.parametrize(("shake", "tone"), [(0.4, 0), (0, 10)])
def test_very_loud_hum_is_not_taken_for_the_other_mains(shake, tone):
    t = np.arange(20_000) / 1000
    wanted = np.random.default_rng(0).normal(0, 5e-4, len(t)) + tone * sines(t, 55)
    buzz = (1 + shake * sines(t, 1.66)) * (sines(t, 59.96) + 0.2 * sines(t, 179.88))
    assert removed(cleaned(wanted + buzz, 1000), buzz, wanted) > (65 if tone else 35)


@pytest.mark.parametrize("seed", range(3))
def test_every_harmonic_of_hum_that_comes_and_goes_is_removed(seed):
    t, wanted = np.arange(20_000) / 1000, np.random.default_rng(seed).normal(size=20_000)
    phase = 2 * np.pi * np.cumsum(50.03 + 0.06 * np.sin(0.6 * t + seed)) / 1000
    buzz = 3 * sum(np.sin(k * phase + k) for k in (1, 3, 5)) * (t % 6 < 3)
    assert removed(cleaned(wanted + buzz, 1000), buzz, wanted) > 20


def test_the_high_harmonics_of_a_buzz_sharpen_its_track():
    rng, t = np.random.default_rng(1), np.arange(64_000) / 8000
    phase, wanted = (
        2 * np.pi * np.cumsum(50.03 + 0.06 * np.sin(0.6 * t + 1)) / 8000,
        rng.normal(size=len(t)),
    )
    buzz = 0.5 * sum(np.sin(k * phase + rng.uniform(0, 6)) for k in range(1, 70))
    assert removed(cleaned(wanted + buzz, 8000), buzz, wanted) > 28  # The first 32 alone give 26.


def test_a_loud_tone_beside_the_mains_does_not_pull_its_track():
    t = np.arange(20_000) / 1000
    wanted = np.random.default_rng(0).normal(0, 0.003, len(t)) + 30 * np.sin(2 * np.pi * 57 * t)
    phase = 2 * np.pi * np.cumsum(50.03 + 0.06 * np.sin(0.6 * t)) / 1000
    buzz = np.sin(phase) + 0.2 * np.sin(3 * phase + 1)
    assert removed(cleaned(wanted + buzz, 1000), buzz, wanted) > 43


@pytest.mark.parametrize(("rate", "mains", "order"), [(360, 60.01, 3), (500, 50.01, 5)])
def test_a_live_harmonic_at_half_the_rate_follows_its_beat_with_its_image(rate, mains, order):
    phase = 2 * np.pi * mains * np.arange(20 * rate) / rate
    wanted = np.random.default_rng(0).normal(0, 0.01, len(phase))
    buzz, late = np.sin(phase) + 0.5 * np.sin(order * phase + 1), slice(4 * rate, None)
    assert removed(cleaned(wanted + buzz, rate, causal=True)[late], buzz, wanted[late]) > 35

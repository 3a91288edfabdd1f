import copy

import numpy as np
import pytest
from filters.catalogue import power_db
from jobs.rooms import heartbeat, hum, talker
from scipy import signal

import adaptlab as al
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


def steady(rng, t):
    return 1.0


def breathing(rng, t):
    return 1 + 0.5 * np.sin(2 * np.pi * rng.uniform(0.2, 0.4) * t)


def switched(rng, t):
    return abs(t - rng.uniform(8, 12)) < rng.uniform(1, 5)


def stepping(rng, t):
    """An electrode's contact changes now and then, and with it the hum's level."""
    return rng.uniform(0.3, 1.5, 6)[(t // 4).astype(int)]


@pytest.mark.parametrize("causal", [False, True], ids=["offline", "live"])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("rate", "orders", "level"),
    [
        (256, [1, 2, 3], steady),
        (1000, [1], breathing),
        (1000, [1], switched),
        (500, [1, 3], stepping),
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


def test_a_harmonic_that_folds_to_one_hertz_from_another_is_removed_and_named():
    rng, phase = np.random.default_rng(0), 2 * np.pi * 49.95 * np.arange(10_000) / 1000
    wanted, folded = heartbeat(rng, 10_000, 1000), 0.01 * np.sin(13 * phase)
    result = al.cancel_hum(wanted + np.sin(phase) + 0.02 * np.sin(7 * phase) + folded, rate=1000)
    assert abs(np.vdot(folded, result.cleaned - wanted)) < 0.05 * np.vdot(folded, folded)
    assert "13 at 350.6 Hz" in repr(result) or "13 at 350.7 Hz" in repr(result)


@pytest.mark.parametrize("causal", [False, True])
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


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("wanted", [hum(50)[0], np.zeros(2000)], ids=["noise", "silence"])
def test_without_hum_the_signal_is_left_alone(wanted, causal):
    result = al.cancel_hum(wanted, rate=1000, causal=causal)
    np.testing.assert_array_equal(result.cleaned, wanted)
    assert result.frequency is None
    assert "No hum" in result.verdict


@pytest.mark.parametrize("causal", [False, True])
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


def test_carriers_by_matrix_products_equal_plain_sums():
    rng, hop, orders = np.random.default_rng(0), 10, np.array([3, 4, 9, 20])
    samples, phase = rng.normal(size=57), np.cumsum(rng.uniform(0, 0.1, 57))
    carriers = np.exp(1j * np.outer(orders, phase))
    window = np.sin(np.pi * (np.arange(20) + 0.5) / 20) ** 2 * 2 / hop
    frames = np.transpose(
        [(samples * carriers.conj())[:, k : k + 20] @ window for k in range(0, 40, hop)]
    )
    np.testing.assert_allclose(demodulated(samples, phase, orders, hop), frames, atol=1e-12)
    lines = [np.interp(np.arange(57), hop * np.arange(1, 5) - 0.5, row) for row in frames]
    expected = (lines * carriers).sum(axis=0).real
    np.testing.assert_allclose(modulated(frames, phase, orders, hop), expected, atol=1e-12)

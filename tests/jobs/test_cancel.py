import tracemalloc

import numpy as np
import pytest
from filters.catalogue import coloured, power_db
from jobs.rooms import FAR, LENGTH, RATE, ROOM, echo_of, hiss, talker
from scipy import interpolate, signal

import adaptlab as al


def echo_removed(result, echo, wanted, start=0):
    return power_db(echo[start:]) - power_db((result.cleaned - wanted)[start:])


@pytest.mark.parametrize("delay", [0, 2684, -1500])
def test_it_finds_a_bulk_delay_in_either_direction(delay):
    echo = echo_of(FAR, delay)
    result = al.cancel(FAR, echo + hiss(), rate=RATE)
    assert result.delay == pytest.approx(delay, abs=1)
    assert echo_removed(result, echo, hiss(), start=2000) > 35
    np.testing.assert_allclose(result.weights[result.lead :][:20], ROOM[:20], atol=0.3)


def test_a_second_talker_survives():
    echo, near = echo_of(FAR, 400), talker(2) * (abs(np.arange(LENGTH) - 32_000) < 16_000)
    assert echo_removed(al.cancel(FAR, echo + near + hiss(), rate=RATE), echo, near + hiss()) > 25


@pytest.mark.parametrize("drift", [1e-4, -3e-4])
def test_it_follows_a_drifting_clock(drift):
    fine = signal.resample_poly(echo_of(FAR, 400), 8, 1)
    echo = interpolate.CubicSpline(np.arange(len(fine)) / 8, fine)(np.arange(63_000) * (1 - drift))
    result = al.cancel(FAR, echo + hiss(63_000), rate=RATE)
    assert result.drift == pytest.approx(drift, abs=2e-6)
    assert echo_removed(result, echo, hiss(63_000)) > 25


def test_a_reference_at_another_rate_and_offsets_and_units_change_little():
    echo = echo_of(FAR, 100)
    reference = 3e4 * signal.resample_poly(FAR, 441, 160) - 5e4
    result = al.cancel(reference, echo + hiss() + 7, rate=RATE, reference_rate=22_050)
    assert len(result.cleaned) == LENGTH
    assert echo_removed(result, echo, hiss() + 7) > 30


def test_several_references():
    other = talker(3)
    echo = echo_of(FAR, 50) + echo_of(other, 60, ROOM[::3])
    result = al.cancel(np.c_[FAR, other], echo + hiss(), rate=RATE)
    assert echo_removed(result, echo, hiss()) > 30
    assert result.weights.shape[1] == 2


def test_a_short_complex_record_with_no_rate():
    rng = np.random.default_rng(4)
    x, wanted = coloured(rng, 2, 2000, pole=0, kind=complex)
    echo = 10 * echo_of(x, 0, np.array([1, 0.5j]))
    assert echo_removed(al.cancel(x, echo + wanted), echo, wanted) > 30


@pytest.mark.parametrize(
    ("reference", "verdict"),
    [(talker(5), "explains nothing"), (np.zeros(LENGTH), "is silent")],
    ids=["unrelated", "silent"],
)
def test_a_reference_that_explains_nothing_leaves_the_signal_as_it_was(reference, verdict):
    result = al.cancel(reference, FAR, rate=RATE)
    np.testing.assert_array_equal(result.cleaned, FAR)
    assert verdict in result.verdict
    assert result.filter is None


def test_a_causal_run_cannot_see_the_future():
    echo, now = echo_of(FAR, 700), 40_001
    whole = al.cancel(FAR, echo + hiss(), rate=RATE, causal=True)
    assert echo_removed(whole, echo, hiss(), start=LENGTH // 2) > 25
    other = [np.r_[each[:now], 5 + talker(6)[now:]] for each in (FAR, echo + hiss())]
    cleaned = al.cancel(*other, rate=RATE, causal=True).cleaned
    np.testing.assert_allclose(cleaned[:now], whole.cleaned[:now], atol=1e-9)


def test_a_causal_run_spares_the_signal_if_the_reference_is_unrelated():
    result = al.cancel(talker(5), FAR, rate=RATE, causal=True)
    assert np.var(result.cleaned - FAR) < 1e-3 * FAR.var()
    assert not result.explained


def test_the_delay_is_the_echos_even_if_the_filter_starts_at_lag_zero():
    room = np.r_[0.3 * np.random.default_rng(1).normal(size=200), 3]
    result = al.cancel(FAR, echo_of(FAR, 0, room) + hiss(), taps=256, rate=RATE)
    assert result.delay == 200
    assert abs(result.weights).argmax() == result.lead
    assert result.reduction > 1000


def test_overrides_are_obeyed():
    result = al.cancel(FAR, echo_of(FAR, 9) + hiss(), filter="nlms", taps=400, step=0.3, delay=9)
    assert (result.filter, result.delay) == (al.NLMS(400, 0.3), 9)
    assert result.reduction > 100


def test_memory_is_bounded_and_the_pieces_join_without_a_seam():
    def run(length):
        x = np.resize(FAR, length) * (1 + 0.1 * np.sin(np.arange(length) / 9e3))
        desired, excess = echo_of(x, 200) + hiss(length), []

        def write(piece):
            excess.append(power_db(piece[:500]) - power_db(piece))

        tracemalloc.start()
        try:
            al.cancel(x, desired, taps=512, write=write)
            return tracemalloc.get_traced_memory()[1], np.mean(excess[1:])
        finally:
            tracemalloc.stop()

    al.cancel(FAR, echo_of(FAR, 200) + hiss(), taps=512)  # The compiler's memory does not count.
    (short, _), (long, at_seams) = run(2**18), run(2**20)
    assert long < 1.3 * short
    assert at_seams < 1


def sensors(length=4000):
    x, wanted = np.random.default_rng(8).normal(size=(2, length))
    return x, 0.1 * wanted, signal.lfilter([0, 1, -0.5], 1, x)


@pytest.mark.parametrize("causal", [False, True])
def test_gaps_pass_through_and_teach_nothing(causal):
    echo, gaps = echo_of(FAR, 300), np.r_[5, 20_000:28_000, 40_000:64_000:997]
    reference, desired = FAR.copy(), echo + hiss()
    desired[gaps], reference[10_000:11_000] = np.nan, np.nan
    cleaned = al.cancel(reference, desired, rate=RATE, causal=causal).cleaned
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(desired))
    assert np.nanvar((cleaned - hiss())[28_000:]) < echo.var() / 300


@pytest.mark.parametrize("share", [0.02, 0.15])
def test_scattered_gaps_in_a_sensor_cost_only_the_samples_beside_them(share):
    x, wanted, noise = sensors()
    lost = np.random.default_rng(0).random(len(x)) < share
    cleaned = al.cancel(np.where(lost, np.nan, x), wanted + noise).cleaned
    assert np.std((cleaned - wanted)[np.convolve(lost, np.ones(3))[:-2] == 0]) < 0.03


@pytest.mark.parametrize("fill", [np.nan, 7.0])
@pytest.mark.parametrize("which", [0, 1])
def test_a_signal_that_is_all_gap_or_constant_changes_nothing(which, fill):
    signals = list(sensors()[:2])
    signals[which] = np.full(4000, fill)
    result = al.cancel(*signals)
    np.testing.assert_array_equal(result.cleaned, signals[1])
    assert not result.explained


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_any_units_give_the_same_result(unit):
    x, wanted, noise = sensors()
    cleaned = al.cancel(x * unit, (wanted + noise) * unit).cleaned / unit
    np.testing.assert_allclose(cleaned, al.cancel(x, wanted + noise).cleaned, atol=1e-4)


def test_a_band_is_cleaned_and_the_rest_is_left_as_it_was():
    x, wanted, noise = sensors(8000)
    result = al.cancel(x, wanted + noise, rate=100, band=(10, 20))
    frequencies, (left, changed, was) = signal.welch(
        np.array([result.cleaned - wanted, result.cleaned - wanted - noise, noise]), 100
    )
    assert (left < was / 300)[(frequencies >= 10) & (frequencies <= 20)].all()
    assert (changed < was / 1e4)[(abs(frequencies - 4) < 3) | (frequencies > 23)].all()


def test_each_of_several_desired_channels_is_cleaned_as_it_would_be_alone():
    x, wanted, noise = sensors()
    result = al.cancel(x, np.c_[wanted, wanted + noise])
    alone = al.cancel(x, (wanted + noise)[:, None]).cleaned
    np.testing.assert_array_equal(result.cleaned, np.c_[wanted, alone])
    assert [each.explained for each in result.channels] == [False, True]
    assert "channel 2" in repr(result)


def test_a_fixed_path_leaves_no_step_between_pieces_when_the_reference_drifts():
    x, wanted, _ = sensors(2**18 + 2**17)
    x = x + np.linspace(0, 30, len(x))
    assert (
        np.ptp((al.cancel(x, wanted + 2 * x).cleaned - wanted).reshape(96, -1).mean(axis=1)) < 0.1
    )


def test_suppression_removes_what_a_distorting_loudspeaker_adds():
    desired = echo_of(np.tanh(2 * FAR), 300) + hiss()
    linear = al.cancel(FAR, desired, rate=RATE, causal=True)
    muted = al.cancel(FAR, desired, rate=RATE, suppress=True)
    assert (muted.causal, len(muted.cleaned)) == (True, LENGTH)
    assert power_db(muted.cleaned[-24_000:]) < power_db(linear.cleaned[-24_000:]) - 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"band": (0.2, 0.1)}, "upper edge must be above 0.2"),
        ({"band": (10, 900), "rate": 100}, "at most 50"),
        ({"band": 5}, "two frequencies"),
        ({"band": (0.1, 0.2), "causal": True}, "cannot be causal"),
        ({"suppress": True}, "needs the desired signal's rate"),
        ({"write": print}, "write takes one channel"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        al.cancel(FAR, np.c_[hiss(), hiss()], **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FAR, FAR), "same signal"),
        ((FAR[:5], FAR[5:10]), "32 are needed"),
        ((np.c_[FAR, FAR].T, hiss()), "channels go in columns"),
        ((FAR, np.where(np.arange(LENGTH) == 777, np.inf, 0)), "inf at sample 777"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        al.cancel(*arguments)


def test_a_path_that_changes_only_in_a_later_piece_is_followed_there():
    x, wanted, noise = sensors(3 * 2**17)
    noise[300_000:] *= -1
    result = al.cancel(x, wanted + noise, rate=1000)
    assert result.moves
    assert np.var(result.cleaned - wanted) < noise.var() / 100


@pytest.mark.parametrize("seed", range(40))
def test_odd_little_records_come_back_whole_and_no_louder(seed):
    rng = np.random.default_rng(seed)
    n = np.arange(rng.choice([32, 100, 257]))
    noise = rng.normal(size=len(n))
    shapes = np.array([noise, noise.cumsum(), np.sin(n), n % 7 == 0, n, n == 20, n > 25, 0 * n])
    reference = shapes[rng.integers(8, size=rng.integers(1, 6))].T * rng.choice([1, 1j])
    desired = 2 * reference[:, 0] + shapes[rng.integers(8)] + 1e9 * (n == rng.integers(500))
    desired[rng.random(len(n)) < rng.choice([0, 0.1])] = np.nan
    cleaned = al.cancel(reference, desired, rate=rng.choice([1, 250, 16_000])).cleaned
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(desired))
    assert np.nanvar(cleaned) <= 1.5 * np.nanvar(desired)

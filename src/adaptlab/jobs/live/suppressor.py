"""Muting the echo that the filter leaves, band by band."""

import math
from typing import Any

import numba
import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.binding import outlined
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, copy, dot, fill, mix
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.dsp.spectra import sine_window
from adaptlab.filters.block.partitioned import unfold
from adaptlab.filters.block.transform import backward, forward, plan
from adaptlab.jobs.live.engines import ORDER
from adaptlab.jobs.live.guard import REPORT_SECONDS
from adaptlab.jobs.live.history import TINY, part

HOP_SECONDS = 0.008  # Half of the window, and so of the latency. Times and memories are in hops.
BAND_SHARE = 1 / 12  # Bands are this share of their frequency wide, so most are where speech is.
RUMBLE_HERTZ = 150.0  # Below this, a surge is more often a draught or a knock than a voice.
SMOOTHING = 0.5  # Of the error's power. Less would let single bins flicker through.
NOISE_SMOOTHING, NOISE_RISE = 0.8, 1.005  # The floor is a minimum that may climb 3 dB a second.
NOISE_MARGIN = 3.0  # The mean of noise, over the minimum of its smoothed power.

# The most echo that a band can hold is the estimate's power, and a share of the reference's.
REVERBERATION = 0.8  # Neither falls faster than this: 60 dB in half a second.
SPREAD = 1e-3  # The share of the estimate's power that distortion and sidelobes put in each bin.
# That share is learned while nobody talks, from the estimate and from the error.
COUPLING_MEMORY, OF_ESTIMATE, OF_ERROR = 0.99, 0.2, 0.6

# A talker is an error above a ceiling, as a share of that most. The ceiling follows what the echo
# has lately left, by a wide margin: it is low for a clean echo, and high for an erratic one.
MARGIN, RISE, FALL, LEAST_CEILING, USUAL_CEILING = 25.0, 0.03, 0.985, 0.02, 2.0
# A missed talker raises it too, so it passes the usual one only where the filter has never done
# well, as behind a noise gate: up to this over the best reduction, which no talker can improve.
NONLINEAR, BEST_MEMORY, MOST_CEILING = 80.0, 0.998, 16.0
# A talker of more than a click's length earns a hold with each hop. Once that is half of the
# longest, an error that stays near the ceiling slows its running out.
CLICK, HOLD_EARNED, LONGEST_HOLD, NEAR = 5, 10.0, 100.0, 0.1
# Before an echo is found, one is suspected if the microphone rises this soon after the reference
# has. It is muted for as long as a search may take to tell.
SUSPECT_WITHIN, SUSPECT_FOR = 50, 30
STEADY_RISE, TALKER_RISE = 10.0, 100.0  # What counts as a rise, over steady noise and over speech.
SYLLABLE = 30  # A sound that was heard for less, before the reference, is not known to be steady.
LOUDEST_ECHO = 50.0  # More than this times the reference is no suspect, as over a line's hiss.
# While a lost echo is sought, a talker must be this far above the echo of the last second's peak.
RECOVERY_MARGIN, PEAK_MEMORY = 3.0, 0.984

# Under a talker, a band's leak is the share of the estimate that is left. It follows the median.
LEAK_STEP, UNDER_TALKER, OVERSUBTRACTION = 0.03, 0.025, 2.0
AUDIBLE = 10.0  # An echo this far above the noise shows how much of it leaks.
GATE = 30.0  # With nobody talking, a band is muted unless it is this far above the ceiling.
LEAST_GAIN = 0.003  # -50 dB.


class Suppressor:
    """Weighted overlap-add, with a Wiener gain under a talker and a gate when there is none."""

    def __init__(self, rate: float, channels: int, microphones: int) -> None:
        hop = int(HOP_SECONDS * rate)
        self.latency, bins = 2 * hop - 1, 1 << (hop - 1).bit_length()
        tables = plan(bins, real=True)
        ranks = np.log(tables.frequencies * 2 * bins + 0.5) // BAND_SHARE
        _, some, bands, widths = np.unique(ranks, True, True, True)
        by_band = "smooth", "coupled", "played_sum", "echo", "played", "most", "shares"
        microphone = dict.fromkeys(by_band, np.zeros(len(some))) | {
            "inputs": np.zeros((3, 2 * hop)),  # The error, the estimate, and the output so far.
            "muted": np.zeros(2 * hop),  # What is to be taken from the samples in `inputs`.
            "finished": np.zeros(hop),
            "powers": np.zeros((4, len(some))),  # `latest`, smoothed.
            "noise": np.full(len(some), np.inf),
            "leak": np.full(len(some), 0.1),
            "ceiling": USUAL_CEILING,
        }
        numbers = "played_peak heard_peak onset onset_power suspect suspected run hold best changed"
        microphone |= dict.fromkeys(numbers.split(), 0.0)
        self.state = Record(
            {
                "factors": tables.factors,
                "bands": bands,
                "spread": SPREAD * np.minimum(widths, 8),
                "voiced": 1.0 * (rate * tables.frequencies[some] > RUMBLE_HERTZ),
                "window": sine_window(2 * hop),
                "spectra": np.zeros((bins, 2 + channels), complex),
                "scratch": np.zeros(bins, complex),
                "latest": np.zeros((4, len(some) + 2)),
                "microphones": [microphone] * microphones,
                "position": 0,
                "before": TINY,
                "after": TINY,
            }
        )

    @property
    def reduction(self) -> float:
        return float(self.state["before"] / self.state["after"])

    def address(self, *arguments: Any) -> tuple[int, int]:
        """For `call_through`, with arguments like these."""
        return _suppress.address(*map(numba.typeof, (self.state, *arguments))), self.state.handle


@Kernel
def _suppress(state: Any, loop: Any, history: Any, path: Any, output: Array) -> None:
    """Replace `output`, which ends where the path is, by suppressed samples from earlier."""
    hop, first, done = len(state.window) // 2, path.now - len(output), 0
    while done < len(output):
        position, count = state.position, min(hop - state.position, len(output) - done)
        for m in range(output.shape[1]):
            own, samples = state.microphones[m], output[done : done + count, m]
            estimates = window(
                path.estimates[m], ORDER + first % loop.cleaned.shape[1], len(output)
            )
            known = part(history.known[m], first + done, count)
            copy(window(own.inputs[1], hop + position, count), estimates[done:])
            for n in range(count):
                own.inputs[0, hop + position + n] = known[n] * loop.cleaned[m, done + n]
                own.inputs[2, hop + position + n] = samples[n]
            for n in range(min(count, hop - 1 - position)):
                samples[n] = own.finished[position + n + 1]
            if position + count == hop:
                _measure(state, own, history, path, first + done + count)
                _follow_powers(state, own)
                own.best = max(own.best, path.heard / (path.left + TINY), 1.0)
                _choose_shares(state, own, loop, first + done + count)
                _finish_hop(state, own)
                samples[count - 1] = own.finished[0]
        state.position, done = (position + count) % hop, done + count


@outlined
def _measure(state: Any, own: Any, history: Any, path: Any, now: int) -> None:
    """Put in `latest` the power in each band: of the error, the estimate and the reference,
    and the product of the first two. The reference is read early, as echoes can rise before it.
    """
    spectra, shape, latest, bins = state.spectra, state.window, state.latest, len(state.scratch)
    for column in range(spectra.shape[1]):
        samples = own.inputs[min(column, 1)]
        if column > 1:
            lag = int(path.lags[column - 2] + path.drift * (now - path.since)) - len(shape)
            start = now + history.skew - min(max(lag, 0), path.longest) - len(shape)
            samples = part(history.reference[column - 2], start, len(shape))
        for n in range(bins):  # The frame's second half goes into the imaginary parts.
            real = shape[n] * samples[n] if n < len(shape) else 0.0
            imag = shape[n + bins] * samples[n + bins] if n + bins < len(shape) else 0.0
            spectra[n, column] = complex(real, imag)
    forward(spectra.reshape(-1), state.factors)
    fill(latest.reshape(-1), TINY)
    for column in range(spectra.shape[1]):
        powers = latest[min(column, 2), 1:]
        for k in range(bins):
            powers[np.uintp(state.bands[k])] += abs2(spectra[k, column])
    for k in range(bins):
        latest[3, 1 + state.bands[k]] += (spectra[k, 0] * spectra[k, 1].conjugate()).real
    for row in range(4):  # Each with its neighbours.
        powers = latest[row]
        powers[0], powers[-1] = powers[1], powers[-2]
        for b in range(len(state.spread)):
            powers[b] = 0.5 * powers[b + 1] + 0.25 * (powers[b] + powers[b + 2])


@outlined
def _follow_powers(state: Any, own: Any) -> None:
    """Follow the noise in each band, and the most echo that it can hold."""
    latest, noise, smooth = state.latest, own.noise, own.smooth
    for row in range(4):
        mix(own.powers[row], SMOOTHING, 1 - SMOOTHING, latest[row])
    everywhere = _total(latest[1, : len(noise)])
    faint = 1e-6 * _total(own.played_sum) + TINY
    for b in range(len(noise)):
        smooth[b] = NOISE_SMOOTHING * smooth[b] + (1 - NOISE_SMOOTHING) * latest[0, b]
        # Exact silence must not pin the floor so low that it can never climb back.
        noise[b] = min(max(NOISE_RISE * noise[b], 1e-9 * smooth[b]), smooth[b])
        echo, played = latest[1, b] + state.spread[b] * everywhere, latest[2, b]
        if not own.hold:
            left = max(latest[0, b] - NOISE_MARGIN * noise[b], 0.0)
            coupled = OF_ESTIMATE * latest[1, b] + OF_ERROR * left
            own.coupled[b] = COUPLING_MEMORY * own.coupled[b] + coupled
            own.played_sum[b] = COUPLING_MEMORY * own.played_sum[b] + played
        own.echo[b] = max(echo, REVERBERATION * own.echo[b] + (1 - REVERBERATION) * echo)
        own.played[b] = max(played, REVERBERATION * own.played[b] + (1 - REVERBERATION) * played)
        own.most[b] = own.echo[b] + own.coupled[b] / (own.played_sum[b] + faint) * own.played[b]


def _total(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


def _is_unmodelled(state: Any, own: Any, loop: Any, now: int) -> Any:
    """Whether there may be echo that the filter knows nothing of."""
    heard, played = dot(state.voiced, own.powers[0]), dot(state.voiced, own.powers[2])
    own.played_peak, hop = max(PEAK_MEMORY * own.played_peak, played), len(own.finished)
    if loop.found:
        coupling = _total(own.coupled) / OF_ESTIMATE / _total(own.played_sum)
        return now < loop.recovering and heard < RECOVERY_MARGIN * coupling * own.played_peak

    if played > STEADY_RISE * own.onset_power:
        own.onset, own.onset_power = now, played
    own.suspect = max(own.suspect - 1, 0.0)
    swing = own.heard_peak / (NOISE_MARGIN * dot(state.voiced, own.noise))
    rise = min(STEADY_RISE * max(swing, 1.0), TALKER_RISE)
    if now - own.onset >= SUSPECT_WITHIN * hop or now <= 3 * hop:
        own.heard_peak = max(0.97 * own.heard_peak, 0.0 if own.suspect else heard)
        own.suspected = 0.0
    elif heard > max(rise * own.heard_peak, TALKER_RISE * own.suspected):
        own.suspect, own.suspected = SUSPECT_FOR, heard
        if own.onset < SYLLABLE * hop and heard < TALKER_RISE * own.heard_peak:
            own.suspect, own.suspected = CLICK, own.heard_peak  # Just to see if it rises further.
    return now < loop.confirming or (own.suspect > 0 and heard < LOUDEST_ECHO * own.played_peak)


def _excess(state: Any, own: Any, gain: float) -> float:
    """The error over the most echo, as a geometric mean of the bands that are loud. Zero in noise.

    The part of the error that is `gain` times the estimate is left out.
    """
    error, estimate, cross = own.powers[0], own.powers[1], own.powers[3]
    weights = logs = total = 0.0
    for b in range(len(error)):
        other = max(error[b] - gain * (2 * cross[b] - gain * estimate[b]), TINY)
        surge = max(other - NOISE_MARGIN * own.noise[b], 0.0)
        weight = state.voiced[b] * surge
        weights, total = weights + weight, total + (other if state.voiced[b] else surge)
        logs += weight * (math.log(other) - math.log(own.most[b]))
    return math.exp(min(logs / weights, 99.0)) if weights > 0.5 * total else 0.0


@outlined
def _choose_shares(state: Any, own: Any, loop: Any, now: int) -> None:
    """Decide whether someone talks, and then the share of each band that is to be muted."""
    # A compressor or gain control leaves a multiple of the estimate, which no talker does.
    gain = min(max(_total(own.powers[3]) / _total(own.powers[1]), -1.0), 10.0)
    coherence = gain**2 * _total(own.powers[1]) / _total(own.powers[0])  # Small by chance.
    mute_all, excess = _is_unmodelled(state, own, loop, now), _excess(state, own, gain)
    if own.changed < loop.changed:  # What passed for a talker was echo, and must be judged anew.
        own.changed, ceiling = loop.changed, min(MARGIN * loop.unlearned, USUAL_CEILING)
        if ceiling > own.ceiling:
            own.ceiling, own.hold = ceiling, 0.0
    if excess > own.ceiling and loop.found and not mute_all:
        own.run = min(own.run + 1, LONGEST_HOLD)
        own.hold = min(own.hold + (HOLD_EARNED if own.run > CLICK else 1.0), LONGEST_HOLD)
    else:
        lingers = excess > NEAR * own.ceiling and own.hold >= LONGEST_HOLD / 2
        own.run, own.hold = max(own.run - 0.25, 0.0), max(own.hold - (0.2 if lingers else 1), 0.0)
    if excess and not own.hold:
        ceiling = max(FALL * own.ceiling, own.ceiling + RISE * (MARGIN * excess - own.ceiling))
        highest = min(max(loop.found * NONLINEAR / own.best, USUAL_CEILING), MOST_CEILING)
        own.ceiling, own.best = min(max(ceiling, LEAST_CEILING), highest), BEST_MEMORY * own.best

    error, noise, step = own.powers[0], own.noise, LEAK_STEP * (UNDER_TALKER if own.hold else 1.0)
    for b in range(len(error)):
        left = own.leak[b] * own.echo[b]
        if own.echo[b] > AUDIBLE * noise[b]:
            growth = 1 + (step if error[b] > left + NOISE_MARGIN * noise[b] else -step)
            own.leak[b] = min(max(own.leak[b] * growth, 1e-4), 1.0)
        if own.hold:
            muted = OVERSUBTRACTION * left + coherence * gain**2 * own.powers[1, b]
        else:
            muted = GATE * max(own.ceiling, gain**2) * own.most[b]
        own.shares[b] = min(1.0 if mute_all else loop.found * muted / error[b], 1 - LEAST_GAIN)


@outlined
def _finish_hop(state: Any, own: Any) -> None:
    cells, muted, shape, hop = state.scratch, own.muted, state.window, len(own.finished)
    before = after = TINY
    for k in range(len(cells)):
        cell, share = state.spectra[k, 0], own.shares[np.uintp(state.bands[k])]
        before, after = before + abs2(cell), after + abs2(cell) * (1 - share) ** 2
        cells[k] = share / len(cells) * cell
    state.before = (1 - HOP_SECONDS / REPORT_SECONDS) * state.before + before
    state.after = (1 - HOP_SECONDS / REPORT_SECONDS) * state.after + after
    backward(cells, state.factors)
    for n in range(2 * hop):
        muted[n] += shape[n] * unfold(cells, n, 0.0)
    for n in range(hop):
        own.finished[n] = own.inputs[2, n] - muted[n]
        muted[n], muted[hop + n] = muted[hop + n], 0.0
    for row in range(3):
        copy(own.inputs[row, :hop], own.inputs[row, hop:])

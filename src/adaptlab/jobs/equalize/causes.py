"""Why an eye is shut. Each cause is named only after a test that could have ruled it out."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.signal

from adaptlab.dsp.level import decibels, power
from adaptlab.jobs.equalize import design
from adaptlab.jobs.equalize.alphabet import COMPLEX, REAL, Alphabet
from adaptlab.jobs.equalize.drift import drift
from adaptlab.jobs.equalize.options import Options
from adaptlab.jobs.equalize.receiver import TRIAL_SYMBOLS, Receiver
from adaptlab.jobs.equalize.scoring import SHUT, Score, within
from adaptlab.jobs.equalize.tracking import Tracked

Cause = Literal[
    "blind",
    "clock",
    "constellation",
    "interruption",
    "mirrored",
    "mismatch",
    "noise",
    "null",
    "oversampling",
    "pattern",
    "polarisations",
    "settings",
    "slip",
    "tracking",
    "training",
]

MOST_ERRORS = 0.01
"""The symbol error rate of an open eye: about what common error-correcting codes can mend."""
CLEARLY = 1.5
"""A ratio of powers that 100 training symbols are enough to tell from 1."""
FEW = 64
"""Training symbols for each channel. Fewer cannot support an equaliser of 30 taps."""
NULL = 3.0
"""The decibels that a linear equaliser must lose to feedback, for the channel to have a null."""


@dataclass(frozen=True)
class Fault:
    cause: Cause
    message: str

    def after(self, words: str) -> "Fault":
        return Fault(self.cause, f"{words} {self.message}")


MIRRORED = Fault(
    "mirrored",
    "The signal is the mirror image of the known symbols: I and Q are swapped, or one has the "
    "wrong sign. Give its complex conjugate.",
)


def of_shut_eye(score: Score, options: Options) -> Fault:
    fault = (
        of_drift(score)
        or _other_alphabet(score)
        or (_after_training(score, options) if len(score.tracked.known) else _blind(score))
    )
    return fault.after("The eye is not open, so many decisions are wrong.")


def of_open_eye(score: Score, options: Options) -> Fault | None:
    """A blind equaliser can also make clean clusters out of what are not the symbols."""
    tracked, alphabet = score.tracked, score.tracked.receiver.alphabet
    if len(tracked.known) or score.checked:
        return None
    decisions = within(tracked.decisions, score.span)[-TRIAL_SYMBOLS:]
    used, points = len(np.unique(decisions)), len(alphabet.points)
    if 2 * used <= points and len(decisions) >= 4 * points:
        message = f"The symbols use only {used} of the {points} points of {alphabet.name}."
        return Fault("constellation", message + " Check the constellation.")
    varying = decisions - decisions.mean()
    # A filter can turn any pattern that is hardly longer than itself into symbols.
    lags = range(1, min(tracked.start.size * 3 // 2, len(varying) // 2) + 1)
    alike = np.array([abs(np.mean(varying[k:] * varying[:-k].conj())) for k in lags])
    alike /= power(varying) or 1
    # Read at twice their rate, half of all neighbours are the same symbol.
    is_doubled = alike[0] > max(0.4, 3 / len(varying) ** 0.5) and not options.oversampling
    if is_doubled or alike.max() > 0.9:
        return Fault(
            "pattern",
            "The decisions repeat themselves, so it may have locked onto a tone, a short pattern "
            "or an oversampled signal. Give the oversampling, or training symbols.",
        )
    return None


def of_drift(score: Score) -> Fault | None:
    """A clock offset that timing recovery could not take out."""
    if not (offset := drift(score)):
        return None
    remedy = (
        "Timing recovery needs two or more samples a symbol."
        if score.tracked.receiver.clock.phases == 1
        else "The signal shows no clock to follow, so give the exact oversampling."
    )
    return Fault("clock", f"The symbol clock drifts, by roughly {offset * 1e6:+.0f} ppm. {remedy}")


def _other_alphabet(score: Score) -> Fault | None:
    own, start = score.tracked.receiver.alphabet, score.span.start
    symbols = score.tracked.symbols[start : min(score.span.stop, start + 2000)]
    symbols = symbols / (power(symbols) ** 0.5 or 1)
    best = max(map(Alphabet, REAL if own.is_real else COMPLEX), key=lambda a: a.likelihood(symbols))
    mse = np.array(power(symbols - best.decide(symbols)))
    if len(best.points) == len(own.points) or best.error_rate(mse) >= SHUT:
        return None
    message = f"The symbols look like {best.name}, not {own.name}. Give that as the constellation."
    return Fault("constellation", message)


def _after_training(score: Score, options: Options) -> Fault:
    """What the best equaliser does on the training symbols parts the causes."""
    tracked = score.tracked
    receiver, known = tracked.receiver, tracked.known[: design.SCORED_SYMBOLS]
    linear = design.linear(receiver, known, None)
    best = min(linear.losses.mean(), design.shape(receiver, known, None, None).losses.mean())
    evm = f"an EVM of {best**0.5:.0%}"
    is_worse = power(score.errors) > CLEARLY * best or score.error_rate > SHUT
    if is_worse and receiver.alphabet.error_rate(best) < MOST_ERRORS:
        if fixed := options.fixed:
            return Fault("settings", f"The training symbols allow {evm}. Leave out {fixed}.")
        return _too_fast(f"The training symbols allow {evm}, but")
    # Over each symbol, noise is unrelated from one to the next. A gain or phase that moves is not.
    fitted = design.fit(receiver, known, linear.winner)
    gains = (fitted.forward(fitted.window(receiver, len(known))) - known) * known.conj()
    gains -= gains.mean()
    if np.vdot(gains[1:], gains[:-1]).real / len(gains) > power(gains) * (
        0.1 + 3 / len(gains) ** 0.5
    ):
        return _too_fast("Even within the training symbols")
    if len(known) < FEW * receiver.channels:
        return Fault(
            "training",
            f"{len(known)} training symbols allow only {evm}. They are too few to tell noise from "
            "a long channel: give more.",
        )
    return _noisy(tracked, max(best, power(score.errors)))


def _too_fast(evidence: str) -> Fault:
    return Fault(
        "tracking",
        f"{evidence} the channel, carrier or clock changes faster than decisions can follow.",
    )


def _noisy(tracked: Tracked, mse: float) -> Fault:
    levels = np.geomspace(1e-5, 0.5, 200)
    needed = levels[np.argmax(tracked.error_rate(levels) >= MOST_ERRORS)]
    return Fault(
        "noise",
        f"The equaliser leaves noise or distortion at {decibels(mse):.1f} dB, and "
        f"{tracked.receiver.alphabet.name} needs it below {decibels(needed):.1f} dB.",
    )


def _blind(score: Score) -> Fault:
    receiver = score.tracked.receiver
    if (loss := _linear_loss(receiver)) > NULL:
        # Seen at one sample a symbol, the empty band of an oversampled signal is a null too.
        otherwise = " If the signal is oversampled, say how much." * (receiver.clock.phases == 1)
        return Fault(
            "null",
            f"The channel has a null, which costs a linear equaliser {loss:.0f} dB or more, and "
            "decision feedback could not start blind. Give training symbols." + otherwise,
        )
    if np.median(score.expected) < SHUT:
        return _noisy(score.tracked, power(score.errors))
    return Fault(
        "blind",
        "No constellation appears. The signal may be too noisy, too short or of another kind, or "
        "the channel too long. Training symbols would tell.",
    )


def _linear_loss(receiver: Receiver) -> float:
    """In decibels: the geometric over the harmonic mean of the spectrum, folded to one symbol."""
    rows = receiver.rows(0, receiver.trial)
    length = min(64, len(rows) // 16)
    spectra = scipy.signal.welch(rows, nperseg=length, detrend=False, return_onesided=False, axis=0)
    folded = spectra[1].sum(axis=1) + 1e-12
    return decibels(np.exp(np.log(folded).mean()) * (1 / folded).mean())

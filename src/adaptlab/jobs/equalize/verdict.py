"""Whether the symbols can be trusted, and the first thing that went wrong if not."""

from collections.abc import Sequence

import numpy as np
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.dsp.whitening import decorrelated
from adaptlab.jobs.equalize import causes
from adaptlab.jobs.equalize.causes import Fault
from adaptlab.jobs.equalize.options import Options
from adaptlab.jobs.equalize.receiver import TRIAL_SYMBOLS
from adaptlab.jobs.equalize.scoring import OPENING, SHUT, STRETCH, Score, best_match, within
from adaptlab.jobs.equalize.tracking import Tracked

UNRELATED = 0.25
"""Unrelated symbols differ at least half of the time, so half a stretch of them shows."""
GLITCH = 8
"""Symbols: about how long the errors last where samples were lost."""
CHANCE_PEAK = 0.3
"""The highest peak of Gaussian noise grows as the logarithm of the length. This is about twice
its slope, in units of a stretch's usual peak."""
RECENT = 16
"""Stretches that show what is usual, so that a slow fade does not stand out."""
RISKY = 0.002
"""Samples of the phase error that are expected past a decision boundary. Slips are likelier."""


def judge(scores: Sequence[Score], options: Options, erased: Array) -> Fault | None:
    """`erased` holds the samples of the recording that were blanked."""
    for number, score in enumerate(scores, 1):
        if fault := _fault(score, options, erased):
            return fault.after(f"Polarisation {number}:") if len(scores) > 1 else fault
    if len(scores) == 2 and _are_twins(scores[0].tracked, scores[1].tracked):
        return Fault("polarisations", "Both outputs carry the same symbols. Give training symbols.")
    return None


def _are_twins(first: Tracked, second: Tracked) -> bool:
    """A copy that is delayed by more than the filters reach was sent so, as is usual in a lab."""
    heads = first.decisions[:TRIAL_SYMBOLS], second.decisions[:TRIAL_SYMBOLS]
    match = best_match(*heads, first.receiver.alphabet)
    reach = first.start.taps + second.start.taps
    return not len(first.known) and match.strength > 0.5 and abs(match.origin) <= reach


def _fault(score: Score, options: Options, erased: Array) -> Fault | None:
    shut = score.expected >= SHUT
    is_noisy = score.error_rate >= causes.MOST_ERRORS
    # A blind equaliser may need a moment to lock, and nothing can slip before it has.
    settled = int(shut.argmin()) if not len(score.tracked.known) else 0
    if is_noisy and shut[settled]:
        return causes.of_shut_eye(score, options)
    if (differs := ~shut & (score.rates > UNRELATED)).any():
        return _disagreement(score, int(differs.argmax()))
    # Known symbols that agree after an upset prove that nothing slipped there.
    shut &= (np.arange(len(shut)) > settled) & (is_noisy | (score.edges[1:] >= score.checked.stop))
    if shut.any() and np.median(score.expected[: shut.argmax() + 1]) < causes.MOST_ERRORS:
        return _interruption(score, int(shut.argmax()))
    if is_noisy:
        return causes.of_shut_eye(score, options)
    return causes.of_open_eye(score, options) or _glitch(score, erased) or _phase_noise(score)


def _disagreement(score: Score, stretch: int) -> Fault:
    """The eye is open here, but on other symbols than the known ones."""
    decisions, alphabet = score.tracked.decisions, score.tracked.receiver.alphabet
    # A blind output is aligned by the longer side of a slip, which may be the later one.
    (agreeing,) = np.nonzero(score.rates <= UNRELATED)
    is_before = not len(score.tracked.known) and len(agreeing) and agreeing[0] > stretch
    at = score.edges[agreeing[0] if is_before else stretch]
    # The change may come late in this stretch, so the next shows better what it was.
    stop = min(score.edges[: stretch + (2 if is_before else 3)][-1], score.checked.stop)
    part = range(max(score.checked.start, stop - STRETCH), stop)
    match = best_match(decisions, score.truth(part), alphabet)
    if match.strength < 0.5:
        mirrored = best_match(decisions.conj(), score.truth(part), alphabet)
        if mirrored.strength > 0.8:
            return causes.MIRRORED
        return Fault(
            "mismatch",
            f"The eye is open, but from about symbol {at:,} it shows other symbols than the known "
            "ones. Check that they belong to this recording.",
        )
    shift, degrees = match.origin - part.start, np.angle(match.rotation, deg=True)
    is_late = (shift > 0) != bool(is_before)
    changes = [f"{abs(shift)} {'late' if is_late else 'early'}"] * bool(shift)
    changes += [f"turned by {abs(degrees):.0f}°"] * bool(round(degrees))
    if not changes:
        return _interruption(score, stretch)
    slip = f"Symbols slipped near symbol {at:,}: after it they come {' and '.join(changes)}."
    why = "Samples were lost or added there." if shift else "The carrier's phase was lost there."
    return (causes.of_drift(score) or Fault("slip", why)).after(slip)


def _interruption(score: Score, stretch: int) -> Fault:
    at, (reopened,) = score.edges[stretch], np.nonzero(score.expected[stretch:] < SHUT)
    then = "stays shut"
    if len(reopened):
        again = score.edges[stretch + reopened[0]]
        then = f"opens again near {again:,}, so later symbols may have slipped"
    what = f"The eye shuts near symbol {at:,} and {then}."
    why = "Samples were lost there, or the signal faded, changed or met interference."
    return (causes.of_drift(score) or Fault("interruption", why)).after(what)


def _unverified(score: Score) -> range:
    """After the last known symbol, and after a blind equaliser has had time to lock."""
    locked = 0 if len(score.tracked.known) else score.edges[min(OPENING, len(score.edges) // 2)]
    return range(max(score.checked.stop, int(locked)), score.span.stop)


def _phase_noise(score: Score) -> Fault | None:
    """A carrier loop whose error nears half the angle between like points slips with no trace."""
    tracked, part = score.tracked, _unverified(score)
    if tracked.receiver.alphabet.is_real or not part:
        return None
    errors = within((tracked.symbols - tracked.targets) * tracked.targets.conj(), score.span)
    # Other noise spreads a symbol as far across its circle as along it. It counts only as far as
    # the loop follows one wrong decision.
    variance = max(power(errors.imag) - (1 - tracked.speed.phase_step) * power(errors.real), 1e-9)
    margin = np.pi / tracked.receiver.alphabet.symmetry
    if len(part) * np.exp(-(margin**2) / (2 * variance)) < RISKY:
        return None
    return Fault(
        "tracking",
        f"The carrier's phase is followed only to within {np.degrees(variance**0.5):.0f}°, so "
        f"symbols after {part.start:,} may have turned with no trace. Known symbols would tell.",
    )


def _glitch(score: Score, erased: Array) -> Fault | None:
    """An upset too short to shut the eye. Lost samples leave no other trace."""
    tracked, part = score.tracked, _unverified(score)
    # Noise that the equaliser has coloured swells and ebbs by itself, so it is whitened first.
    errors = decorrelated(tracked.symbols - tracked.targets)
    energies = scipy.ndimage.uniform_filter1d(abs(errors) ** 2, GLITCH)
    peaks = np.maximum.reduceat(energies[: score.span.stop], score.edges[:-1])
    usual = np.median(sliding_window_view(np.pad(peaks, (RECENT, 0), "median"), RECENT + 1), axis=1)
    least = (tracked.receiver.alphabet.spacing / 30) ** 2  # Rounding is no glitch.
    by_chance = usual * (1 + CHANCE_PEAK * np.log(len(score.span)))
    for stretch in np.flatnonzero(peaks > np.maximum(by_chance, least)):
        start, stop = score.edges[stretch : stretch + 2]
        at = int(start + energies[start:stop].argmax())
        around = tracked.receiver.first + at + (tracked.start.taps + GLITCH) * np.array([-1, 1])
        is_erasure = np.ptp(erased.searchsorted(tracked.receiver.clock.instants(around))) > 0
        if at in part and not is_erasure:
            return Fault(
                "interruption",
                f"There is a glitch near symbol {at:,}. If samples were lost there, later symbols "
                "have slipped; known symbols after it would tell.",
            )
    return None

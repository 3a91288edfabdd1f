"""The arguments of `equalize`, and its choice among symbol clocks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import FILTERS, DecisionFeedback, DivergenceError, Filter
from adaptlab.jobs.common import checked_signal
from adaptlab.jobs.equalize import attempt, timing
from adaptlab.jobs.equalize.alphabet import Alphabet, recognize
from adaptlab.jobs.equalize.assembly import Received, assembled
from adaptlab.jobs.equalize.attempt import Attempt
from adaptlab.jobs.equalize.band_edges import BandEdges
from adaptlab.jobs.equalize.causes import MIRRORED, Fault
from adaptlab.jobs.equalize.clock import SymbolClock
from adaptlab.jobs.equalize.drift import drift
from adaptlab.jobs.equalize.impulses import Blanked, blankings
from adaptlab.jobs.equalize.options import Options
from adaptlab.jobs.equalize.receiver import FEWEST_SYMBOLS
from adaptlab.jobs.equalize.result import Equalization
from adaptlab.jobs.equalize.training import FEWEST_TRAINING
from adaptlab.jobs.request import Request

Attempted = Callable[[Blanked, SymbolClock], Attempt | None]

USUAL_TRAINING = 1000
MOST_CORRECTIONS = 3


def equalize(
    received: ArrayLike,
    training: ArrayLike | None = None,
    *,
    constellation: str | None = None,
    oversampling: float | None = None,
    train: int | None = None,
    rate: float | None = None,
    filter: Filter | str | None = None,
    taps: int | None = None,
    feedback: int | None = None,
    step: float | None = None,
    forgetting: float | None = None,
    tracking_step: float | None = None,
) -> Equalization:
    """Recover the symbols that went through a channel.

    It finds the symbol clock and the carrier, learns an equaliser from `training` or blindly, and
    then follows its own decisions. Whatever is left out is chosen from the data.

    Parameters
    ----------
    received : array_like, shape (n,) or (n, 2)
        The signal at baseband, real or complex. Two columns are two polarisations.
    training : array_like, shape (m,) or (m, 2), optional
        The first symbols sent, or all of them, in any scale, rotation or offset.
    constellation : str, optional
        A name that `constellation` knows, such as "qpsk" or "qam16".
    oversampling : float, optional
        Samples a symbol: 1, or any number from 1.2 to 32. It may be up to 2% off.
    train : int, optional
        How many symbols of `training` to learn from; errors are counted on the rest. 0 is blind.
        By default all of a preamble, or half of a whole message but at most 1000.
    rate : float, optional
        Samples a second, to give the symbol rate and the carrier offset in hertz.
    filter : Filter or str, optional
        What learns the first weights: by default RLS, or CMA when blind.
    taps : int, optional
        The equaliser's length, in symbols.
    feedback : int, optional
        How many past decisions are fed back. 0 keeps the equaliser linear.
    step, forgetting : float, optional
        Of `filter`, which sees a signal of unit power.
    tracking_step : float, optional
        Of the LMS filter that follows the decisions.

    Returns
    -------
    Equalization
        The symbols, with `is_open` to say whether they can be trusted and `cause` for why not.

    Raises
    ------
    ValueError
        If the training symbols are not in the signal.

    Examples
    --------
    >>> sent = np.random.default_rng(0).choice(al.constellation("qpsk"), 1000)
    >>> received = np.convolve(sent, [1, 0.5j])
    >>> result = al.equalize(received, sent, train=50)
    >>> result.constellation, result.is_open, result.symbol_errors
    ('qpsk', True, 0)

    References
    ----------
    S. U. H. Qureshi, "Adaptive equalization", Proceedings of the IEEE 73(9), 1985.

    D. N. Godard, "Passband timing recovery in an all-digital modem receiver", IEEE Transactions
    on Communications 26(5), 1978.
    """
    if isinstance(filter, DecisionFeedback):  # Its law learns, and its feedback is the option.
        constellation = constellation or filter.constellation
        feedback = filter.feedback if feedback is None else feedback
        filter = filter.filter
    options = Options(
        Request(filter, taps, step, forgetting), feedback, tracking_step, oversampling
    )
    rate = None if rate is None else checks.number("rate", rate, above=0)
    values = _columns("received", received, FEWEST_SYMBOLS)
    alphabet, sent = Alphabet(constellation) if constellation else None, None
    if training is not None:
        given = _columns("training", training, FEWEST_TRAINING)
        if given.shape[1] > values.shape[1]:
            raise ValueError("training has two polarisations, but received has one")
        alphabet = recognize(given.ravel(), constellation)
        sent = alphabet.from_user(given)
    if alphabet and not alphabet.is_real and not np.iscomplexobj(values):
        raise ValueError(f"{alphabet.name} needs a complex signal; give I and Q as I + jQ")
    trains = _wants_training(train, 0 if sent is None else len(sent), options.request)

    def attempted(signal: Blanked, clock: SymbolClock) -> Attempt | None:
        if trains and alphabet and sent is not None:
            count = train or _usual_training(len(sent), clock)
            return attempt.with_training(signal, clock, options, alphabet, sent, count)
        return attempt.blindly(signal, clock, options, alphabet, sent)

    outcomes: list[Equalization | ValueError | DivergenceError] = []
    for signal in blankings(values):
        try:
            best = _on_any_clock(signal, attempted, options, trains, sent is not None)
        except (ValueError, DivergenceError) as failure:
            outcomes.append(failure)
            continue
        recording = Received(np.shape(received), signal.scale, rate, oversampling)
        outcomes.insert(0 if best.opens else len(outcomes), assembled(best, recording))
        if not best.fault:
            break
    if isinstance(outcomes[0], Exception):
        raise outcomes[0]
    return outcomes[0]


def _on_any_clock(
    signal: Blanked, attempted: Attempted, options: Options, trains: bool, is_scored: bool
) -> Attempt:
    """The attempt with the first clock that opens the eye, or else with the likeliest."""
    edges, stated = BandEdges(signal.samples), options.oversampling

    def best_for(signal: Blanked) -> Attempt | None:
        likeliest = None
        for clock in _long_enough(timing.clocks(edges, stated, trains), options.request.taps or 1):
            if (each := _retimed(signal, clock, attempted)) and each.opens:
                return each
            likeliest = likeliest or each
        return likeliest

    best = best_for(signal)
    fault = best.fault if best else None
    # Square pulses show an open eye at any rate, so only known symbols can overrule the line.
    if stated and (fault or not best or (stated > 1 and not is_scored)):
        fault = _other_rate(edges, stated) or fault
    if best:
        return replace(best, fault=fault)
    if not fault and np.iscomplexobj(signal.samples):
        fault = MIRRORED if best_for(replace(signal, samples=signal.samples.conj())) else None
    raise ValueError(
        "the training symbols were not found in the received signal"
        + (f". {fault.message}" if fault else ": they are not in it, or noise drowns them")
    )


def _columns(name: str, values: ArrayLike, least: int) -> Array:
    if len(shape := np.shape(values)) == 2 and shape[1] > 2:
        raise ValueError(f"{name} has shape {shape}; give (n,), or (n, 2) for two polarisations")
    array = checked_signal(name, values, (1, 2), least)
    return array.reshape(len(array), -1)


def _long_enough(clocks: Iterable[SymbolClock], taps: int) -> Iterator[SymbolClock]:
    for rank, clock in enumerate(clocks):
        if clock.count >= max(FEWEST_SYMBOLS, 4 * taps):
            yield clock
        elif rank == 0:
            raise ValueError(
                f"{clock.count} symbols are too few: give 64, and at least 4 for each tap"
            )


def _wants_training(train: int | None, known: int, request: Request) -> bool:
    if train is None:
        chosen = request.filter
        kind = FILTERS[chosen.lower()] if isinstance(chosen, str) else chosen
        return known > 0 and not (kind and kind.blind)
    if checks.count("train", train, least=0) > known:
        raise ValueError(f"it cannot train on {train} symbols, because {known} are given")
    return bool(train and checks.count("train", train, least=FEWEST_TRAINING))


def _usual_training(known: int, clock: SymbolClock) -> int:
    """All of a preamble. Of a whole message, some is left for counting errors."""
    return min(known // 2, USUAL_TRAINING) if known > 0.8 * clock.count else known


def _retimed(signal: Blanked, clock: SymbolClock, attempted: Attempted) -> Attempt | None:
    """A clock that the signal did not show is corrected by the drift that the symbols show.

    Each correction keeps the eye open for longer, and so gives a finer one.
    """
    best = attempted(signal, clock)
    for _ in range(MOST_CORRECTIONS if clock.phases > 1 else 0):
        if not best or not (offset := drift(best.scores[0])):
            break
        clock = SymbolClock.steady(clock.oversampling * (1 + offset), int(clock.samples[-1]))
        corrected = attempted(signal, clock)
        if not corrected or (corrected.fault and not best.fault):
            break
        best = corrected
    return best


def _other_rate(edges: BandEdges, stated: float) -> Fault | None:
    lines = [line for line in edges.lines if line.is_clear and line.fits_band]
    if not lines or timing.is_near(lines[0], stated):
        return None
    message = f"The signal shows {1 / lines[0].rate:.4g} samples a symbol, not {stated:g}."
    return Fault("oversampling", message + " Leave out the oversampling.")

"""Acquiring blindly: open the eye with no regard to phase, then find alphabet and carrier."""

from dataclasses import replace
from functools import cache, partial, reduce
from itertools import product

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters import FILTERS, Butterfly, Filter
from adaptlab.jobs import selection
from adaptlab.jobs.equalize import sync
from adaptlab.jobs.equalize.alphabet import COMPLEX, REAL, Alphabet
from adaptlab.jobs.equalize.clock import SymbolClock
from adaptlab.jobs.equalize.design import LINEAR_PLACES
from adaptlab.jobs.equalize.equalizer import NO_SYMBOLS, Equalizer
from adaptlab.jobs.equalize.receiver import FEWEST_SYMBOLS, TRIAL_SYMBOLS, Receiver, symbol_powers
from adaptlab.jobs.equalize.tracking import Tracked, best_tracking
from adaptlab.jobs.request import Request

LENGTHS = (7, 15, 31)
SYMBOLS_A_WEIGHT = 30
"""With fewer, a blind filter can shape noise into something like a constellation."""
STEPS = (0.02, 0.006, 0.002)
"""Used in turn. Times the number of weights, for a signal of unit power."""
UPDATES = 100_000
"""At each step. A short record is gone over many times."""
MOST_PASSES = 60
JUDGED_SYMBOLS = 2000


def acquire(
    samples: Array, clock: SymbolClock, request: Request, alphabet: Alphabet | None
) -> list[Tracked]:
    """The trial symbols of each polarisation."""
    first = _onset(samples, clock)
    carrier: float | None = 0.0
    if np.iscomplexobj(samples):
        carrier = sync.real_alphabet_carrier(
            samples[first * clock.phases :][: TRIAL_SYMBOLS * clock.phases]
        )
    names = COMPLEX if carrier is None else REAL
    choices = [alphabet] if alphabet else [Alphabet(name) for name in names]
    receiver = Receiver.starting_at(first, samples, clock, choices[0])
    if receiver.splits_parts:
        receiver = receiver.retuned((carrier or 0) * clock.phases)
    opened = _open(receiver, _blind_filter(request, choices[0]), request.taps)

    def likelihood(outputs: list[Tracked]) -> float:
        return sum(t.receiver.alphabet.likelihood(t.symbols[-JUDGED_SYMBOLS:]) for t in outputs)

    outcomes = [[_locked(replace(receiver, alphabet=a), each) for each in opened] for a in choices]
    return max(outcomes, key=likelihood)


def _onset(samples: Array, clock: SymbolClock) -> int:
    """The symbol period before which it is 10 dB quieter, or 0 if the record starts loud."""
    powers = symbol_powers(samples, clock, sync.SEARCHED_SAMPLES)
    stretches = powers[: len(powers) // FEWEST_SYMBOLS * FEWEST_SYMBOLS].reshape(-1, FEWEST_SYMBOLS)
    # The median of the power, not of the time, most of which may be silence.
    levels = np.sort(np.median(stretches, axis=1))
    level = levels[np.searchsorted(levels.cumsum(), levels.sum() / 2)]
    onset = int(np.cumsum(powers - level / 10).argmin())
    return onset if FEWEST_SYMBOLS <= onset <= clock.count - FEWEST_SYMBOLS else 0


def _blind_filter(request: Request, alphabet: Alphabet) -> Filter:
    chosen = request.filter or "cma"
    base = FILTERS[chosen.lower()](1) if isinstance(chosen, str) else chosen
    if not base.blind:
        blind = ", ".join(name for name, kind in FILTERS.items() if kind.blind)
        raise ValueError(
            f"{type(base).__name__} needs training symbols; the blind filters are {blind}"
        )
    if request.forgetting is not None:
        raise ValueError(f"{type(base).__name__} has no forgetting to set")
    return base.replace(constellation=alphabet.name, step=request.step or base.parameters()["step"])


def _open(receiver: Receiver, base: Filter, taps: int | None) -> list[Equalizer]:
    """Try several lengths and starts, and settle the one whose output is furthest from Gaussian."""
    most = max(LENGTHS[0], receiver.trial / SYMBOLS_A_WEIGHT / receiver.channels)
    lengths = [taps] if taps else [length for length in LENGTHS if length <= most]
    window = cache(partial(receiver.window, count=receiver.trial))

    def adapted(outputs: list[Equalizer], share: float) -> list[Equalizer]:
        taps, lookahead, size = outputs[0].taps, outputs[0].lookahead, outputs[0].size
        step = base.parameters()["step"] or float(f"{share / size:.1g}")
        filter, weights = base.replace(taps=taps, step=step), outputs[0].weights
        if len(outputs) > 1:
            filter = Butterfly(filter, outputs=len(outputs))
            weights = np.stack([output.weights for output in outputs], axis=-1)
        stream = filter.stream(weights)
        for _ in range(min(-(-UPDATES // receiver.trial), MOST_PASSES)):
            stream.process(window(taps, lookahead))
        apart = np.moveaxis(np.atleast_3d(stream.weights), -1, 0)
        return [Equalizer(weights, lookahead, learned_by=filter) for weights in apart]

    def symbols(output: Equalizer) -> Array:
        return output.forward(window(output.taps, output.lookahead))

    @cache
    def opened(shape: tuple[int, int]) -> list[Equalizer]:
        return adapted(_centre_taps(receiver, *shape), STEPS[0])

    def dispersions(shape: tuple[int, int]) -> Array:
        powers = abs(np.column_stack([symbols(output) for output in opened(shape)])) ** 2
        return selection.block_losses(powers / powers.mean(axis=0) - 1)

    shapes = [(n, int(place * n)) for n, place in product(lengths, LINEAR_PLACES)]
    outputs = reduce(adapted, STEPS[1:], opened(selection.choose(shapes, dispersions).winner))
    return [output.scaled(1 / symbols(output).std()) for output in outputs]


def _centre_taps(receiver: Receiver, taps: int, lookahead: int) -> list[Equalizer]:
    """For each polarisation, the filter that passes its strongest channel as it is."""
    count = receiver.samples.shape[1]
    powers = (abs(receiver.rows(0, receiver.trial)) ** 2).sum(axis=0).reshape(-1, count)
    spikes = np.zeros((count, taps, receiver.channels))
    spikes[range(count), lookahead, count * powers.argmax(axis=0) + np.arange(count)] = 1
    return [Equalizer(spike, lookahead) for spike in spikes]


def _locked(receiver: Receiver, opened: Equalizer) -> Tracked:
    """Stop the constellation from spinning, set it upright, and hand over to decisions."""
    alphabet, order = receiver.alphabet, receiver.alphabet.symmetry
    if not alphabet.is_real:
        output = opened.forward(opened.window(receiver, receiver.trial))
        receiver = receiver.retuned((sync.strongest_line(output**order) or 0) / order)
        # The weights were learned on the spinning signal, so their response moves with it.
        phases = receiver.clock.phases
        lags = np.arange(opened.taps * phases).repeat(receiver.samples.shape[1]) / phases
        opened = opened.scaled(
            sync.derotation(receiver.carrier, lags).reshape(opened.weights.shape)
        )
        # Larger constellations need more symbols to show their corners.
        opening = opened.forward(opened.window(receiver, 40 * len(alphabet.points)))
        phase = np.angle(np.mean(opening**order) / np.mean(alphabet.points**order)) / order
        opened = opened.scaled(np.exp(-1j * phase))
    return best_tracking(receiver, opened, NO_SYMBOLS)

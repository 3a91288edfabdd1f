"""Cutting a recording where the delay jumps, as it does when a buffer slips."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.ndimage

from adaptlab.dsp.level import powers
from adaptlab.jobs.cancel.alignment import LEAST_JUMP, Aligner, DelayEstimate
from adaptlab.jobs.cancel.pair import Pair
from adaptlab.jobs.cancel.piece import Path, Window
from adaptlab.jobs.cancel.recording import Advance, even_pieces
from adaptlab.jobs.cancel.stretch import Stretch
from adaptlab.jobs.cancel.weighted import WeightedFit

SHORTEST = 4096  # Samples between jumps. Fewer do not show a delay.
NEAR = Window(-32, 512)  # Enough of a path to tell it from the same path moved.


@dataclass(frozen=True)
class Segment:
    """A span without a jump, and what was found in it: only what is clear, if anything is."""

    span: slice
    delays: list[DelayEstimate]


def survey(aligner: Aligner, advance: Advance) -> list[Segment]:
    pair, delays, last = aligner.pair, [], None
    for span in even_pieces(len(pair.desired), pair.piece_length):
        for found in _divided(aligner, aligner.find(span, last)):
            delays.append(found)
            last = found if found.clear else last
        advance(span.stop - span.start)
    clear = [found for found in delays if found.clear]
    if not clear:
        return [Segment(slice(0, len(pair.desired)), delays)]
    groups, edges = [clear[:1]], [0]
    for before, after in pairwise(clear):
        if _has_jumped(before, after):
            edges.append(_place_of_jump(pair, before, after, edges[-1]))
            groups.append([])
        groups[-1].append(after)
    spans = [slice(*ends) for ends in pairwise([*edges, len(pair.desired)])]
    return list(map(Segment, spans, groups))


def _has_jumped(before: DelayEstimate, after: DelayEstimate) -> bool:
    """Whether the delay has moved by more than either delay estimate's drift accounts for."""
    moves = [
        abs(after.alignment.at(sample) - before.alignment.at(sample))
        for sample in (before.middle, after.middle)
    ]
    return before.clear and after.clear and min(moves) > LEAST_JUMP


def _divided(aligner: Aligner, found: DelayEstimate) -> list[DelayEstimate]:
    """What was found, or the delay of each part if the echo is elsewhere during an absence."""
    for absence in found.absences:
        other = aligner.find(absence, found)
        if _has_jumped(found, other) and absence.stop - absence.start >= SHORTEST:
            sides = slice(found.span.start, absence.start), slice(absence.stop, found.span.stop)
            before, after = (
                _divided(aligner, aligner.find(side, found))
                if side.stop - side.start >= SHORTEST
                else []
                for side in sides
            )
            return [*before, *_divided(aligner, other), *after]
    return [found]


def _place_of_jump(pair: Pair, before: DelayEstimate, after: DelayEstimate, earliest: int) -> int:
    """Fit a path on each side. The jump is where the second begins to leave less error."""
    reach = pair.piece_length // 2
    start = max(before.span.start, before.span.stop - reach, earliest + SHORTEST // 4)
    stop = min(after.span.stop, after.span.start + reach)
    if not 0 < stop - start <= 2 * pair.piece_length:  # The echo fell silent for long in between.
        return max(int(after.span.start), start)
    both, errors = Stretch.of(pair, slice(start, stop), before.alignment), []
    for found in (before, after):
        fit = WeightedFit(Stretch.of(pair, found.span, found.alignment, both.units).piece(NEAR))
        fit.fit_plainly()
        piece = both.realigned(found.alignment).piece(NEAR)
        errors.append(
            powers(piece.less(piece.estimate(Path(NEAR, fit.weights))).desired) * both.view.kept
        )
    level = scipy.ndimage.uniform_filter1d(errors[0] + errors[1], 256)
    advantage = np.cumsum((errors[1] - errors[0]) / (level + 1e-3 * level.mean() + 1e-30))
    return min(start + int(advantage.argmax()) + 1, stop - SHORTEST // 4)

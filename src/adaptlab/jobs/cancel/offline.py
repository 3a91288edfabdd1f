"""Cancelling with the whole recording at hand."""

from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.guard import harmless
from adaptlab.dsp.level import frame_means, power
from adaptlab.jobs.cancel.alignment import LEAST_JUMP, Aligner, DelayEstimate
from adaptlab.jobs.cancel.artefacts import without_artefacts
from adaptlab.jobs.cancel.jumps import Segment, survey
from adaptlab.jobs.cancel.pair import Alignment
from adaptlab.jobs.cancel.piece import Path, Window
from adaptlab.jobs.cancel.recording import Advance, Output, even_pieces
from adaptlab.jobs.cancel.scoring import Candidate, ErrorPower, PathTracker, simplest_best
from adaptlab.jobs.cancel.shortlist import Shortlist
from adaptlab.jobs.cancel.stretch import Stretch
from adaptlab.jobs.cancel.trials import Solution, choose_model, piece_for
from adaptlab.jobs.cancel.weighted import WeightedFit
from adaptlab.jobs.request import Request

OVERLAP = 32  # A piece reaches one part in this many into its neighbours, so that they join up.
SYLLABLE = 0.25  # In seconds. Two voices may cancel each other for a part of one.
LEAST_VALID = 16  # Samples, without which nothing can be judged.


@dataclass(frozen=True)
class CleanedSegment:
    """What was done to one segment in which the reference explained something."""

    span: slice
    alignment: Alignment
    model: Solution
    path: Path  # In the signals' own units, at the end of the piece that was tried.
    tracker: PathTracker | None  # The last that won in any piece.


def cancel_offline(
    aligner: Aligner, request: Request, output: Output, advance: Advance
) -> list[CleanedSegment]:
    """Survey the delay, and clean each segment between its jumps. `advance` follows the survey."""
    segments = survey(aligner, advance)
    delays = [found for segment in segments for found in segment.delays]
    pair = without_artefacts(aligner.pair, lambda span: _nearest(delays, span).alignment)
    cleaned = [_clean(replace(aligner, pair=pair), each, request, output) for each in segments]
    return [each for each in cleaned if each]


def _clean(
    aligner: Aligner, segment: Segment, request: Request, output: Output
) -> CleanedSegment | None:
    """Choose a model on the piece with the most echo, and take it through the others."""
    start, stop = segment.span.start, segment.span.stop
    spans = even_pieces(stop - start, aligner.pair.piece_length, start)
    delays = [_nearest(segment.delays, span) for span in spans]
    ranks = [
        (-_distance(each, span), each.strength) for each, span in zip(delays, spans, strict=True)
    ]
    best = ranks.index(max(ranks))
    margin = aligner.pair.piece_length // OVERLAP
    wider = [
        slice(max(each.start - margin, start), min(each.stop + margin, stop)) for each in spans
    ]
    trial = _best_aligned(aligner, wider[best], delays[best], request)
    zero = round(aligner.given.delay - trial.alignment.at(delays[best].middle))
    if not (model := _explaining(Shortlist(trial, request, zero), delays[best].clear)):
        for span in spans:
            output.subtract(np.zeros(span.stop - span.start))
        return None

    alignments = [trial.alignment] * len(spans)
    if delays[best].clear and aligner.delay is None:
        alignments = _route(trial.alignment, best, spans, delays)
    path, tracker, tail = model.path, None, np.zeros(0)
    for k, (span, alignment) in enumerate(zip(wider, alignments, strict=True)):
        if k == best:
            stretch, path = trial, model.path
        else:
            stretch = Stretch.of(aligner.pair, span, alignment, trial.units)
        estimate, run = _estimate(stretch, model, path, tried=k == best)
        estimate[: len(tail)] += np.linspace(1, 0, len(tail)) * (tail - estimate[: len(tail)])
        done = len(estimate) - (2 * margin if span.stop < stop else 0)
        output.subtract(trial.units[0] * estimate[:done])
        tail = estimate[done:]
        if run and run.path:
            path, tracker = path + run.path if path else run.path, run.tracker
        if k == best and path:
            reported = trial.in_own_units(path)
    return CleanedSegment(
        segment.span,
        alignments[0].with_drift(start, trial.alignment.drift),
        model,
        reported,
        tracker,
    )


def _explaining(shortlist: Shortlist, clear_peak: bool) -> Solution | None:
    """The best model, unless chance could have made it. An echo may be brief, if it is clear."""
    if shortlist.stretch.piece(Window(0, 1)).valid.sum() < LEAST_VALID:
        return None
    model = choose_model(shortlist)
    believed = clear_peak or model.score.clearly_beats(model.untouched)
    return model if believed and (model.path or model.run) else None


def _nearest(delays: list[DelayEstimate], span: slice) -> DelayEstimate:
    return min(delays, key=lambda each: _distance(each, span))


def _distance(found: DelayEstimate, span: slice) -> int:
    """How far the middle of a span lies outside that of a delay estimate."""
    middle = (span.start + span.stop) // 2
    return int(max(found.span.start - middle, middle - found.span.stop, 0))


def _best_aligned(aligner: Aligner, span: slice, found: DelayEstimate, request: Request) -> Stretch:
    """Drift, or a delay that is not clear, must prove itself in a rough fit."""
    steady = found.alignment.with_drift(found.middle, aligner.given.drift)
    if aligner.delay is not None:
        steady = aligner.given
    plain = steady if found.clear else aligner.given
    likely = Stretch.of(aligner.pair, span, found.alignment if found.clear else plain)
    if plain == found.alignment:
        return likely
    stretches = [likely.realigned(each) for each in (plain, found.alignment)]
    window = Shortlist(likely, request).usual()
    window = Window(window.first, min(window.taps, 1024 - window.first))
    pieces = [each.piece(window) for each in stretches]
    valid = pieces[0].valid & pieces[1].valid
    simple, bold = (power(WeightedFit(each).fit_plainly() * valid) for each in pieces)
    return stretches[int(bold < (0.99 if found.clear else 0.9) * simple)]


def _route(
    chosen: Alignment, best: int, spans: list[slice], delays: list[DelayEstimate]
) -> list[Alignment]:
    """An alignment for each piece, working outwards. They join up unless the echo has crept off."""
    alignments, drift = [chosen] * len(spans), chosen.drift
    for k in [*range(best + 1, len(spans)), *reversed(range(best))]:
        alignment, joint = (
            (alignments[k - 1], spans[k].start) if k > best else (alignments[k + 1], spans[k].stop)
        )
        found, middle = delays[k].alignment, delays[k].middle
        if abs(found.at(middle) - alignment.at(middle)) <= LEAST_JUMP:
            alignments[k] = alignment.with_drift(joint, drift)
        else:
            alignments[k] = found.with_drift(middle, drift)
    return alignments


def _estimate(
    stretch: Stretch, model: Solution, path: Path | None, tried: bool
) -> tuple[Array, Candidate | None]:
    """What to subtract from a piece, and the tracker's run if that won.

    Away from the piece that the model was `tried` on, the choice between nothing, the fixed path
    and the tracker is made again, since the path may move, or the echo stop, anywhere.
    """
    piece, run = piece_for(stretch, path, model.followers), model.run
    estimate = piece.estimate(path)
    if not tried:
        if piece.valid.sum() < LEAST_VALID:
            return 0 * estimate, None
        run, after = model.follow(piece.less(estimate), path)
        before = ErrorPower.of(piece.desired, piece)
        if not simplest_best([before, after]):
            return 0 * estimate, None
    estimate = estimate + (run.estimate if run else 0)
    shortest = round(SYLLABLE * piece.second)
    guarded = harmless(stretch.desired, estimate, stretch.view, shortest, stretch.pair.band)
    if path:
        # The reference's mean differs from piece to piece. That counts as far as its drift does.
        kept, whole = (frame_means(each, len(each) // 8) for each in (guarded, estimate))
        share = np.clip(np.vdot(whole, kept).real / (np.vdot(whole, whole).real or 1), 0, 1)
        offset = share * path.weights.sum(axis=0) @ stretch.offset
        guarded = guarded + offset
    return guarded * ~stretch.gaps, run

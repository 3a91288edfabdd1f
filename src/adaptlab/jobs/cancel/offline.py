"""Cancelling with the whole recording at hand."""

from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.jobs.cancel.aligning import LEAST_JUMP, Aligner, Finding
from adaptlab.jobs.cancel.guard import follows_the_path
from adaptlab.jobs.cancel.jumps import Segment, survey
from adaptlab.jobs.cancel.pair import Alignment, Stretch
from adaptlab.jobs.cancel.passes import harmless
from adaptlab.jobs.cancel.piece import Path, Window
from adaptlab.jobs.cancel.recording import Advance, Output, even_pieces
from adaptlab.jobs.cancel.scoring import Score, simplest_best
from adaptlab.jobs.cancel.shortlist import Shortlist
from adaptlab.jobs.cancel.trials import Model, best_run, choose_model, left_by
from adaptlab.jobs.cancel.weighted import WeightedFit
from adaptlab.jobs.choosing import Request, power

WANDER = 2e-5  # How far one clock's drift may stray. More is a glitch that looks like drift.
LEAST_VALID = 16  # Samples, without which nothing can be judged.


@dataclass(frozen=True)
class Outcome:
    """What was done to one segment. `path` is in the signals' own units; None if nothing was."""

    span: slice
    alignment: Alignment
    model: Model | None = None
    path: Path | None = None


def cancel_offline(
    aligner: Aligner, request: Request, output: Output, advance: Advance
) -> list[Outcome]:
    """Survey the delay, and clean each segment between its jumps. `advance` follows the survey."""
    return [_clean(aligner, segment, request, output) for segment in survey(aligner, advance)]


def _clean(aligner: Aligner, segment: Segment, request: Request, output: Output) -> Outcome:
    """Choose a model on the piece with the most echo, and take it through the others."""
    pair, start, stop = aligner.pair, segment.span.start, segment.span.stop
    spans = even_pieces(stop - start, pair.piece_length, start)
    findings = [min(segment.findings, key=lambda each: _distance(each, span)) for span in spans]
    best = max(
        range(len(spans)), key=lambda k: (-_distance(findings[k], spans[k]), findings[k].strength)
    )
    trial = _best_aligned(aligner, spans[best], findings[best], request)
    zero = round(aligner.given.delay - trial.alignment.at(findings[best].middle))
    model = None
    if trial.piece(Window(0, 1)).valid.sum() >= LEAST_VALID:
        model = choose_model(Shortlist(trial, request, zero))
    if not (
        model
        and (model.path or model.run)
        and (model.score.clearly_beats(model.untouched) or findings[best].clear)
    ):
        for span in spans:
            output.subtract(np.zeros(span.stop - span.start))
        return Outcome(segment.span, aligner.given)

    followed = findings[best].clear and aligner.delay is None
    alignments = _route(trial.alignment, best, spans, findings if followed else None)
    path = model.path
    for k, (span, alignment) in enumerate(zip(spans, alignments, strict=True)):
        stretch = replace(trial, span=span, alignment=alignment)
        estimate, path = _estimate(stretch, model, model.path if k == best else path, k == best)
        output.subtract(trial.desired_unit * estimate)
        if k == best:
            assert path
            reported = trial.in_own_units(path)
    return Outcome(segment.span, alignments[0].bent(start, trial.alignment.drift), model, reported)


def _distance(found: Finding, span: slice) -> int:
    """How far the middle of a span lies outside that of a finding."""
    middle = (span.start + span.stop) // 2
    return int(max(found.span.start - middle, middle - found.span.stop, 0))


def _best_aligned(aligner: Aligner, span: slice, found: Finding, request: Request) -> Stretch:
    """Drift, or a delay that is not clear, must prove itself in a rough fit."""
    steady = found.alignment.bent(found.middle, aligner.given.drift)
    if aligner.delay is not None:
        steady = aligner.given
    options = dict.fromkeys([steady if found.clear else aligner.given, found.alignment])
    first = Stretch.of(aligner.pair, span, next(iter(options)))
    if len(options) == 1:
        return first
    stretches = [replace(first, alignment=each) for each in options]
    window = Shortlist(first, request).usual()
    window = Window(window.first, min(window.taps, 1024 - window.first))
    plain, bold = (power(WeightedFit(each.piece(window)).fit_plainly()) for each in stretches)
    return stretches[int(bold < (0.99 if found.clear else 0.9) * plain)]


def _route(
    chosen: Alignment, best: int, spans: list[slice], findings: list[Finding] | None
) -> list[Alignment]:
    """An alignment for each piece, working outwards. They join up unless the echo has crept off."""
    alignments, usual = [chosen] * len(spans), chosen.drift
    for k in [*range(best + 1, len(spans)), *reversed(range(best))] if findings else ():
        assert findings
        alignment, joint = (
            (alignments[k - 1], spans[k].start) if k > best else (alignments[k + 1], spans[k].stop)
        )
        found, middle = findings[k].alignment, findings[k].middle
        drift = found.drift if usual and abs(found.drift - usual) < WANDER else usual
        if abs(found.at(middle) - alignment.at(middle)) <= LEAST_JUMP:
            alignments[k] = alignment.bent(joint, drift)
        else:
            alignments[k] = found.bent(middle, drift)
    return alignments


def _estimate(
    stretch: Stretch, model: Model, path: Path | None, tried: bool
) -> tuple[Array, Path | None]:
    """What to subtract from a piece, and the path to take on to the next.

    Away from the piece that the model was `tried` on, the choice between nothing, the fixed path
    and the tracker is made again, since the path may move, or the echo stop, anywhere.
    """
    trackers = [model.tracker] if model.tracker else []
    piece, run = left_by(path, stretch, trackers), model.run
    if not tried:
        if piece.valid.sum() < LEAST_VALID:
            return np.zeros(len(stretch)), path
        guard = None if model.run else follows_the_path  # A tracker that won has passed it.
        run, _, (_, after) = best_run(trackers, piece, path, guard)
        before = Score.of(piece.heard, piece)
        if not simplest_best([before, after], yardstick=before):
            return np.zeros(len(stretch)), path
    estimate = harmless(run.error if run else piece.desired, piece)
    if path:  # The reference's mean differs from piece to piece. Leaving it out would leave steps.
        estimate = estimate + path.weights.sum(axis=0) @ piece.offset
    if run and run.path:
        path = path + run.path if path else run.path
    return estimate, path

"""Choosing the model on one piece: first a fixed path, then a filter to follow what it leaves."""

from dataclasses import dataclass, replace

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.filters import DivergenceError
from adaptlab.jobs.cancel.bursts import path_of_bursts
from adaptlab.jobs.cancel.movement import could_be_wanted, may_move
from adaptlab.jobs.cancel.passes import TwoPasses
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.regression import fixed_paths
from adaptlab.jobs.cancel.scoring import Candidate, Score, Tracker, simplest_best
from adaptlab.jobs.cancel.shortlist import Shortlist
from adaptlab.jobs.cancel.stretch import Stretch
from adaptlab.jobs.cancel.weighted import WeightedFit


@dataclass(frozen=True)
class Model:
    """What won. Without a `run` the path is fixed."""

    path: Path | None
    trackers: list[Tracker]  # All that were tried.
    run: Candidate | None  # Of the tracker, on what the path leaves of the piece.
    score: Score  # On held-out samples.
    untouched: Score  # Of the signal as it came.

    @property
    def followers(self) -> list[Tracker]:
        """For the other pieces. A short path may move at another pace there."""
        if not any(isinstance(each, TwoPasses) for each in self.trackers):
            return self.trackers
        return [self.run.tracker] if self.run and self.run.tracker else self.trackers[-1:]


def choose_model(shortlist: Shortlist) -> Model:
    stretch = shortlist.stretch
    fixed = [_long_path(shortlist)]
    for ladder in reversed(ladders := shortlist.ladders()):
        fixed[:0] = fixed_paths(stretch.piece(ladder[-1]), ladder)
    piece = stretch.piece(Window(0, 1))
    scored = [(each, Score.of(each.error, piece)) for each in (Candidate(piece.desired), *fixed)]
    scored.sort(key=lambda each: (each[0].taps, each[1].log_power.mean()))
    fixed, scores = [each for each, _ in scored], [score for _, score in scored]
    finalists = {simplest_best(scores)}
    if shortlist.names_a_filter:
        return _requested(shortlist, fixed[min(finalists)].path, scores[0])
    if not piece.is_sound:
        # In sound, echo fills the pauses. No tracker follows, since it would find the leak.
        if ladders and (found := path_of_bursts(stretch.piece(shortlist.for_bursts()))):
            return Model(found.path, [], None, Score.of(found.error, piece), scores[0])
        # A short path that moves can look like a long one.
        finalists.add(simplest_best(scores[: sum(shortlist.is_short(k.taps) for k in fixed)]))

    models = []
    for k in sorted(finalists):
        path, trackers = fixed[k].path, shortlist.trackers(fixed[k].path)
        piece = piece_for(stretch, path, trackers)
        run, change = best_run(trackers, piece.less(piece.estimate(path)), path)
        models.append(Model(path, trackers, run, scores[k].changed(*change), scores[0]))
    return models[-1] if models[-1].score.clearly_beats(models[0].score) else models[0]


def _requested(shortlist: Shortlist, path: Path | None, untouched: Score) -> Model:
    """The caller's filter works alone. The fixed path gives it a length, and checks its speed."""
    trackers = shortlist.requested(path)
    piece = piece_for(shortlist.stretch, path, trackers)
    run, (_, score) = best_run(trackers, piece, None, piece.less(piece.estimate(path)).desired)
    return Model(None, trackers, run, score, untouched)


def piece_for(stretch: Stretch, path: Path | None, trackers: list[Tracker]) -> Piece:
    """With the lags that the path and the trackers need."""
    window = path.window if path else Window(0, 1)
    for tracker in trackers:
        window |= tracker.window
    return stretch.piece(window)


def best_run(
    trackers: list[Tracker],
    piece: Piece,
    path: Path | None,
    fixed: Array | None = None,
    moved: bool | None = None,
) -> tuple[Candidate | None, tuple[Score, Score]]:
    """The slowest of the best runs that spare the wanted signal, and scores before and after.

    `piece` is what `path` leaves. A filter that works alone is checked against the error of a
    `fixed` path, and is always allowed at its slowest. `moved` is whether the path did in the piece
    that was tried first.
    """
    before = Score.of(piece.desired, piece)
    is_long = any(isinstance(each, TwoPasses) for each in trackers)
    # A long filter costs too much to be run just in case, and so does any in piece after piece.
    if path and trackers and (is_long or moved is False) and not may_move(path, piece):
        return None, (before, before)
    runs = [Candidate(piece.desired), *_runs(trackers, piece)]
    scores = [before, *(Score.of(run.error, piece) for run in runs[1:])]

    def is_allowed(run: Candidate) -> bool:
        if is_long and (moved or (not path and run is runs[1])):
            return True
        if could_be_wanted(piece, piece.desired if fixed is None else fixed, run.error):
            return False
        return not (is_long and path and _needs_no_path(run, piece))

    while best := simplest_best(scores):
        if is_allowed(runs[best]):
            return runs[best], (before, scores[best])
        del runs[best], scores[best]
    return None, (before, before)


def _needs_no_path(run: Candidate, piece: Piece) -> bool:
    """Whether a long filter gains half as much from a reference whose sign keeps flipping.

    Its own updates act as a notch on any tone in its error, whatever the reference is.
    """
    assert run.tracker
    signs = (-1) ** (np.arange(len(piece.original)) // max(round(piece.second / 4), 1))
    rival = run.tracker(replace(piece, original=piece.original * signs[:, None]))
    before, ours, theirs = (
        Score.of(error, piece).log_power.mean() for error in (piece.desired, run.error, rival.error)
    )
    return bool(before - theirs > (before - ours) / 2)


def _runs(trackers: list[Tracker], piece: Piece) -> list[Candidate]:
    """Those that diverge drop out, unless all do."""
    runs, failures = [], []
    for tracker in trackers:
        try:
            runs.append(tracker(piece))
        except DivergenceError as failure:
            failures.append(failure)
    if failures and not runs:
        raise failures[0]
    return runs


def _long_path(shortlist: Shortlist) -> Candidate:
    """Fit more lags than are likely to be needed, and keep those that earn their place."""
    window: Window | None = shortlist.widest_first()
    while window:
        piece = shortlist.stretch.piece(window)
        fit = WeightedFit(piece)
        fit.fit_plainly()
        fit.refine(2)
        window = shortlist.wider(window, *fit.overflows())
    path = fit.best_of(shortlist.placings()) if shortlist.request.taps else fit.trimmed()
    fit = WeightedFit(piece.narrowed(path.window))
    fit.weights = path.weights
    fit.refine(1)
    weighted, plain = fit.candidates()
    # Reweighting can lock on to the nulls of a beat, which flatters only the log of its power.
    ours, theirs = (power(each.error[piece.valid]) for each in (plain, weighted))
    return plain if ours < 0.99 * theirs else weighted

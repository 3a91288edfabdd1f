"""Choosing the model on one piece: first a fixed path, then a filter to follow what it leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from adaptlab.dsp.level import power
from adaptlab.filters import DivergenceError
from adaptlab.jobs.cancel.bursts import path_of_bursts
from adaptlab.jobs.cancel.movement import could_be_wanted, may_move
from adaptlab.jobs.cancel.passes import TwoPasses
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.regression import fixed_paths
from adaptlab.jobs.cancel.scoring import Candidate, ErrorPower, PathTracker, simplest_best
from adaptlab.jobs.cancel.shortlist import Shortlist
from adaptlab.jobs.cancel.stretch import Stretch
from adaptlab.jobs.cancel.weighted import WeightedFit


@dataclass(frozen=True)
class Solution:
    """What won. Without a `run` the path is fixed."""

    path: Path | None
    trackers: list[PathTracker]  # All that were tried.
    run: Candidate | None  # Of the tracker, on what the path leaves of the piece.
    score: ErrorPower  # On held-out samples.
    untouched: ErrorPower  # Of the signal as it came.

    @property
    def followers(self) -> list[PathTracker]:
        """For the other pieces. A short path may move at another pace there."""
        if not _are_costly(self.trackers):
            return self.trackers
        return [self.run.tracker] if self.run and self.run.tracker else self.trackers[-1:]

    def follow(self, piece: Piece, path: Path | None) -> tuple[Candidate | None, ErrorPower]:
        """The best run on what `path` leaves of another piece, and the error that is then left."""
        trackers, is_costly = self.followers, _are_costly(self.trackers)
        # Piece after piece, even a short filter costs too much to be run just in case.
        if path and trackers and (is_costly or not self.run) and not may_move(path, piece):
            trackers = []
        is_proven = is_costly and self.run is not None
        return _best_run(trackers, piece, lambda run: is_proven or _spares_wanted(run, piece))


def choose_model(shortlist: Shortlist) -> Solution:
    stretch = shortlist.stretch
    fixed = [_long_path(shortlist)]
    for ladder in reversed(ladders := shortlist.ladders()):
        fixed[:0] = fixed_paths(stretch.piece(ladder[-1]), ladder)
    piece = stretch.piece(Window(0, 1))
    scored = [
        (each, ErrorPower.of(each.error, piece)) for each in (Candidate(piece.desired), *fixed)
    ]
    scored.sort(key=lambda each: (each[0].taps, each[1].log_power.mean()))
    fixed, scores = [each for each, _ in scored], [score for _, score in scored]
    finalists = {simplest_best(scores)}
    if shortlist.request.names_filter:
        return _requested(shortlist, fixed[min(finalists)].path, scores[0])
    if not piece.is_sound:
        # In sound, echo fills the pauses. No tracker follows, since it would find the leak.
        if ladders and (found := path_of_bursts(stretch.piece(shortlist.for_bursts()))):
            return Solution(found.path, [], None, ErrorPower.of(found.error, piece), scores[0])
        # A short path that moves can look like a long one.
        finalists.add(simplest_best(scores[: sum(shortlist.is_short(k.taps) for k in fixed)]))

    models = []
    for k in sorted(finalists):
        path, trackers = fixed[k].path, shortlist.trackers(fixed[k].path)
        piece = piece_for(stretch, path, trackers)
        rest = piece.less(piece.estimate(path))
        is_still = path and _are_costly(trackers) and not may_move(path, rest)
        run, after = _best_run(
            [] if is_still else trackers, rest, partial(_spares_wanted, piece=rest)
        )
        score = scores[k].changed(ErrorPower.of(rest.desired, rest), after) if run else scores[k]
        models.append(Solution(path, trackers, run, score, scores[0]))
    return models[-1] if models[-1].score.clearly_beats(models[0].score) else models[0]


def _requested(shortlist: Shortlist, path: Path | None, untouched: ErrorPower) -> Solution:
    """The caller's filter works alone. The fixed path gives it a length, and checks its speed."""
    trackers = shortlist.requested(path)
    piece = piece_for(shortlist.stretch, path, trackers)
    fixed = piece.less(piece.estimate(path)).desired

    def is_allowed(run: Candidate) -> bool:
        return run.tracker is trackers[0] or not could_be_wanted(piece, fixed, run.error)

    run, score = _best_run(trackers, piece, is_allowed)
    return Solution(None, trackers, run, score, untouched)


def piece_for(stretch: Stretch, path: Path | None, trackers: list[PathTracker]) -> Piece:
    """With the lags that the path and the trackers need."""
    window = path.window if path else Window(0, 1)
    for tracker in trackers:
        window |= tracker.window
    return stretch.piece(window)


def _best_run(
    trackers: list[PathTracker], piece: Piece, is_allowed: Callable[[Candidate], bool]
) -> tuple[Candidate | None, ErrorPower]:
    """The slowest of the best runs that are allowed, unless none gains, and the error then left."""
    runs = [Candidate(piece.desired), *_runs(trackers, piece)]
    scores = [ErrorPower.of(run.error, piece) for run in runs]
    while best := simplest_best(scores):
        if is_allowed(runs[best]):
            return runs[best], scores[best]
        del runs[best], scores[best]
    return None, scores[0]


def _are_costly(trackers: list[PathTracker]) -> bool:
    return any(isinstance(each, TwoPasses) for each in trackers)


def _spares_wanted(run: Candidate, piece: Piece) -> bool:
    if could_be_wanted(piece, piece.desired, run.error):
        return False
    return not (isinstance(run.tracker, TwoPasses) and _needs_no_path(run, piece))


def _needs_no_path(run: Candidate, piece: Piece) -> bool:
    """Whether a long filter gains half as much from a reference whose sign keeps flipping.

    Its own updates act as a notch on any tone in its error, whatever the reference is.
    """
    assert run.tracker
    signs = (-1) ** (np.arange(len(piece.original)) // max(round(piece.second / 4), 1))
    rival = run.tracker(replace(piece, original=piece.original * signs[:, None]))
    before, ours, theirs = (
        ErrorPower.of(error, piece).log_power.mean()
        for error in (piece.desired, run.error, rival.error)
    )
    return bool(before - theirs > (before - ours) / 2)


def _runs(trackers: list[PathTracker], piece: Piece) -> list[Candidate]:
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

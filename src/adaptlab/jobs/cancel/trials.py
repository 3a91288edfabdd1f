"""Choosing the model on one piece: first a fixed path, then a filter to follow what it leaves."""

from collections.abc import Callable
from dataclasses import dataclass

from adaptlab.filters import DivergenceError
from adaptlab.jobs.cancel.guard import eats_a_neighbour, follows_the_path, without_leaks
from adaptlab.jobs.cancel.movement import may_move
from adaptlab.jobs.cancel.pair import Stretch
from adaptlab.jobs.cancel.passes import TwoPasses
from adaptlab.jobs.cancel.piece import Path, Piece, Window
from adaptlab.jobs.cancel.regression import fixed_paths
from adaptlab.jobs.cancel.scoring import Candidate, Score, Tracker, simplest_best
from adaptlab.jobs.cancel.shortlist import Shortlist
from adaptlab.jobs.cancel.weighted import WeightedFit

Guard = Callable[[Candidate, Piece], bool]


@dataclass(frozen=True)
class Model:
    """What won. Without a `run` the path is fixed, and `tracker` is the best one that lost."""

    path: Path | None
    tracker: Tracker | None
    rivals: list[Tracker]  # All that were tried.
    run: Candidate | None  # Of the tracker, on what the path leaves of the piece.
    score: Score  # On held-out samples.
    untouched: Score  # Of the signal as it came.


def choose_model(shortlist: Shortlist) -> Model:
    stretch = shortlist.stretch
    piece = stretch.piece(Window(0, 1))
    fixed = _long_paths(shortlist)
    for ladder in reversed(shortlist.ladders()):
        fixed[:0] = fixed_paths(stretch.piece(ladder[-1]), ladder)
    fixed = [Candidate(piece.desired), *sorted(fixed, key=lambda each: each.taps)]
    tried, fixed = len(fixed), without_leaks(fixed, piece)
    scores = [Score.of(each.error, piece) for each in fixed]
    finalists = {simplest_best(scores)}
    if shortlist.names_a_filter:
        return _requested(shortlist, fixed[min(finalists)].path, scores[0])
    if not piece.is_sound:  # A short path that moves can look like a long one.
        finalists.add(simplest_best(scores[: sum(shortlist.is_short(k.taps) for k in fixed)]))

    models = []
    for k in sorted(finalists):
        path = fixed[k].path
        trackers = (
            shortlist.trackers(path) if len(fixed) == tried else []
        )  # They would find a leak.
        rest = left_by(path, stretch, trackers)
        run, tracker, change = best_run(trackers, rest, path, follows_the_path)
        models.append(Model(path, tracker, trackers, run, scores[k].changed(*change), scores[0]))
    short, long = models[0].score, models[-1].score
    return models[-1] if long.clearly_beats(short) or short.leaves_more_than(long) else models[0]


def _requested(shortlist: Shortlist, path: Path | None, untouched: Score) -> Model:
    """The caller's filter works alone. The fixed path gives it a length, and checks its speed."""
    trackers = shortlist.requested(path)
    rest = left_by(path, shortlist.stretch, trackers)
    while trackers[1:] and eats_a_neighbour(trackers[-1], rest):
        trackers.pop()
    run, tracker, (_, score) = best_run(trackers, left_by(None, shortlist.stretch, trackers), None)
    return Model(None, tracker, trackers, run, score, untouched)


def left_by(path: Path | None, stretch: Stretch, trackers: list[Tracker]) -> Piece:
    """The piece with the path's estimate taken off, and with the lags that the trackers need."""
    window = path.window if path else Window(0, 1)
    for tracker in trackers:
        window |= tracker.window
    return stretch.piece(window).less(path)


def best_run(
    trackers: list[Tracker], piece: Piece, path: Path | None, guard: Guard | None = None
) -> tuple[Candidate | None, Tracker | None, tuple[Score, Score]]:
    """The calmest of the best runs that pass the guard, its tracker, and scores before and after.

    `piece` is what `path` leaves. If no tracker helps there is no run, and the tracker is the one
    that came closest.
    """
    if path and trackers and isinstance(trackers[-1], TwoPasses) and not may_move(path, piece):
        score = Score.of(piece.desired, piece)
        return None, trackers[-1], (score, score)
    runs = [Candidate(piece.desired), *_runs(trackers, piece)]
    scores = [Score.of(run.error, piece) for run in runs]
    while best := simplest_best(scores, yardstick=scores[0]):
        if not guard or guard(runs[best], piece):
            return runs[best], runs[best].tracker, (scores[0], scores[best])
        del runs[best], scores[best]
    closest = min(range(1, len(runs)), key=lambda k: scores[k].surprise.mean(), default=0)
    return None, runs[closest].tracker, (scores[0], scores[0])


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


def _long_paths(shortlist: Shortlist) -> list[Candidate]:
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
    return fit.candidates()

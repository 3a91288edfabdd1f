"""The candidate models of one record, and the choice among them."""

import math
from dataclasses import dataclass

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.jobs import choosing, selection
from adaptlab.jobs.identify import lags, noise, search
from adaptlab.jobs.identify.fir import ROUNDING, TRACKING_MARGIN, Fir
from adaptlab.jobs.identify.rational import Rational
from adaptlab.jobs.identify.record import SHORT_STRETCH, Record, held_out
from adaptlab.jobs.selection import Gain, block_losses

BEHIND = 1.05
"""A ratio of errors, 0.2 dB, that shows in a printed fit."""
TOLERANCE = 0.01
"""A smaller share of the error is not worth a larger model."""
FLEETING = 0.1
"""Poles within this radius are spent in a few samples, so the model is an impulse response."""
HOPELESS = 10
"""A ratio of errors that no refit of a model makes up."""


@dataclass(frozen=True)
class Candidate:
    """A model that has not seen the held-out samples, and its output for the whole record."""

    model: Rational | least_squares.Fit
    output: Array
    whitened: bool = False
    """Whether the fit allowed for the colour of the noise."""
    recent: bool = False
    """Whether the fit saw only the latest samples."""

    @property
    def size(self) -> int:
        model = self.model
        return model.structure.size if isinstance(model, Rational) else model.weights.size

    @property
    def delays(self) -> tuple[int, ...]:
        return self.model.structure.delays if isinstance(self.model, Rational) else ()


class Contest:
    """Every candidate learns from the samples before `fir.held_out`, and is scored on those."""

    def __init__(self, record: Record, rest: Array, taps: int | None, poles: int | None) -> None:
        x, y, channels = record.x, record.y, record.x.shape[1]
        needed = search.rows_needed(poles, channels) if poles else (taps or 1) * (channels + 1)
        if len(y) + len(rest) * (not poles) < needed:
            wanted = f"{poles} poles" if poles else f"{taps or 1} taps"
            raise ValueError(f"{wanted} need {needed} samples, not {len(y)}")
        count = 0 if record.at_rest else held_out(x, needed)
        self.record, self.rest, self.split = record, rest, len(y) - count
        self.taps, self.poles = taps, poles
        self.peak = lags.strongest_lag(x[: self.split], y[: self.split])
        if taps:
            window = range(taps)
        elif record.at_rest:
            window = lags.transient_lags(x, y, rest)
        else:
            window = lags.choose_lags(x[: self.split], y[: self.split], self.peak)
        self.fir = Fir(record, window, rest, count)
        self.batch = Candidate(self.fir.batch, self.fir.output(self.fir.batch))

    def losses(self, output: Array) -> Array:
        """On the held-out samples or, with none, on all that every model covers."""
        start = self.split if self.fir.held_out else self.split - self.fir.rows
        return block_losses((self.record.y - output)[start:]) + ROUNDING

    def open_loop(self) -> Candidate:
        """The simplest model that simulates the output as well as any."""
        models = [
            model
            for model in self._pole_zero(first_lag=0)
            if self.poles or model.slowest > FLEETING
        ]
        rivals = [self._candidate(model) for model in models]
        yardstick = self.losses(self.batch.output).mean()
        if rivals and (self.poles or self.losses(rivals[-1].output).mean() < HOPELESS * yardstick):
            if self.split > SHORT_STRETCH:
                rivals[-1] = self._refitted(models[-1], whiten=True)
            # Against a nonlinear plant, allowing for the "noise" spoils the simulation.
            rivals.append(self._refitted(models[-1], whiten=False))
        if not self.poles:
            # Being simple excuses no model that is visibly worse than the plain method.
            limit = BEHIND * yardstick if self.fir.held_out else math.inf
            rivals = [rival for rival in rivals if self.losses(rival.output).mean() < limit]
            rivals = sorted([self.batch, *rivals], key=lambda rival: rival.size) + self._recent()

        def losses(rival: Candidate) -> Array:
            handicap = 1 + TRACKING_MARGIN * rival.recent
            if not self.fir.held_out:  # Schwarz's penalty stands in for a test.
                handicap = math.exp(rival.size * math.log(self.fir.rows) / self.fir.rows)
            return handicap * self.losses(rival.output)

        return selection.choose(rivals, losses, TOLERANCE).winner

    def shows_feedback(self, winner: Candidate) -> bool:
        if self.record.at_rest:
            return False
        first = max(winner.delays, default=self.fir.lags.stop)
        span = choosing.liveliest(self.record.x[first:], 2 * SHORT_STRETCH)
        record, output = self.record[first:][span], winner.output[first:][span]
        return noise.shows_feedback(record, record.y - output, self._first_lag(winner))

    def closed_loop(self, winner: Candidate) -> tuple[Candidate, Gain] | None:
        """The simplest model that predicts the output as well as any, and what the input adds.

        Under feedback the input carries the noise, so a wrong model can simulate better than the
        true one. None can predict better. Returns None if a long ARX model clearly does.
        """
        first_lag = self._first_lag(winner)
        if not self.fir.held_out or not (models := self._pole_zero(first_lag)):
            return None
        rivals = [*map(self._candidate, models[:-1]), self._refitted(models[-1], whiten=True)]
        learned = min(self.split, 2 * SHORT_STRETCH + max(rivals[-1].delays))
        span = slice(self.split - learned, self.split + 2 * SHORT_STRETCH)
        record = self.record[span]
        tested = len(record) - learned

        def losses(output: Array) -> Array:
            error = record.y - output[span]
            error -= error[:learned].mean()
            return block_losses(
                np.convolve(error, noise.whitener(error[:learned]), "valid")[-tested:]
            )

        choice = selection.choose(rivals, lambda rival: losses(rival.output))
        first = noise.first_lags(choice.winner.delays, first_lag, learned)
        flexible = block_losses(noise.long_predictor(record, first, learned)[1][-tested:])
        if selection.gain(flexible, choice.losses).at_least > 0.2:
            return None
        return choice.winner, choice.gain_over(losses(np.zeros_like(self.record.y)))

    def longer(self, output: Array) -> Array | None:
        """The output of a longer impulse response, if the caller or the record set the length."""
        x, window = self.record.x[: self.split], self.fir.lags
        most = (self.split - window.start) // (2 * x.shape[1] + 1)
        if not self.taps and 4 * len(window) < most:
            return None
        echo = lags.strongest_lag(x, (self.record.y - output)[: self.split]) or 0
        taps = min(max(2 * len(window), echo - window.start) + lags.EARLY_MARGIN, most)
        if taps <= len(window):
            return None
        fir = Fir(
            self.record, range(window.start, window.start + taps), self.rest, self.fir.held_out
        )
        return fir.output(fir.batch)

    def _pole_zero(self, first_lag: int) -> list[Rational]:
        channels = self.record.x.shape[1]
        if self.poles == 0 or self.split < search.rows_needed(1, channels):
            return []
        # Nothing larger is wanted than an impulse response that already explains 99%.
        size = self.batch.size if self.fir.batch.residual < 0.01 and not first_lag else math.inf
        limits = search.Limits(first_lag, size, self.poles)
        guess = max(self.peak or 0, self.fir.lags.start)
        return search.candidates(self.record[: self.split], guess, limits)

    def _refitted(self, model: Rational, whiten: bool) -> Candidate:
        return self._candidate(search.refit(model, self.record[: self.split], whiten), whiten)

    def _candidate(self, model: Rational, whitened: bool = True) -> Candidate:
        return Candidate(model, model.simulate(self.record, self.split)[0], whitened)

    def _recent(self) -> list[Candidate]:
        """Fits to the last third and twelfth of the samples, which win if the system drifts."""
        spans = [self.fir.rows // part for part in (3, 12) if self.fir.held_out]
        fits = [self.fir.fit(rows) for rows in spans if rows >= 4 * (self.batch.size + 4)]
        return [Candidate(fit, self.fir.output(fit), recent=True) for fit in fits]

    def _first_lag(self, candidate: Candidate) -> int:
        """1, unless the plant answers at once.

        A controller that does so shows as a weight at lag 0 too, but against the plant's sign.
        """
        if isinstance(candidate.model, Rational):
            response = candidate.model.impulse_response(min(len(self.record), SHORT_STRETCH))
        else:
            response = np.pad(candidate.model.weights, ((self.fir.lags.start, 0), (0, 0)))
        return int(np.vdot(response[0], response[1:].sum(axis=0)).real <= 0)

"""The structure of a pole-zero model, by a stepwise search on Schwarz's criterion.

A small model grows for as long as that pays, and the noise is whitened afresh after each step.
Then it loses the parameters that do not pay, and tries another way to share the poles among the
inputs, other delays, and other starts.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from adaptlab.checks import Array
from adaptlab.dsp.level import power
from adaptlab.jobs.identify.fitting import EXACT, Prefiltered, fit
from adaptlab.jobs.identify.rational import Form, Rational, Structure
from adaptlab.jobs.identify.record import SHORT_STRETCH, ScaledRecord, Start, whitener

MOST_POLES = 12
FEW_INPUTS = 3
"""So many begin with poles of their own. For more, that would take long."""
ROWS_PER_PARAMETER = 4


def rows_needed(order: int, channels: int) -> int:
    return ROWS_PER_PARAMETER * (order + (order + 1) * (channels + 1))


class Search:
    """Finds the `best` model, its simulation's `error` power, and the `view` that whitens that.

    `onsets` are likely delays, and none is shorter than `first_lag`. If the caller fixed the
    `order`, the inputs share the poles. Otherwise no model grows beyond the `largest` size.
    """

    def __init__(
        self,
        record: ScaledRecord,
        onsets: list[int],
        first_lag: int,
        order: int | None,
        largest: float,
    ) -> None:
        self.record, self.view = record, Prefiltered(record)
        self._first_lag, self._order, self._largest = first_lag, order, largest
        self._onsets = [self._allowed(onset) for onset in onsets]
        self._tried: dict[Structure, Rational] = {}

        is_own = 1 < len(onsets) <= FEW_INPUTS and not order
        # A few large steps can fake an onset, so each is also tried as no delay.
        guesses = [self._onsets]
        for k in np.flatnonzero(np.greater(self._onsets, first_lag + 2)):
            guesses.append([*self._onsets[:k], first_lag, *self._onsets[k + 1 :]])
        # A running start skips the first rows, and a poor model would choose its delay for that.
        start, form = Start.SETTLED if record.rest else Start.HELD, Form((), (), 1 + is_own, 2)
        shapes = [Structure(_grouped(form, delays, is_own), start) for delays in guesses]
        poles = [np.array([0.9, 0.5][: form.order])] * len(shapes[0].forms)
        model = self._least(self._fit(shape, poles) for shape in shapes)
        if not record.rest:  # A free state can take over a warm-up, and hide the slow poles in it.
            slow = [1 - np.array([6, 12][: form.order]) / len(record)] * len(poles)
            cold = fit(self.view, model.structure._replace(start=Start.COLD), slow)
            if cold.residual < 30 * model.residual:
                model = self._least([model, self._with_best_delays(cold)])
        model = self._pruned(self._grown(self._refined(model)))
        if len(onsets) > 1 and not order and self._beats(other := self._regrouped(model), model):
            model = self._pruned(self._grown(other))
        self.best = self._refined(model, may_rest=True)

    def disagreement(self, steps: Array) -> float:
        """The mean squared distance from these step responses to those of the models tried.

        Each counts by its posterior probability, so only those that fit about as well matter.
        """
        scores = np.array([self._criterion(model) for model in self._tried.values()])
        odds = np.exp((scores.min() - scores) / 2)
        return sum(
            share * power(model.impulse_response(len(steps)).cumsum(axis=0) - steps)
            for model, share in zip(self._tried.values(), odds / odds.sum(), strict=True)
            if share > 0.01
        )

    def _criterion(self, model: Rational) -> float:
        return len(self.record) * math.log(model.residual + EXACT) + self._penalty(model.structure)

    def _penalty(self, structure: Structure) -> float:
        """Each parameter has its price, and so has each row that a model is excused from."""
        parameters = structure.size + structure.start.has_state * structure.order
        return parameters * math.log(len(self.record)) + structure.unknown

    def _beats(self, rival: Rational, model: Rational) -> bool:
        return self._criterion(rival) < self._criterion(model) - 1e-3

    def _least(self, models: Iterable[Rational]) -> Rational:
        return min(models, key=self._criterion)

    def _allowed(self, delay: int) -> int:
        return min(max(delay, self._first_lag), len(self.record) // 3)

    def _fit(self, shape: Structure, poles: list[Array], near: Rational | None = None) -> Rational:
        """If the poles are `near` those of a model, the fit ends once it cannot beat that model."""
        if shape not in self._tried or (near and near.structure.size > shape.size):
            allowed = self._criterion(near) - self._penalty(shape) if near else math.inf
            self._tried[shape] = fit(self.view, shape, poles, math.exp(allowed / len(self.record)))
        return self._tried[shape]

    def _changed(self, model: Rational, index: int, poles: Array, form: Form) -> Rational:
        """The model with another form for one part."""
        forms, starts = list(model.structure.forms), model.poles
        near = model if form.order <= forms[index].order else None
        forms[index], starts[index] = form, poles
        return self._fit(Structure(tuple(forms), model.structure.start), starts, near)

    def _refined(
        self, model: Rational, part: int | None = None, may_rest: bool = False
    ) -> Rational:
        """With its best delays and start, and from then on in the view of its own noise."""
        model, starts = self._with_best_delays(model, part), self.record.starts
        shapes = (Structure(model.structure.forms, s) for s in starts if may_rest or s.has_state)
        model = self._least([model, *(self._fit(shape, model.poles, model) for shape in shapes)])
        error = (self.record.y - model.simulate(self.record)[0])[model.structure.unknown :]
        self.error, taps = power(error), whitener(error[: 2 * SHORT_STRETCH])
        if len(taps) == len(self.view.taps) == 1:
            return model
        self.view, self._tried = Prefiltered(self.record, taps), {}
        return self._tried.setdefault(model.structure, fit(self.view, model.structure, model.poles))

    def _grown(self, model: Rational) -> Rational:
        for index in range(len(model.parts)):
            while better := self._first(self._larger(model, index), None if self._order else model):
                model = self._refined(better, index)
        return model

    def _pruned(self, model: Rational) -> Rational:
        for index in range(len(model.parts)):
            while better := self._first(self._smaller(model, index), model):
                model = better
        return model

    def _first(self, rivals: Iterator[Rational], to_beat: Rational | None) -> Rational | None:
        return next((each for each in rivals if not to_beat or self._beats(each, to_beat)), None)

    def _larger(self, model: Rational, index: int) -> Iterator[Rational]:
        """With more poles and zeros in one part. One is no use where a resonance needs two."""
        if not self._order and (model.residual < EXACT or model.structure.size >= self._largest):
            return
        form, _, _, poles = model.parts[index]
        onsets = tuple(self._onsets[k] for k in form.inputs)
        for added in 1, 2:
            order = min(form.order + added, self._order or MOST_POLES)
            needed = rows_needed(model.structure.order + order - form.order, len(onsets))
            if order == form.order or needed > len(self.record):
                return
            forms = [form._replace(order=order, terms=order + 1)]
            # Too few poles can lead the delays astray, by a whole period of a resonance.
            if order <= 4 and abs(np.subtract(form.delays, onsets)).max() > 2:
                forms.append(forms[0]._replace(delays=onsets))
            more = np.append(poles, np.zeros(order - form.order))
            yield self._least(self._changed(model, index, more, each) for each in forms)

    def _smaller(self, model: Rational, index: int) -> Iterator[Rational]:
        """Without the slowest pole and a zero, with an integrator for it, or without a term."""
        form, _, _, poles = model.parts[index]
        poles, change = poles[np.argsort(abs(poles - 1))], partial(self._changed, model, index)
        if len(poles) and min(form.order, form.terms) > 1 and not self._order:
            yield change(poles[1:], form._replace(order=form.order - 1, terms=form.terms - 1))
        if len(poles) and abs(poles[0] - 1) < 4 / len(self.record):
            yield change(poles[1:], form._replace(integrators=form.integrators + 1))
        for shift in (1, 0) if form.terms > 1 else ():
            delays = tuple(delay + shift for delay in form.delays)
            yield change(poles, form._replace(terms=form.terms - 1, delays=delays))

    def _regrouped(self, model: Rational) -> Rational:
        """With shared poles made each input's own, or else with the largest part's shared."""
        forms, start = model.structure
        form, _, _, poles = max(model.parts, key=lambda part: part.form.order)
        form = form._replace(terms=max(each.terms for each in forms))
        forms = _grouped(form, [delay for each in forms for delay in each.delays], len(forms) == 1)
        return self._fit(Structure(forms, start), [poles] * len(forms))

    def _with_best_delays(self, model: Rational, only: int | None = None) -> Rational:
        """Move each delay in turn, by strides that double while that pays and then halve."""
        indices = range(len(model.parts)) if only is None else [only]
        places = [(index, k) for index in indices for k in range(len(model.parts[index].b))]
        for (index, k), direction in itertools.product(places, (-1, 1)):
            stride, is_growing = 1, True
            while stride:
                form, _, _, poles = model.parts[index]
                delays = list(form.delays)
                delays[k] = self._allowed(delays[k] + direction * stride)
                trial = self._changed(model, index, poles, form._replace(delays=tuple(delays)))
                model, is_growing = (
                    (trial, is_growing) if self._beats(trial, model) else (model, False)
                )
                stride = 2 * stride if is_growing else stride // 2
        return model


def _grouped(form: Form, delays: list[int], is_own: bool) -> tuple[Form, ...]:
    """Parts of this form: one for each input, or one for all."""
    if is_own:
        return tuple(form._replace(inputs=(k,), delays=(d,)) for k, d in enumerate(delays))
    return (form._replace(inputs=tuple(range(len(delays))), delays=tuple(delays)),)

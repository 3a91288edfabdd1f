"""A rule w ← (1 − step · leak) w + correction(x, e) · conj(x), read as a plain function.

Its `correction`, by default `gain` times `influence`, is called on single regressors and errors.
Nothing is carried from one call to the next, and whatever would need that is refused.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from adaptlab.checks import Array
from adaptlab.filters import LMS, Filter, SignData
from adaptlab.filters.shaped import typical_size
from adaptlab.theory.errors import NoTheory

_HUGE = 1e100  # Stands for a correction that overflows. Its square is still a float.
_PROBED_REGRESSORS = 8


def check_law(f: Filter, instead: str) -> None:
    """Refuse a rule that does more, or other, than its `correction` says."""
    if not isinstance(f, LMS):
        _refuse(
            f, "it is no subclass of LMS or NLMS, whose gain and influence can be read", instead
        )
    shared = ["update", "update_outputs", "expose_weights", "blind_target", "follow_level"]
    shared += ["descend"] * (not is_signed(f)) + ["retention"] * bool(f.leak)
    for name in shared:
        if getattr(type(f), name) is not getattr(LMS, name):
            _refuse(
                f, f"it has its own {name}, so gain and influence are not the whole rule", instead
            )


def is_signed(f: LMS) -> bool:
    """Whether it moves along the signs of the regressor."""
    return type(f).descend is SignData.descend


def _refuse(f: Filter, reason: str, instead: str = "adaptlab.learning_curve") -> NoReturn:
    raise NoTheory(f"there is no formula for {type(f).__name__}: {reason}", instead)


class _Memoryless:
    """Stands for a law's state. It holds only what does not change as the filter learns."""

    def __init__(self, law: "Law") -> None:
        vars(self).update(_law=law, reference_power=law.filter.signal.power)

    def __getattr__(self, name: str) -> NoReturn:
        self._law.refuse(f"its correction depends on state of its own ({name})")

    def __setattr__(self, name: str, value: Any) -> None:
        self._law.refuse(f"its correction changes state of its own ({name})")


class _WithSpread(_Memoryless):
    """The same with the running mean of |e| by which built-in laws set their widths."""

    spread: float

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "spread":
            super().__setattr__(name, value)
        vars(self)[name] = value


@dataclass(frozen=True, eq=False)
class Law:
    """A prepared filter, with the regressors and errors on which its form is found out."""

    filter: LMS
    regressors: Array  # In order of energy.
    errors: Array

    def refuse(self, reason: str) -> NoReturn:
        _refuse(self.filter, reason)

    def corrections(self, regressors: Array, errors: Array, spread: float = 1.0) -> Array:
        """With a row for each regressor and a column for each error."""
        state, values = (_WithSpread if self.follows_spread else _Memoryless)(self), []
        given = {"spread": spread} if self.follows_spread else {}
        with np.errstate(all="ignore"):
            for x in regressors:
                for error in errors:
                    vars(state).update(given)
                    values.append(self._correction(state, x, error))
            table = np.reshape(values, (len(regressors), len(errors)))
            if np.isnan(abs(table)).any():
                self.refuse("its correction is NaN for some errors")
            return np.where(abs(table) < _HUGE, table, _HUGE * errors / abs(errors))

    def _correction(self, state: _Memoryless, x: Array, error: complex) -> Any:
        try:
            return self.filter.correction(state, x, None, error)
        except OverflowError:
            return np.inf
        except NoTheory:
            raise
        except Exception as failure:  # The rule may be a user's, and is sound in its own use.
            self.refuse(f"its correction fails on a regressor and an error alone ({failure})")

    @cached_property
    def follows_spread(self) -> bool:
        """Whether it keeps `state.spread` as `typical_size` does."""
        if "spread" not in self.filter.start():
            return False
        theirs, ours = _WithSpread(self), _WithSpread(self)
        theirs.spread = ours.spread = 0.0
        with np.errstate(all="ignore"):
            for error in np.concatenate([self.errors, self.errors[::-1]]):
                self._correction(theirs, self.regressors[0], error)
                if theirs.spread != typical_size(ours, error):
                    return False
        return True

    @cached_property
    def _probed(self) -> Array:
        ranks = np.linspace(0, len(self.regressors) - 1, _PROBED_REGRESSORS).astype(int)
        return np.take(self.regressors, ranks, axis=0)

    @cached_property
    def probes(self) -> Array:
        """The corrections on a few regressors, from the quietest to the loudest."""
        probes = self.corrections(self._probed, self.errors)
        if not np.array_equal(probes, self.corrections(self._probed, self.errors)):
            self.refuse("its correction is random")
        if self.follows_spread:
            doubled = self.corrections(self._probed, 2 * self.errors, spread=2.0)
            if not _agree(doubled, 2 * probes):
                self.refuse("its correction mixes a width that follows the error with a fixed one")
        return probes

    @cached_property
    def pivot(self) -> tuple[Array, Array] | None:
        """If it is a gain of x times a function of e: one x and one e at which neither is zero."""
        probes, usable = self.probes, np.where(abs(self.probes) < _HUGE / 2, self.probes, 0)
        row, column = np.unravel_index(abs(usable / self.errors).argmax(), probes.shape)
        if not usable[row, column]:
            return None
        product = np.outer((probes[:, column] / probes[row, column]).real, probes[row])
        factors = _agree(*(each[:, usable[row] == probes[row]] for each in (probes, product)))
        return (self._probed[[row]], self.errors[[column]]) if factors else None

    @cached_property
    def is_linear(self) -> bool:
        """Whether it is a gain of x times e itself."""
        gains = (self.probes[:, 0] / self.errors[0]).real
        return _agree(self.probes, np.outer(gains, self.errors)) and bool(gains.any())

    @cached_property
    def is_proportional(self) -> bool:
        """Whether the step only multiplies it."""
        if not (step := self.filter.step):
            return False
        try:
            others = {factor: self.at(factor * step) for factor in (1e-4, 1e4)}
        except NoTheory:
            return False
        return all(
            _agree(other.corrections(self._probed, self.errors), factor * self.probes)
            for factor, other in others.items()
        )

    def at(self, step: float) -> Self:
        try:
            stepped = self.filter.replace(step=step).prepared(self.filter.signal)
        except ValueError as refusal:
            self.refuse(f"it does not take a step of {step:g} ({refusal})")
        return type(self)(stepped, self.regressors, self.errors)


def _agree(a: Array, b: Array) -> bool:
    """To rounding, wherever neither has overflowed or underflowed."""
    sizes = np.maximum(abs(a), abs(b))
    return bool(np.all((abs(a - b) <= 1e-7 * sizes) | (sizes > 1e-5 * _HUGE) | (sizes < 1 / _HUGE)))

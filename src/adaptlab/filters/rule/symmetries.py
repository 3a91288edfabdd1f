"""What can be done to a run, part way through, without changing its errors. Found by trying it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from adaptlab.compiled.diagnosis import RuleError
from adaptlab.compiled.records import LanesRecord, leaves
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.base import Filter
from adaptlab.filters.gradient import LMS
from adaptlab.filters.rule.description import Rule
from adaptlab.filters.rule.lanes import LanesRule

_DECLARED, _UNDECLARED = 32, 256  # Samples in each half of a trial.


@dataclass(frozen=True)
class Symmetries:
    scaled: tuple[str, ...] = ()  # Multiply these parts of the state as the desired signal.
    translation: bool = False  # Move the weights and the plant together.

    @property
    def scaling(self) -> bool:
        """Whether the filter is linear in its error."""
        return bool(self.scaled)


def find_symmetries(rule: Rule) -> Symmetries:
    """Refuse a false claim to be linear, and try a user's rule that makes none."""
    if (filter := rule.filter).linear:
        found = _tried(rule.gentle().filter, _DECLARED, ("weights", *filter.scaled_state))
        if not found.scaling:
            raise TypeError(
                f"{type(filter).__name__} declares linear = True, but its errors do not scale with "
                "the desired signal. Remove that line, or name in scaled_state all that scales"
            )
        return found
    # With this `correction`, a rank-one law sees the weights only through its error.
    shared = getattr(type(filter), "correction", None) is LMS.correction
    translation = shared and rule.is_rank_one and not filter.blind
    if rule.is_users:
        with suppress(RuleError):  # It need not work on such huge and tiny errors.
            # A rule may change its ways after the trial. Runs are rescaled only when they are
            # hundreds of decibels out, where that can't matter, but would be translated at once.
            return Symmetries(_tried(rule.gentle().filter, _UNDECLARED).scaled, translation)
    return Symmetries(translation=translation)


def _tried(filter: Filter, length: int, scaled: tuple[str, ...] = ()) -> Symmetries:
    """Lanes 1 and 2 are scaled half way, and lane 3 is translated."""
    rule, rng = LanesRule(filter), np.random.default_rng(0)
    taps, factors = filter.taps, np.ones((WIDTH, 1))
    factors[1:3, 0] = 2.0**100, 2.0**-100
    length += 2 * max(filter.parameters().get("block") or 0, taps * filter.needs_delay_line)
    x = rng.normal(0, filter.signal.power**0.5, (taps - 1 + 2 * length, filter.signal.channels))
    reference = np.tile(x, (WIDTH, 1, 1))
    desired = np.tile(rng.normal(0, filter.signal.power**0.5, 2 * length), (WIDTH, 1))
    desired[4] *= -2  # Whatever state then differs depends on the desired signal, and must scale.

    states = LanesRecord(rule.initial_state(), WIDTH)
    rule.replay(states, reference[:, :-length], desired[:, :length])
    paths = (path for path, _ in leaves(rule.initial_state()))
    scaled = scaled or tuple(p for p in paths if not np.array_equal(states[p][0], states[p][4]))
    with np.errstate(all="ignore"):
        for name in scaled:
            states[name] = (states[name].T * factors[:, 0]).T
        weights, shift = states["weights"], rng.normal(size=(taps, x.shape[1]))
        weights[3] += np.resize(shift, weights.shape[1])
        states["weights"] = weights
        for samples, response in zip(x[length:].T, shift.T, strict=True):
            desired[3, length:] += np.convolve(samples, response, "valid")
        errors = rule.replay(states, reference[:, length:], desired[:, length:] * factors) / factors
        same = abs(errors - errors[0]).max(axis=1) <= 1e-9 * abs(errors[0]).max()
    scales = same[1:3].all() and "weights" in scaled
    return Symmetries(scaled, bool(same[3])) if scales else Symmetries()

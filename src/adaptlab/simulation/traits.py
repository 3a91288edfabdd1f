"""What a rule's error is, found by trying the rule on a few samples."""

from dataclasses import dataclass

import numpy as np

from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters import Structure
from adaptlab.simulation.rule import LanesRule, Symmetries, find_symmetries

_SAMPLES = 24  # Enough for weights that start at zero, such as feedback weights, to have moved.


@dataclass(frozen=True)
class Traits:
    #: The error is the desired signal less an output that was made without it.
    a_priori: bool
    #: The output is a linear function of the delay line alone, so the Wiener filter is the best.
    transversal: bool
    symmetries: Symmetries

    @classmethod
    def of(cls, rule: LanesRule) -> "Traits":
        if (ideal := rule.filter.ideal) is not rule.filter:
            return cls(True, cls.of(LanesRule(ideal)).transversal, Symmetries())
        filter, symmetries = rule.filter, find_symmetries(rule.filter)
        initial = rule.initial_state()
        if isinstance(filter, Structure):
            return cls(not filter.blind, False, Symmetries(symmetries.scaling))
        if filter.blind or filter.derived_weights:
            return cls(not filter.blind, len(initial["weights"]) == filter.size, symmetries)
        if len(initial["weights"]) != filter.size:
            return cls(True, False, Symmetries(symmetries.scaling))

        rng, deviation = np.random.default_rng(0), filter.signal.power**0.5
        x = rng.normal(0, deviation, (filter.taps + _SAMPLES, filter.signal.channels))
        reference, states = np.tile(x, (WIDTH, 1, 1)), LanesRecord(initial, WIDTH)
        rule.replay(states, reference[:, :-1], np.tile(x[-_SAMPLES:, 0], (WIDTH, 1)))
        with np.errstate(all="ignore"):  # A rule that overflows here is given the usual traits.
            linear = states["weights"][0] @ x[: -filter.taps - 1 : -1].ravel()
            desired = rng.normal(0, deviation, (WIDTH, 1))
            outputs = desired - rule.replay(states, reference[:, -filter.taps :], desired)
            tolerance = 1e-9 * (deviation + abs(linear))
            a_priori = not abs(outputs - outputs[0]).max() > tolerance
            if a_priori and abs(outputs[0, 0] - linear) > tolerance:
                return cls(True, False, Symmetries(symmetries.scaling))
        return cls(a_priori, True, symmetries)

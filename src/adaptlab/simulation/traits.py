"""What a rule's error is, found by trying the rule on a few samples."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters import DivergenceError, Filter, Structure
from adaptlab.filters.lanes import LanesRule
from adaptlab.filters.probing import has_own_update, is_transversal
from adaptlab.filters.structures.outputs import Parallel
from adaptlab.simulation.speed import gentle
from adaptlab.simulation.symmetries import Symmetries, find_symmetries

_SAMPLES = 24  # Enough for weights that start at zero, such as feedback weights, to have moved.


@dataclass(frozen=True)
class Traits:
    #: The error is the desired signal less an output that was made without it.
    a_priori: bool
    #: The output is a linear function of the delay line alone, so the Wiener filter is the best.
    transversal: bool
    symmetries: Symmetries
    #: It holds all the weights of one output, then those of the next, rather than tap by tap.
    by_output: bool = False

    @classmethod
    def on_given_signals(cls, filter: Filter) -> "Traits":
        """For a generated scenario, where runs are neither rescaled nor translated."""
        law, a_priori = filter.law if isinstance(filter, Parallel) else filter, not filter.blind
        if law.output_count == 1 or not has_own_update(law):
            return cls(a_priori, is_transversal(law), Symmetries())
        rng, outputs = np.random.default_rng(0), law.output_count
        x = rng.normal(0, law.signal.power**0.5, (law.taps + _SAMPLES, law.signal.channels))
        desired = rng.normal(0, law.signal.power**0.5, (len(x), outputs))
        with suppress(DivergenceError):
            stream = gentle(law).stream()
            weights = stream.process(x[:-1] + law.zeros(), desired[:-1]).weights.ravel()
            output = stream.process(x[-1:] + law.zeros(), desired[-1:]).output[0]
            if len(weights) == law.size * outputs:
                layouts = weights.reshape(-1, outputs), weights.reshape(outputs, -1).T
                for by_output, matrix in enumerate(layouts):
                    linear = x[: -law.taps - 1 : -1].ravel() @ matrix
                    if np.allclose(linear, output, rtol=1e-6, atol=0):
                        return cls(a_priori, True, Symmetries(), bool(by_output))
        return cls(a_priori, False, Symmetries())

    @classmethod
    def of(cls, rule: LanesRule) -> "Traits":
        if (ideal := rule.filter.ideal) is not rule.filter:
            return cls(True, cls.of(LanesRule(ideal)).transversal, Symmetries())
        filter, symmetries = rule.filter, find_symmetries(rule.filter)
        initial = rule.initial_state()
        if isinstance(filter, Structure):
            return cls(not filter.blind, False, Symmetries(symmetries.scaled))
        if filter.blind or filter.derived_weights:
            return cls(not filter.blind, len(initial["weights"]) == filter.size, symmetries)
        if len(initial["weights"]) != filter.size:
            return cls(True, False, Symmetries(symmetries.scaled))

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
                return cls(True, False, Symmetries(symmetries.scaled))
        return cls(a_priori, True, symmetries)

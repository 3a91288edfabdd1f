"""What a study may assume of a rule's error."""

from dataclasses import dataclass
from typing import Self

from adaptlab.filters import Filter, Structure
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.symmetries import Symmetries


@dataclass(frozen=True)
class Traits:
    #: The error is the desired signal less an output that was made without it.
    a_priori: bool
    #: It learns the weights of a transversal filter, so the Wiener filter's are the best.
    transversal: bool
    symmetries: Symmetries
    by_output: bool  # As in `Findings`.

    @classmethod
    def of(cls, filter: Filter, given_signals: bool = False) -> Self:
        """On given signals, runs are neither rescaled nor translated."""
        rule = describe(filter)
        found, symmetries = rule.findings, Symmetries() if given_signals else rule.symmetries
        # An a posteriori error hides the output, and then the layout of the weights must do.
        hidden = not (found.a_priori or given_signals) and rule.transversal
        transversal = found.transversal or (
            hidden and len(rule.initial_state()["weights"]) == filter.size
        )
        transversal &= not any(isinstance(layer, Structure) for layer in rule.layers)
        symmetries = symmetries if transversal else Symmetries(symmetries.scaled)
        return cls(found.a_priori and not filter.blind, transversal, symmetries, found.by_output)

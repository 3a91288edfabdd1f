"""Structures: each makes a regressor in its own way, for any transversal filter to adapt on."""

from adaptlab.filters.structures.base import Structure
from adaptlab.filters.structures.combination import Combination
from adaptlab.filters.structures.constrained import Constrained
from adaptlab.filters.structures.decision_feedback import DecisionFeedback
from adaptlab.filters.structures.expansions import (
    MemoryPolynomial,
    RandomFeatures,
    Volterra,
    WidelyLinear,
)
from adaptlab.filters.structures.outputs import Butterfly
from adaptlab.filters.structures.pole_zero import PoleZero
from adaptlab.filters.structures.subband import Subband

__all__ = [
    "Butterfly",
    "Combination",
    "Constrained",
    "DecisionFeedback",
    "MemoryPolynomial",
    "PoleZero",
    "RandomFeatures",
    "Structure",
    "Subband",
    "Volterra",
    "WidelyLinear",
]

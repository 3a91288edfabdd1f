"""Update rules by family, and the stream that runs them."""

from adaptlab.filters.bank import Bank, BankStream
from adaptlab.filters.base import FILTERS, Filter
from adaptlab.filters.blind import CMA, DecisionDirected, MultiModulus
from adaptlab.filters.block import BlockFrequency, BlockLMS, FrequencyKalman
from adaptlab.filters.constellations import constellation
from adaptlab.filters.dct import DCTLMS
from adaptlab.filters.fast_transversal import FastRLS
from adaptlab.filters.filtered_x import FilteredX, FilteredXNLMS
from adaptlab.filters.fixed import FixedPoint
from adaptlab.filters.gradient import LMS, NLMS
from adaptlab.filters.kalman import Kalman
from adaptlab.filters.lattice import GradientLattice, LatticeRLS
from adaptlab.filters.least_squares import RLS
from adaptlab.filters.newton import LMSNewton
from adaptlab.filters.projection import AffineProjection
from adaptlab.filters.proportionate import IPNLMS
from adaptlab.filters.qr import QRRLS
from adaptlab.filters.result import DivergenceError, FilterResult
from adaptlab.filters.self_tuning import GNGD, SetMembership, VariableStep
from adaptlab.filters.shaped import LMF, NLMF, Correntropy, LogCosh, SignData, SignError, SignSign
from adaptlab.filters.stream import Stream
from adaptlab.filters.structures import (
    Butterfly,
    Combination,
    Constrained,
    DecisionFeedback,
    MemoryPolynomial,
    PoleZero,
    RandomFeatures,
    Structure,
    Subband,
    Volterra,
    WidelyLinear,
)

__all__ = [
    "CMA",
    "DCTLMS",
    "FILTERS",
    "GNGD",
    "IPNLMS",
    "LMF",
    "LMS",
    "NLMF",
    "NLMS",
    "QRRLS",
    "RLS",
    "AffineProjection",
    "Bank",
    "BankStream",
    "BlockFrequency",
    "BlockLMS",
    "Butterfly",
    "Combination",
    "Constrained",
    "Correntropy",
    "DecisionDirected",
    "DecisionFeedback",
    "DivergenceError",
    "FastRLS",
    "Filter",
    "FilterResult",
    "FilteredX",
    "FilteredXNLMS",
    "FixedPoint",
    "FrequencyKalman",
    "GradientLattice",
    "Kalman",
    "LMSNewton",
    "LatticeRLS",
    "LogCosh",
    "MemoryPolynomial",
    "MultiModulus",
    "PoleZero",
    "RandomFeatures",
    "SetMembership",
    "SignData",
    "SignError",
    "SignSign",
    "Stream",
    "Structure",
    "Subband",
    "VariableStep",
    "Volterra",
    "WidelyLinear",
    "constellation",
]

"""Inputs, plants and noise: descriptions only, which both theory and simulation read."""

from adaptlab.scenarios.distributions import Distribution, distribution
from adaptlab.scenarios.fitted import Fitted
from adaptlab.scenarios.generated import Generated
from adaptlab.scenarios.process import Process
from adaptlab.scenarios.scenario import Jump, Scenario
from adaptlab.scenarios.signals import (
    AR,
    ARMA,
    Impulsive,
    Independent,
    Recorded,
    Stable,
    Tones,
    White,
)

__all__ = [
    "AR",
    "ARMA",
    "Distribution",
    "Fitted",
    "Generated",
    "Impulsive",
    "Independent",
    "Jump",
    "Process",
    "Recorded",
    "Scenario",
    "Stable",
    "Tones",
    "White",
    "distribution",
]

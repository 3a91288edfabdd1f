"""Result types that theory and simulation share."""

from adaptlab.results.curve import LearningCurve, LearningCurves
from adaptlab.results.display import Summary
from adaptlab.results.estimate import Estimate

__all__ = ["Estimate", "LearningCurve", "LearningCurves", "Summary"]

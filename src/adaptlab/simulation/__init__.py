"""Many runs of a filter in a scenario: curves, growth rates and risks."""

from adaptlab.simulation.curve import learning_curve, learning_curves
from adaptlab.simulation.risk import burst_risk
from adaptlab.simulation.stability import Growth, growth

__all__ = ["Growth", "burst_risk", "growth", "learning_curve", "learning_curves"]

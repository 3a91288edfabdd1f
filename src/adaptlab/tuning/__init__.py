"""Choosing steps: their limits, a safe design, a sweep and a fair comparison."""

from adaptlab.tuning.comparison import Comparison, Contender, compare
from adaptlab.tuning.limits import StepLimits, step_limits
from adaptlab.tuning.safe_step import Design, design
from adaptlab.tuning.sweeping import Sweep, sweep
from adaptlab.tuning.word_lengths import WordLength, word_length

__all__ = [
    "Comparison",
    "Contender",
    "Design",
    "StepLimits",
    "Sweep",
    "WordLength",
    "compare",
    "design",
    "step_limits",
    "sweep",
    "word_length",
]

"""Closed forms and exact recursions. Nothing here runs a filter, so agreement is evidence."""

from adaptlab.theory.averaging import FourthMoments, fourth_moments, runs_needed
from adaptlab.theory.curves import exact_curve, learning_curve
from adaptlab.theory.delay_line import delay_line_equations
from adaptlab.theory.errors import NoTheory
from adaptlab.theory.log_moments import Multiplier, scalar_multiplier
from adaptlab.theory.speed import (
    LearningTime,
    Modes,
    Wiener,
    fastest_step,
    learning_time,
    modes,
    wiener,
)
from adaptlab.theory.stability import (
    TextbookBounds,
    known_growth,
    known_limits,
    mean_square_limit,
    multiplier,
    textbook_bounds,
)
from adaptlab.theory.steady_state import (
    Tracking,
    least_squares_misadjustment,
    misadjustment,
    tracking,
)
from adaptlab.theory.steps import best_tracking, step_for_misadjustment

__all__ = [
    "FourthMoments",
    "LearningTime",
    "Modes",
    "Multiplier",
    "NoTheory",
    "TextbookBounds",
    "Tracking",
    "Wiener",
    "best_tracking",
    "delay_line_equations",
    "exact_curve",
    "fastest_step",
    "fourth_moments",
    "known_growth",
    "known_limits",
    "learning_curve",
    "learning_time",
    "least_squares_misadjustment",
    "mean_square_limit",
    "misadjustment",
    "modes",
    "multiplier",
    "runs_needed",
    "scalar_multiplier",
    "step_for_misadjustment",
    "textbook_bounds",
    "tracking",
    "wiener",
]

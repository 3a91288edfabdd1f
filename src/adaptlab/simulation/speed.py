"""A filter's *speed*: its step, or one minus its forgetting factor. More is quicker and noisier."""

from adaptlab.filters import Filter
from adaptlab.filters.rule import describe


def at_speed(filter: Filter, speed: float) -> Filter:
    name = str(filter.speed_parameter)
    return filter.replace(**{name: 1 - speed if name == "forgetting" else speed})


def with_some_speed(filter: Filter) -> Filter:
    """For callers that will choose the speed, so that it may be missing."""
    name = filter.speed_parameter
    return at_speed(filter, 1e-3) if name and filter.parameters()[name] is None else filter


def greatest_speed(filter: Filter) -> float:
    """A forgetting factor stops at one half, which is a memory of two samples."""
    return 0.5 if filter.speed_parameter == "forgetting" else describe(filter).greatest_step


def safe_step(filter: Filter) -> float:
    """That of a prepared filter, on its own input."""
    return filter.safe_step(filter.size * filter.signal.power)


def rounded(speed: float) -> float:
    """To four digits, which is finer than any speed is tuned, and short enough to copy."""
    return float(f"{speed:.4g}")


def speed_for(filter: Filter, misadjustment: float) -> float:
    """A first guess at the speed that gives a prepared filter this misadjustment."""
    name = str(filter.speed_parameter)
    if name == "forgetting":
        return min(2 * misadjustment / describe(filter).weight_count, 0.5)
    if name == "step":
        return safe_step(filter) * misadjustment / (0.5 + misadjustment)
    return float(filter.parameters()[name] or misadjustment / describe(filter).weight_count)

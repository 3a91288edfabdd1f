"""A filter's *speed*: its step, or one minus its forgetting factor. More is quicker and noisier."""

from adaptlab.filters import Filter
from adaptlab.filters.rule import describe


def at_speed(filter: Filter, speed: float) -> Filter:
    name = str(filter.speed_parameter)
    return filter.replace(**{name: 1 - speed if name == "forgetting" else speed})


def rounded(speed: float) -> float:
    """To four digits, which is finer than any speed is tuned, and short enough to copy."""
    return float(f"{speed:.4g}")


def speed_for(filter: Filter, misadjustment: float) -> float:
    """A first guess at the speed that gives a prepared filter this misadjustment."""
    name = str(filter.speed_parameter)
    if name == "forgetting":
        return min(2 * misadjustment / describe(filter).weight_count, 0.5)
    if name == "step":
        safe = filter.safe_step(filter.size * filter.signal.power)
        return safe * misadjustment / (0.5 + misadjustment)
    return float(filter.parameters()[name] or misadjustment / describe(filter).weight_count)

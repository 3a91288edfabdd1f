"""A filter's *speed*: its step, or one minus its forgetting factor. More is quicker and noisier."""

from adaptlab.filters import Filter


def at_speed(filter: Filter, speed: float) -> Filter:
    name = str(filter.speed_parameter)
    return filter.replace(**{name: 1 - speed if name == "forgetting" else speed})


def rounded(speed: float) -> float:
    """To four digits, which is finer than any speed is tuned, and short enough to copy."""
    return float(f"{speed:.4g}")


def gentle(filter: Filter) -> Filter:
    """A prepared filter, at a step that will not diverge in a trial on white noise."""
    if filter.speed_parameter != "step":
        return filter
    step = 0.1 * filter.safe_step(filter.size * filter.signal.power)
    return filter.replace(step=step).prepared(filter.signal)


def speed_for(filter: Filter, misadjustment: float) -> float:
    """A first guess at the speed that gives a prepared filter this misadjustment."""
    name = str(filter.speed_parameter)
    if name == "forgetting":
        return min(2 * misadjustment / filter.weight_count, 0.5)
    if name == "step":
        safe = filter.safe_step(filter.size * filter.signal.power)
        return safe * misadjustment / (0.5 + misadjustment)
    return float(filter.parameters()[name] or misadjustment / filter.weight_count)

"""What `adaptlab export` chooses before it writes: the step, the words and the first weights."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.cli.study_options import InputOptions
from adaptlab.cli.study_setup import MODELS, Setup, read_response
from adaptlab.dsp.level import decibels, power
from adaptlab.filters import DivergenceError, Filter, FixedPoint
from adaptlab.filters.fixed.stream import FixedResult
from adaptlab.scenarios import Fitted
from adaptlab.tuning import design, word_length
from adaptlab.tuning.word_lengths import recorded_full_scale

MODEL_POWER = 2.0**-6  # 18 dB below full scale, where Gaussian peaks do not clip.


def within_full_scale(source: InputOptions) -> InputOptions:
    is_model = source.input.partition(":")[0].lower() in MODELS
    return replace(source, power=MODEL_POWER) if is_model and source.power is None else source


def with_step(setup: Setup, filter: Filter, misadjustment: float, seed: int) -> Filter:
    found = design(filter, setup.scenario, misadjustment, rng=seed)
    chosen = f"{found.filter.parameters()[found.parameter]:.6g}"
    if found.misadjustment.value > 0:  # Otherwise the verdict says that it beats any fixed filter.
        chosen += f", with a misadjustment of {found.misadjustment.value:.2g}"
    setup.choices[found.parameter] = f"{chosen}. {found.verdict}"
    return found.filter


def with_word_length(
    setup: Setup, filter: Filter, bits: int | None, loss_db: float, seed: int
) -> FixedPoint:
    found = word_length(filter, setup.scenario, loss_db, bits=bits, rng=seed)
    rows = found.rows()
    setup.choices |= {
        "signal words": rows["signals"],
        "weight words": rows["weights"],
        "loss": rows["loss"],
    }
    return found.filter


def with_spare_bits(setup: Setup, fixed: FixedPoint) -> FixedPoint:
    """The signals were made up, so it is no saving to leave a part of an int16_t unused."""
    if fixed.weight_bits >= 16:
        return fixed
    setup.choices["weight words"] += ". It takes 16, since your signals may need more"
    return fixed.replace(weight_bits=16)


def in_given_words(
    setup: Setup, filter: Filter, bits: int, weight_bits: Any, cmsis: bool
) -> FixedPoint:
    """With the full scale that any recordings need, and headroom for their weights."""
    scenario = setup.scenario
    full_scale = recorded_full_scale(scenario, bits) if isinstance(scenario, Fitted) else 1.0
    arithmetic: Any = "cmsis" if cmsis else "saturating"
    fixed = FixedPoint(filter, bits, weight_bits, arithmetic=arithmetic, full_scale=full_scale)
    reach = filter.parameters()["step"] * full_scale**2 if cmsis else 0.0  # Its mu must fit too.
    if isinstance(scenario, Fitted):
        reach = max(reach, abs(filter.run(*scenario.pair).weights).max())
    headroom = math.frexp(reach)[1]
    is_short = headroom > fixed.weight_bits - 1 - fixed.fraction
    return fixed.replace(headroom=headroom) if is_short else fixed


def first_weights(setup: Setup, filter: Filter, given: str | None) -> Array | None:
    if given != "learned":
        return None if given is None else read_response(setup, "first weights", given)
    if not isinstance(setup.scenario, Fitted):
        raise ValueError("--weights learned needs a recorded pair: give --input and --desired")
    setup.choices["first weights"] = "those that it learns from the recordings"
    return filter.run(*setup.scenario.pair).weights


def try_on_recordings(
    setup: Setup, filter: Filter, floating: Filter, weights: Array | None, x: Array, d: Array
) -> None:
    """Run the very filter that is exported, so that one that diverges is never written."""
    result, half = filter.run(x, d, weights=weights), len(d) // 2

    def effect(error: Array) -> str:
        left = decibels(power(error[half:]) / (power(d[half:]) or math.nan))
        return f"removes {-left:z.1f} dB" if left <= 0 else f"ADDS {left:.1f} dB"

    outcome = f"{effect(result.error)} in the second half of the recordings"
    if isinstance(result, FixedResult):
        outcome += f", and saturates at {result.saturated:,} samples" * bool(result.saturated)
        with suppress(DivergenceError):
            error = floating.run(x, d, weights=weights).error
            outcome += f". Floating point {effect(error)}"
    setup.choices["result"] = outcome


def usual_type(setup: Setup, filter: Filter) -> type | None:
    """None leaves it to `export`, which can't know that the signals are complex."""
    if not setup.scenario.is_complex:
        return None
    return np.complex64 if filter.single_precision else np.complex128

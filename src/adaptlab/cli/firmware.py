"""What `adaptlab export` chooses before it writes: the step, the words and the first weights."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.cli.study_options import InputOptions
from adaptlab.cli.study_setup import MODELS, Setup, read_response
from adaptlab.dsp.level import decibels, power
from adaptlab.filters import Filter, FixedPoint
from adaptlab.scenarios import Fitted
from adaptlab.scenarios.fitted import aligned
from adaptlab.tuning import design, word_length

Pair = tuple[Array, Array]

RISK, HORIZON = 1e-3, 10_000
MODEL_POWER = 2.0**-6  # 18 dB below full scale, where Gaussian peaks do not clip.


def within_full_scale(source: InputOptions) -> InputOptions:
    is_model = source.input.partition(":")[0].lower() in MODELS
    return replace(source, power=MODEL_POWER) if is_model and source.power is None else source


def recorded_pair(setup: Setup) -> Pair | None:
    """The reference and the desired signal, with the delay between them taken out."""
    if not isinstance(setup.scenario, Fitted):
        return None
    x, d = (signal.samples for signal in setup.signals[:2])
    length = min(len(x), len(d))
    return aligned(x[:length], d[:length], setup.scenario.delay)


def with_step(setup: Setup, filter: Filter, misadjustment: float, seed: int) -> Filter:
    found = design(filter, setup.scenario, misadjustment, RISK, HORIZON, rng=seed)
    setup.choices[found.parameter] = (
        f"{found.filter.parameters()[found.parameter]:.6g}, for a misadjustment of "
        f"{found.misadjustment}. {found.verdict}"
    )
    return found.filter


def with_word_length(
    setup: Setup, filter: Filter, bits: int | None, loss_db: float, seed: int
) -> FixedPoint:
    found = word_length(filter, setup.scenario, loss_db, bits=bits, rng=seed)
    rows = found.rows()
    setup.choices |= {"signal words": rows["signals"], "weight words": rows["weights"]}
    setup.choices |= {label: rows[label] for label in ("loss", "regularization") if label in rows}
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
    """The full scale is 1, or for recordings that pass that, the next power of two."""
    peak = max((abs(each).max() for each in recorded_pair(setup) or ()), default=1.0)
    full_scale = 2.0 ** max(math.ceil(math.log2(peak)), 0)
    arithmetic: Any = "cmsis" if cmsis else "saturating"
    return FixedPoint(filter, bits, weight_bits, arithmetic=arithmetic, full_scale=full_scale)


def first_weights(setup: Setup, filter: Filter, given: str | None) -> Array | None:
    if given != "learned":
        return None if given is None else read_response(setup, "first weights", given)
    if not (pair := recorded_pair(setup)):
        raise ValueError("--weights learned needs a recorded pair: give --input and --desired")
    setup.choices["first weights"] = "those that it learns from the recordings"
    return filter.run(*pair).weights


def try_on_recordings(setup: Setup, filter: Filter, weights: Array | None) -> None:
    """Run the very filter that is exported, so that one that diverges is never written."""
    if pair := recorded_pair(setup):
        result, half = filter.run(*pair, weights=weights), len(pair[1]) // 2
        left = power(result.error[half:]) / (power(pair[1][half:]) or math.nan)
        outcome = f"removes {-decibels(left):.1f} dB in the second half of the recordings"
        if saturated := getattr(result, "saturated", 0):
            outcome += f", and saturates at {saturated:,} samples"
        setup.choices["result"] = outcome


def usual_type(setup: Setup, filter: Filter) -> type | None:
    """None leaves it to `export`, which can't know that the signals are complex."""
    if not setup.scenario.is_complex:
        return None
    return np.complex64 if filter.single_precision else np.complex128

"""The laws of `FixedPoint`, in which every value is a whole number that fits in 64 bits.

A signal's word stands for a fraction of full scale, and a weight's has `fraction` bits after the
point. A step is a *mantissa* of 15 bits with a shift, so that a small one loses no precision.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.freezing import Freezable
from adaptlab.compiled.lanes import Value
from adaptlab.compiled.primitives import delay, dot, energy, push, sign
from adaptlab.compiled.views import window
from adaptlab.compiled.words import bit_length, saturate, wrap, wrapping_dot
from adaptlab.filters.base import State
from adaptlab.filters.gradient import LMS, NLMS, RELATIVE_REGULARIZATION
from adaptlab.filters.rule import describe
from adaptlab.filters.shaped import SignData, SignError

if TYPE_CHECKING:
    from adaptlab.filters.fixed.filter import FixedPoint

MANTISSA = 15
WIDEST = 62  # Bits of a product or a sum, which leaves room to round it.


def mantissa(value: float) -> tuple[int, int]:
    """A word above 2¹⁴ and up to 2¹⁵, and the shift that makes the value of it."""
    shift = MANTISSA - math.ceil(math.log2(value))
    word = round(math.ldexp(value, shift))
    return (word, shift) if word > 2**14 else (2 * word, shift + 1)


def _excess_bits(product_bits: int, terms: int) -> int:
    """How many low bits each product must lose, for no sum of them to overflow."""
    return max(product_bits + (terms - 1).bit_length() - WIDEST, 0)


class WordLaw(Freezable):
    """`emit`, `measure` and `learn`, in that order, take a filter through one sample."""

    microphones = loudspeakers = 1

    def __init__(self, fixed: "FixedPoint") -> None:
        self.bits, self.weight_bits, self.fraction = fixed.bits, fixed.weight_bits, fixed.fraction
        self.size = describe(fixed).weight_count

    def start(self) -> dict[str, Any]:
        return {"words": np.zeros(self.size, int), "outputs": np.zeros(1, int)}

    @property
    def word_bits(self) -> dict[str, int]:
        return dict.fromkeys(self.start(), self.bits) | {"words": self.weight_bits}

    def emit(self, state: State, x: Array) -> None:
        """Put the filter's output at the front of `state.outputs`."""
        raise NotImplementedError

    def measure(self, state: State, desired: Array, error: Array) -> None:
        error[0] = saturate(desired[0] - state.outputs[0], self.bits)

    def learn(self, state: State, x: Array, error: Array) -> None:
        raise NotImplementedError

    def explain(self) -> str:
        """Its step, its rounding and its overflow, in a few sentences."""
        raise NotImplementedError


class CmsisLMS(WordLaw):
    """CMSIS-DSP's `arm_lms_q15` and `arm_lms_q31`, whose `postShift` is the headroom."""

    def __init__(self, fixed: "FixedPoint", law: LMS) -> None:
        super().__init__(fixed)
        self.mu = round(math.ldexp((law.step or 0.0) * fixed.full_scale**2, self.fraction))
        if self.mu >= 2 ** (self.bits - 1):
            raise ValueError(
                f"CMSIS-DSP's step can be at most {describe(fixed).greatest_step:.5g}, "
                f"not {law.step:g}. "
                "Each bit of headroom doubles that limit"
            )

    def emit(self, state: State, x: Array) -> None:
        output = wrap(wrapping_dot(state.words, x) >> self.fraction, 32)
        state.outputs[0] = saturate(output, self.bits)

    def measure(self, state: State, desired: Array, error: Array) -> None:
        error[0] = wrap(desired[0] - state.outputs[0], self.bits)

    def learn(self, state: State, x: Array, error: Array) -> None:
        words, gain = state.words, (error[0] * self.mu) >> (self.bits - 1)
        if self.bits == 16:
            for k in range(len(words)):
                words[k] = saturate(words[k] + ((gain * x[k]) >> 15), 16)
        else:
            for k in range(len(words)):
                words[k] = saturate(words[k] + 2 * ((gain * x[k]) >> 32), 32)

    def explain(self) -> str:
        name, shift = f"arm_lms_q{self.bits - 1}", self.bits - 1 - self.fraction
        wrapping = "error wraps" if self.bits == 16 else "sum of products, output and error wrap"
        return (
            f"The arithmetic is that of {name}, with mu = {self.mu} and postShift = {shift}. "
            f"Every shift rounds down. The weights saturate, and the {wrapping} around."
        )


class WordLMS(WordLaw):
    """LMS, NLMS and the sign forms, with or without a leak.

    `boost` is the log to base 2 of how much larger the true regressor is than its words say, and
    `power_gain` is its power over the reference's.
    """

    def __init__(
        self, fixed: "FixedPoint", law: LMS, boost: int = 0, power_gain: float = 1.0
    ) -> None:
        super().__init__(fixed)
        self.nearest = int(fixed.rounding != "floor")
        self.normalized = isinstance(law, NLMS)
        self.sign_error, self.sign_data = isinstance(law, SignError), isinstance(law, SignData)
        point = self.bits - 1
        self.dropped = _excess_bits(point + self.weight_bits - 1, self.size)
        self.output_shift = self.fraction - self.dropped
        if self.output_shift < 0:
            raise ValueError(f"with {self.size} weights, the headroom leaves too few bits")

        # The step that takes the words of the error and the regressor to those of the weights.
        error_unit = math.ldexp(fixed.full_scale, -point)
        data_unit = math.ldexp(error_unit, boost)
        step = math.ldexp(law.step or 0.0, self.fraction)
        step *= 2.0 ** (1 - point) if self.sign_error else error_unit
        step *= 1.0 if self.sign_data else data_unit

        terms = self.size * self.microphones
        self.energy_dropped, self.regularization = _excess_bits(2 * point + 1, terms), 1
        if isinstance(law, NLMS):
            energy_unit = math.ldexp(data_unit**2, self.energy_dropped)
            usual = RELATIVE_REGULARIZATION * fixed.size * power_gain
            given = usual * fixed.signal.power if law.automatic else law.given_regularization
            self.regularization = min(max(round(given / energy_unit), 1), 2 ** (WIDEST - 1))
            self.regularization_per_power = usual / energy_unit
            step /= energy_unit

        # A leak of under half a unit would be rounded away, so it joins the update at finer scale.
        self.leak, self.leak_shift, self.finer = 0, 0, 0
        if share := (law.step or 0.0) * law.leak:
            if share > 1:
                raise ValueError(f"in fixed point, step × leak must be at most 1, not {share:g}")
            self.finer = min(32 - self.weight_bits, MANTISSA)
            self.leak, shift = mantissa(share)
            self.leak_shift = min(shift - self.finer, WIDEST)
        self.step, self.step_shift = mantissa(math.ldexp(step, self.finer))
        self.gain_shift = MANTISSA - max(16 - self.bits, 0)  # Leaves a gain of 16 bits, at least.

    def rounded(self, value: Value, places: Value) -> Value:
        """value / 2^places"""
        return (value + ((self.nearest << places) >> 1)) >> places

    def total(self, words: Array, x: Array) -> Value:
        """Σ words · x / 2^dropped"""
        if self.dropped == 0:
            return dot(words, x)
        total = 0
        for k in range(len(x)):
            total += (words[k] * x[k]) >> self.dropped
        return total

    def energy(self, x: Array) -> Value:
        """‖x‖² / 2^energy_dropped"""
        if self.energy_dropped == 0:
            return energy(x)
        total = 0
        for k in range(len(x)):
            total += (x[k] * x[k]) >> self.energy_dropped
        return total

    def emit(self, state: State, x: Array) -> None:
        state.outputs[0] = saturate(self.unsaturated(state, x, 0), self.bits)

    def unsaturated(self, state: State, x: Array, microphone: int) -> Value:
        """`heard`, as far as it can be known beyond full scale."""
        return self.rounded(self.total(state.words, x), self.output_shift)

    def heard(self, state: State, microphone: int) -> Value:
        """What the output takes from the desired signal."""
        return state.outputs[0]

    def learn(self, state: State, x: Array, error: Array) -> None:
        self.adapt(state, x, error, self.regularization)

    def adapt(self, state: State, x: Array, error: Array, regularization: Value) -> None:
        power = regularization + self.energy(x) if self.normalized else regularization
        self.descend(state.words, error[0], x, power)

    def repeat(self, state: State, x: Array, error: Array, regularization: Value) -> None:
        """Take the sample just measured again, with weights that have been replaced since."""
        desired = error[0] + state.outputs[0]
        self.emit(state, x)
        error[0] = saturate(desired - state.outputs[0], self.bits)
        self.adapt(state, x, error, regularization)

    def descend(self, words: Array, error: Value, x: Array, power: Value) -> None:
        """words += step · error · x, over `power` if the law is normalised."""
        step, shift = self.step, self.step_shift
        if self.normalized:
            size = bit_length(power)
            leading = (power << max(16 - size, 0)) >> max(size - 16, 0)
            step, shift = (self.step << MANTISSA) // leading, self.step_shift + size - 1
        if self.sign_error:
            error = sign(error) << (self.bits - 2)

        # The gain keeps as many bits as the error has, or more if the weights have room for them.
        first = max(min(shift, self.gain_shift), self.bits - 48)
        gain = saturate(self.rounded((error * step) << max(-first, 0), max(first, 0)), 32)
        self.move(words, gain, x, min(max(shift - first, 0), WIDEST))

    def move(self, words: Array, gain: Value, x: Array, shift: Value) -> None:
        half, bits = (self.nearest << shift) >> 1, self.weight_bits
        if not (self.sign_data or self.leak):  # Apart, so that the loop becomes vector code.
            for k in range(len(words)):
                words[k] = saturate(words[k] + ((gain * x[k] + half) >> shift), bits)
            return
        for k in range(len(words)):
            change = (gain * (sign(x[k]) if self.sign_data else x[k]) + half) >> shift
            if self.leak:
                change -= self.rounded(words[k] * self.leak, self.leak_shift)
                change = self.rounded(change, self.finer)
            words[k] = saturate(words[k] + change, self.weight_bits)

    def explain(self) -> str:
        return (
            f"The step is held as a mantissa of {MANTISSA} bits and a shift. "
            f"Every shift rounds {'to the nearest word' if self.nearest else 'down'}. "
            "The output, the error and the weights saturate. No sum or product can overflow."
        )


class WordFilteredX(WordLMS):
    """Filtered-x. The filtered reference is scaled so that no tone within full scale can clip."""

    def __init__(self, fixed: "FixedPoint", control: Any) -> None:
        self.microphones, self.loudspeakers = control.output_count, control.loudspeakers
        self.channels, self.compensated = fixed.signal.channels, control.compensated
        self.path, self.path_shift = _table(control.path)
        self.model_path, self.model_shift = _table(control.model_path)
        self.model = _table(control.model)[0]
        response = np.fft.rfft(self.model, 8 * self.model.shape[2])
        self.filtered_shift = math.ceil(math.log2(abs(response).max()) - 1e-9)
        boost = self.filtered_shift - self.model_shift
        super().__init__(fixed, control.law, boost, control.power_gain)
        self.ideal_shift = self.output_shift - boost
        shifts = self.path_shift, self.model_shift, self.ideal_shift if self.compensated else 0
        if not all(0 <= shift <= WIDEST for shift in shifts):
            raise ValueError("the secondary path's gain is too far from 1 for these word lengths")

    def start(self) -> dict[str, Any]:
        length = self.model.shape[2]
        return super().start() | {
            "outputs": np.zeros(length * self.loudspeakers, int),
            "inputs": np.zeros((self.channels, length), int),
            "filtered": np.zeros((self.microphones, self.size), int),
        }

    def emit(self, state: State, x: Array) -> None:
        channels, speakers = self.channels, self.loudspeakers
        for c in range(channels):
            push(state.inputs[c], x[c])
        for m in range(self.microphones):
            delay(state.filtered[m], channels * speakers)
            for c in range(channels):
                for s in range(speakers):
                    total = dot(self.model[m, s], state.inputs[c])
                    filtered = saturate(self.rounded(total, self.filtered_shift), self.bits)
                    state.filtered[m, c * speakers + s] = filtered
        delay(state.outputs, speakers)
        for s in range(speakers):
            output = self.rounded(self.total(state.words[s::speakers], x), self.output_shift)
            state.outputs[s] = saturate(output, self.bits)

    def heard(self, state: State, microphone: int) -> Value:
        return self.rounded(dot(self.path[microphone], state.outputs), self.path_shift)

    def unsaturated(self, state: State, x: Array, microphone: int) -> Value:
        return self.heard(state, microphone)

    def measure(self, state: State, desired: Array, error: Array) -> None:
        for m in range(self.microphones):
            error[m] = saturate(desired[m] - self.heard(state, m), self.bits)

    def adapt(self, state: State, x: Array, error: Array, regularization: Value) -> None:
        together = window(state.filtered[0], 0, state.filtered.size)
        power = regularization + self.energy(together) if self.normalized else regularization
        for m in range(self.microphones):
            missed, filtered = error[m], state.filtered[m]
            if self.compensated:
                heard = self.rounded(dot(self.model_path[m], state.outputs), self.model_shift)
                ideal = self.rounded(self.total(state.words, filtered), self.ideal_shift)
                missed = saturate(error[m] + heard - ideal, self.bits)
            self.descend(state.words, missed, filtered, power)

    def repeat(self, state: State, x: Array, error: Array, regularization: Value) -> None:
        """The error came from earlier outputs too, so it says nothing of the new weights."""

    def explain(self) -> str:
        return (
            f"{super().explain()} The path and its model are 16-bit words, and the filtered "
            f"reference is scaled by 2^{self.model_shift - self.filtered_shift}."
        )


def _table(response: Array) -> tuple[Array, int]:
    """16-bit words, and the shift that makes the response of them."""
    shift = math.floor(math.log2((2**15 - 1) / abs(response).max()))
    return np.rint(np.ldexp(response, shift)).astype(int), shift

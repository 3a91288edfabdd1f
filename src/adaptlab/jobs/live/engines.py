"""Running a path's filters by the prediction-error method.

The estimate comes from the signals as they are. The filters learn from them as a whitener leaves
them, which is fitted to the error. What is loud at the microphone and is no echo then counts for
little, and paths are scored in the same view.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.freezing import freeze
from adaptlab.compiled.kernels import Kernel
from adaptlab.compiled.primitives import abs2, add_scaled, copy, dot, energy, fill, scale
from adaptlab.compiled.records import Record
from adaptlab.compiled.views import window
from adaptlab.dsp.adaptive_whitening import fit, whiten
from adaptlab.dsp.spectra import single
from adaptlab.filters import Filter, FrequencyKalman
from adaptlab.filters.base import Signal
from adaptlab.filters.block.live import LiveKalman, follow_recent
from adaptlab.filters.rule import describe
from adaptlab.filters.streaming.level import new_level
from adaptlab.jobs.live.drift import follow_clock
from adaptlab.jobs.live.history import TINY, part
from adaptlab.jobs.live.reading import delayed, prepare

ORDER = 16  # Of the whitener: enough for an offset, a rumble and several tones, or for a vowel.
# What is kept from tick to tick: by the whitener, the echo's power and the error's offset.
WHITENER_MEMORY, ECHO_MEMORY, OFFSET_MEMORY = 0.85, 0.95, 0.85
OFFSET_LEAK = 0.1  # Per tick, the most of the offset that is given back to the filter.
OUTLIER = 5.0  # A whitened error of more mean sizes than this counts as though it had that many.
RUNAWAY = 1e9  # An output of this many units is divergence.


class Engine:
    """A filter, compiled for a canceller. It has no state, and is shared by all of the paths."""

    def __init__(
        self, filter: Filter, channels: int, microphones: int, dtype: np.dtype[Any], tick: int
    ) -> None:
        self._arguments = filter, channels, microphones, dtype, tick
        self.channels, self.microphones, self.dtype = channels, microphones, dtype
        if by_blocks := type(filter) is FrequencyKalman and filter.block in (None, tick):
            filter = LiveKalman(**filter.parameters() | {"block": tick})
        kind = single(np.zeros(0, dtype)).dtype if by_blocks else dtype
        self.filter = filter = filter.prepared(Signal(channels=channels, dtype=kind.type))
        state = describe(filter).initial_state()
        if len(state["weights"]) != filter.size or filter.output_count != 1:
            raise ValueError(f"a canceller needs one weight for each tap, and {filter} has others")
        self.span = tick * (2 - -filter.taps // tick)  # The past inputs that a filter needs.
        fields: dict[str, Any] = {"states": [state] * microphones}
        if by_blocks:
            self._kernel = _by_blocks
            self._rule = freeze(filter, "take_in", "estimate", "close_block", "learn")
        else:
            self._kernel, self._rule = _by_samples, describe(filter).compiled("respond", "update")
            fields |= {
                "lines": np.zeros((2, (self.span + tick) * channels), dtype),  # Plain, whitened.
                "row": np.zeros(filter.size, dtype),
                # The whitener changes the input's power, and its past. Some filters mind that.
                "whitens": filter.normalized and not filter.needs_delay_line,
                "recent": new_level(1.0, np.dtype(float)) | {"total": 1e4, "count": 1e4},
            }
        self.blank = Record(fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, self._arguments

    def link(self, path: Record, history: Record) -> None:
        """Find `address`, once: Ctrl-C inside LLVM would leave its lock held."""
        kinds = map(numba.typeof, (self._rule, self.blank, path, history, 0))
        # For `call_through`, with the handle of a path's filters after it.
        self.address = self._kernel.address(*kinds), self._rule.handle


def _running(filter: Callable[..., None], learn: Callable[..., None]) -> Kernel:
    """Make a kernel that runs a path up to a sample, from the two steps in which filters differ."""

    def run(rule: Any, filters: Any, path: Any, history: Any, stop: int) -> None:
        tick = path.whitened.shape[1]
        while path.now < stop:
            first = path.now % tick
            count = min(stop - path.now, tick - first)
            for m in range(0 if first else len(path.errors)):
                copy(path.estimates[m, :ORDER], path.estimates[m, tick:])
                copy(path.errors[m, :ORDER], path.errors[m, tick:])
            filter(rule, filters, path, history, first, count)
            path.now += count
            if path.now % tick or path.now <= path.start:
                continue
            path.heard, path.left = path.memory * path.heard + TINY, path.memory * path.left + TINY
            for m in range(len(path.errors)):
                known = part(history.known[m], path.now - tick, tick)
                _score(path, known, m)
                if m == path.microphone:
                    follow_clock(path, filters.states[m].weights)
                learn(rule, filters, path, known, m)
                # What is weaker than the echo is left alone, or hiss would count as much as speech.
                fit(path.whiteners[m], path.errors[m], WHITENER_MEMORY, path.echo_powers[m])

    return Kernel(run)


def _score(path: Any, known: Array, m: int) -> None:
    """Whiten the last tick of a microphone, and add up its energies."""
    estimates, errors, heard = path.whitened[0], path.whitened[1], 0.0
    whiten(path.whiteners[m].coefficients, path.estimates[m], estimates)
    whiten(path.whiteners[m].coefficients, path.errors[m], errors)
    for n in range(len(known)):
        estimates[n], errors[n] = known[n] * estimates[n], known[n] * errors[n]
        heard += abs2(estimates[n] + errors[n])
    energies, power = path.energies[m], energy(path.estimates[m]) / len(known)
    energies[0], energies[1], energies[2] = heard, energy(estimates), energy(errors)
    path.heard, path.left = path.heard + heard, path.left + energies[2]
    path.echo_powers[m] += (1 - ECHO_MEMORY) * (power - path.echo_powers[m]) + TINY


def _keep(path: Any, m: int, n: int, output: Any, desired: Any, known: float) -> None:
    """Note sample `n` of the tick. In a gap the last error is held, so that there is no step."""
    if not abs2(output) < RUNAWAY**2:
        output, path.diverged = 0.0, True
    path.estimates[m, ORDER + n] = estimate = path.desired_units[m] * output
    errors, offset = path.errors[m], path.offsets[m, 0] + n * path.offsets[m, 1]
    errors[ORDER + n] = desired - estimate - offset if known else errors[ORDER + n - 1]


def _filter_block(rule: Any, filters: Any, path: Any, history: Any, first: int, count: int) -> None:
    inputs, shared = path.inputs[:count], filters.states[0]
    delayed(path, history, path.now, 0, inputs)
    prepare(path, inputs)
    rule.take_in(shared, inputs)
    tick = path.whitened.shape[1]  # One is run before the start, for the pre-emphasis to settle.
    for m in range(len(path.errors) if path.now + tick >= path.start else 0):
        outputs = window(path.estimates[m], ORDER + first, count)
        rule.estimate(filters.states[m], shared, outputs)
        desired = part(history.desired[m], path.now, count)
        known = part(history.known[m], path.now, count)
        for n in range(count):
            _keep(path, m, first + n, outputs[n], desired[n], known[n])
    if first + count == tick:
        rule.close_block(shared)


def _learn_block(rule: Any, filters: Any, path: Any, known: Array, m: int) -> None:
    # The whitener's notch is wide enough to hide low notes, so the offset has a narrow one.
    offset, whitened = path.offsets[m], path.whitened
    offset[0] += len(known) * offset[1]
    offset[1] = (1 - OFFSET_MEMORY) * dot(known, path.errors[m, ORDER:]) / len(known) ** 2
    # In a loop, an offset can be its own echo, and would go round for ever unless the filter saw
    # it. So it leaks, but by no more than the reference's mean could cause: a step stays hidden.
    echoed = path.echo_powers[m] * filters.states[0].mean_share
    leaked = offset[0] * min(echoed / (abs2(offset[0]) + TINY), 1.0) ** 0.5
    offset[1] -= OFFSET_LEAK * leaked / len(known)
    scale(whitened.reshape(-1), 1 / path.desired_units[m])
    whitener = path.whiteners[m].coefficients
    rule.learn(filters.states[m], filters.states[0], whitener, whitened[0], whitened[1])


def _filter_samples(
    rule: Any, filters: Any, path: Any, history: Any, first: int, count: int
) -> None:
    """Any other filter learns sample by sample, from a delay line that is whitened afresh."""
    if path.now < path.start:
        return
    channels, size, row = len(path.lags), len(filters.row), filters.row
    inputs = path.inputs[: count + size // channels + ORDER]
    delayed(path, history, path.now + count - len(inputs), 0, inputs)
    prepare(path, inputs)
    for n in range(len(inputs) - count, len(inputs)):
        follow_recent(filters.recent, inputs[n], channels)
    line, white = filters.lines[0], filters.lines[1, : size + count * channels]
    for n in range(len(inputs)):  # Newest first, so that each regressor is a slice.
        copy(window(line, n * channels, channels), inputs[len(inputs) - 1 - n])
    for m in range(len(path.errors)):
        state, estimates, errors = filters.states[m], path.estimates[m], path.errors[m]
        desired = part(history.desired[m], path.now, count)
        known = part(history.known[m], path.now, count)
        whitener = window(path.whiteners[m].coefficients, 0, ORDER + 1 if filters.whitens else 1)
        fill(white, 0.0)
        for k in range(len(whitener)):
            add_scaled(white, whitener[k], line[k * channels :])
        for n in range(count):
            at, place = ORDER + first + n, (count - 1 - n) * channels
            output = rule.respond(state, window(line, place, size))
            _keep(path, m, first + n, output, desired[n], known[n])
            target = 0 * errors[at]
            for k in range(len(whitener)):
                target += whitener[k] * (estimates[at - k] + errors[at - k])
            copy(row, window(white, place, size))
            output = rule.respond(state, row)
            error = target / path.desired_units[m] - output
            weight = _huber(path.deviations, m, abs(error)) if known[n] else 0.0
            if filters.whitens and weight < 1:  # The whole row, which may hold a glitch.
                scale(row, weight)
                output *= weight
            rule.update(state, row, output + weight * error)


def _huber(deviations: Array, m: int, size: float) -> float:
    """The weight of an error of this size. The usual size grows by 3% a sample at most."""
    limit = OUTLIER * deviations[m] if deviations[m] > 1e-12 else size
    deviations[m] += (min(size, limit) - deviations[m]) / 128
    return limit / size if size > limit else 1.0


def _end_tick(rule: Any, filters: Any, path: Any, known: Array, m: int) -> None:
    rule.follow_level(filters.states[m], filters.recent.power)
    rule.expose_weights(filters.states[m])


_by_blocks = _running(_filter_block, _learn_block)
_by_samples = _running(_filter_samples, _end_tick)

"""The chosen model in the forms that an engineer reads, whichever kind it is."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.dsp.convolution import fir_output
from adaptlab.dsp.level import power
from adaptlab.dsp.spectra import transforms
from adaptlab.jobs.identify.fir import Fir
from adaptlab.jobs.identify.fitting import Prefiltered, step_errors
from adaptlab.jobs.identify.rational import Rational, in_lags
from adaptlab.jobs.identify.record import ScaledRecord, excited_part
from adaptlab.jobs.identify.result import InputPath

DIED_OUT = 1e-5
"""The share of an impulse response that may be cut off."""
LONGEST_RESPONSE = 1 << 20
"""Unless the record is longer still."""


class Model(NamedTuple):
    """y ≈ Σ path(x − balance) + offset, in the record's scaled units."""

    weights: Array
    strength: Array
    """The size of each weight where it clears the noise."""
    paths: list[InputPath]
    gain: Array
    """For an integrator, the rate at which the output grows."""
    offset: complex
    balance: Array
    residual: float
    step_errors: Array | None = None

    @property
    def integrates(self) -> Array:
        return np.array([(path.poles == 1).any() for path in self.paths])

    def polynomials(self) -> tuple[Array, Array, Array]:
        """The numerators, one a column, over one denominator, and its roots."""
        parts = {id(path.poles): path for path in self.paths}.values()
        poles = _slowest_first(np.concatenate([part.poles for part in parts]))
        if len(parts) > 1 and abs(np.prod(1 - poles[poles != 1])) < 1e-11:
            return self.weights, np.ones(1), poles  # Rounding would take the product's gain.
        columns = [
            reduce(
                np.convolve,
                (p.denominator for p in parts if p.poles is not own.poles),
                own.numerator,
            )
            for own in self.paths
        ]
        columns = [np.pad(b, (0, max(map(len, columns)) - len(b))) for b in columns]
        return np.transpose(columns), reduce(np.convolve, (p.denominator for p in parts)), poles

    def frequency_response(self) -> tuple[Array, Array]:
        """In cycles a sample. An integrator's leaves out 0, where it is infinite."""
        points = max(1024, 2 ** math.ceil(math.log2(len(self.weights))))
        cycles = np.sort(transforms(self.weights).frequencies(points))
        cycles = cycles[cycles != 0] if self.integrates.any() else cycles
        lag, bins = np.exp(-2j * np.pi * cycles), (cycles * points).astype(int)
        responses = [
            scipy.fft.fft(path.numerator, points)[bins] / math.prod(1 - p * lag for p in path.poles)
            for path in self.paths
        ]
        return cycles, np.transpose(responses)


def from_weights(weights: Array, fir: Fir, record: ScaledRecord) -> Model:
    """`weights` are those of `fir.lags`."""
    error = (fir.y - fir_output(weights, fir.x))[len(weights) - 1 :]
    before, noise = ((fir.lags.start, 0), (0, 0)), 4 * math.sqrt(fir.batch.residual / fir.rows)
    size, weights = abs(np.pad(excited_part(weights, record.x), before)), np.pad(weights, before)
    size[size < np.minimum(noise, size.max(axis=0))] = 0
    none, gain = np.zeros(0), weights.sum(axis=0)
    paths = [
        InputPath(weights[:, k], np.ones(1), none, onset(size[:, k])) for k in range(len(gain))
    ]
    return Model(weights, size, paths, gain, error.mean(), 0 * gain, float(error.var()))


def from_rational(model: Rational, view: Prefiltered, record: ScaledRecord) -> Model:
    """In the `view`, the noise is white."""
    output, (offset, *drives) = model.simulate(record)
    paths, gains, balance = [], [], record.starts[model.structure.start].copy()
    for (form, a, b, poles), drive in zip(
        model.parts, drives or [0] * len(model.parts), strict=True
    ):
        poles = _slowest_first(np.append(np.ones(form.integrators), poles))
        denominator = in_lags(np.eye(len(a) + 1)[-1]) + np.append(0, in_lags(a))
        for own, delay in zip(b, form.delays, strict=True):
            paths.append(InputPath(np.pad(in_lags(own), (delay, 0)), denominator, poles, delay))
        gains.extend(b[:, 0] / np.append(a, 1)[form.integrators])
        if form.integrators:
            balance[list(form.inputs)] -= drive * np.linalg.pinv(b[:, :1])[0]
        else:
            offset += drive / a[0]
    # No pole counts as slower than the record is long, since none such can be trusted.
    decay = max(-math.log(abs(np.concatenate(model.poles)).max(initial=0.5)), 1 / len(record))
    length = min(math.ceil(-math.log(DIED_OUT) / decay), max(len(record), LONGEST_RESPONSE))
    length += max(len(path.numerator) + len(path.denominator) for path in paths)
    if any(part.form.integrators for part in model.parts):
        weights = model.impulse_response(max(length, len(record)))
        offset = output[-1] - model.respond(record.x - balance)[-1].sum()
    else:
        weights = model.impulse_response(length)
        tails = abs(weights[::-1]).cumsum(axis=0)
        weights = weights[: np.count_nonzero((tails >= DIED_OUT * tails[-1]).any(axis=1))]
    residual = power((record.y - output)[model.structure.unknown :])
    errors = step_errors(model, view, len(weights))
    return Model(weights, abs(weights), paths, np.array(gains), offset, balance, residual, errors)


def onset(strength: Array) -> int:
    """The first lag that reaches a tenth of the peak."""
    return int(np.argmax(strength >= strength.max() / 10))


def _slowest_first(poles: Array) -> Array:
    return np.asarray(poles[np.argsort(-abs(poles), kind="stable")])

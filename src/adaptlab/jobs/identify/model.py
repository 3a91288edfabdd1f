"""The chosen model in the forms that an engineer reads, whichever kind it is."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from adaptlab.checks import Array
from adaptlab.dsp import least_squares
from adaptlab.dsp.level import power
from adaptlab.jobs.identify import search
from adaptlab.jobs.identify.fir import Fir
from adaptlab.jobs.identify.fitting import step_errors
from adaptlab.jobs.identify.rational import Rational
from adaptlab.jobs.identify.record import Record, excited_part

DIED_OUT = 1e-5
"""The share of an impulse response that may be cut off."""
LONGEST_RESPONSE = 1 << 20
"""Unless the record is longer still."""
ONSET_SHARE = 0.1


@dataclass(frozen=True)
class Model:
    """y ≈ Σ lfilter(numerator, denominator, x − balance) + offset, in the record's scaled units."""

    weights: Array
    numerator: Array
    denominator: Array
    poles: Array
    gain: Array
    """For an integrator, the rate at which the output grows."""
    step_errors: Array | None
    """The standard error of the step response at each lag, for a model with poles."""
    offset: complex
    balance: Array
    delay: int
    peak: int
    residual: float

    @property
    def integrates(self) -> bool:
        return bool((self.poles == 1).any())

    def time_constants(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(1 / np.maximum(np.log(1 / abs(self.poles)), 0))

    def frequency_response(self) -> tuple[Array, Array]:
        """In cycles a sample. An integrator's leaves out 0, where it is infinite."""
        points = max(1024, 2 ** math.ceil(math.log2(len(self.weights))))
        if np.iscomplexobj(self.weights):
            cycles = scipy.fft.fftshift(scipy.fft.fftfreq(points))
        else:
            cycles = scipy.fft.rfftfreq(points)
        cycles = cycles[cycles != 0] if self.integrates else cycles
        numerator = scipy.fft.fft(self.numerator, points, axis=0)[(cycles * points).astype(int)]
        factors = (1 - pole * np.exp(-2j * np.pi * cycles[:, None]) for pole in self.poles)
        return cycles, numerator / math.prod(factors)


def from_weights(weights: Array, fir: Fir, record: Record) -> Model:
    """`weights` are those of `fir.lags`."""
    error = (fir.y - least_squares.convolve(weights, fir.x))[len(weights) - 1 :]
    before = ((fir.lags.start, 0), (0, 0))
    strength = np.pad(excited_part(weights, record.x), before)
    delay, peak = _onset(strength, math.sqrt(fir.batch.residual / fir.rows))
    weights, gain = np.pad(weights, before), weights.sum(axis=0)
    return Model(
        weights=weights,
        numerator=weights,
        denominator=np.ones(1),
        poles=np.zeros(0),
        gain=gain,
        step_errors=None,
        offset=error.mean(),
        balance=0 * gain,
        delay=delay,
        peak=peak,
        residual=float(error.var()),
    )


def from_rational(model: Rational, record: Record) -> Model:
    integrators = model.structure.integrators
    poles = np.concatenate([np.ones(integrators), model.free_poles])
    numerator, denominator = model.polynomials()
    weights = _impulse_response(model, len(record))
    output, constant = model.simulate(record, len(record))
    balance = np.zeros_like(model.b[:, 0])
    if record.at_rest:
        offset = constant
    elif integrators:
        balance = -constant * np.linalg.pinv(model.b[:, :1])[0]
        offset = output[-1] - model.respond(record.x - balance)[-1].sum()
    else:
        offset = constant / model.a[0]
    delay, peak = _onset(weights, 0.0)
    stretch = record.liveliest(search.LONG_STRETCH)
    return Model(
        weights=weights,
        numerator=numerator,
        denominator=denominator,
        poles=poles[np.argsort(-abs(poles), kind="stable")],
        gain=model.gain,
        step_errors=step_errors(model, search.weighted(model, stretch), len(weights)),
        offset=offset,
        balance=balance,
        delay=delay,
        peak=peak,
        residual=power((record.y - output)[max(model.structure.delays) :]),
    )


def _impulse_response(model: Rational, samples: int) -> Array:
    """Until it has died out. An integrator's never does, and is as long as the record or more."""
    # No pole counts as slower than the record is long, since none such can be trusted.
    decay = max(-math.log(abs(model.free_poles).max(initial=0.5)), 1 / samples)
    length = min(math.ceil(-math.log(DIED_OUT) / decay), max(samples, LONGEST_RESPONSE))
    length += max(model.structure.delays) + 2 * model.structure.order + 1
    if model.structure.integrators:
        return model.impulse_response(max(length, samples))
    weights = model.impulse_response(length)
    tails = abs(weights[::-1]).cumsum(axis=0)
    return weights[: np.count_nonzero((tails >= DIED_OUT * tails[-1]).any(axis=1))]


def _onset(weights: Array, uncertainty: float) -> tuple[int, int]:
    """The first lag that reaches a tenth of the peak and clears the noise, and the peak's."""
    strength = abs(weights).max(axis=1)
    threshold = np.clip(4 * uncertainty, ONSET_SHARE * strength.max(), strength.max())
    return int(np.argmax(strength >= threshold)), int(strength.argmax())

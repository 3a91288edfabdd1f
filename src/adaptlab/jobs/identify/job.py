"""The steps of `identify`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.jobs.common import checked_signal
from adaptlab.jobs.identify.feedback import find_loop
from adaptlab.jobs.identify.model import from_rational, from_weights, onset
from adaptlab.jobs.identify.result import Identification, time_constants
from adaptlab.jobs.identify.search import MOST_POLES
from adaptlab.jobs.identify.spikes import without_spikes
from adaptlab.jobs.identify.verdict import faults
from adaptlab.jobs.request import Request

MOST_INPUTS = 8
"""Of a model with poles: a few inputs to one plant, and not an array of sensors."""


def identify(
    input: ArrayLike,
    output: ArrayLike,
    *,
    rate: float | None = None,
    poles: int | None = None,
    feedback: bool | None = None,
    filter: Filter | str | None = None,
    taps: int | None = None,
    step: float | None = None,
    forgetting: float | None = None,
) -> Identification:
    """Find the linear system that turns `input` into `output`.

    An impulse response and a pole-zero model each learn from three quarters of the record. The
    simpler is kept if it does as well on the rest, and then learns from the whole record.

    Parameters
    ----------
    input : array of shape (n,) or (n, channels)
    output : array of shape (n,)
    rate : float, optional
        Samples a second. It puts frequencies in hertz and time constants in seconds.
    poles : int, optional
        The number of poles, up to 12. With 0 the model is an impulse response.
    feedback : bool, optional
        Whether a controller set the input from the output. Left out, the data are tested for it.
    filter, taps, step, forgetting : optional
        Any of these makes the model an impulse response, learned by that adaptive filter. `taps`
        covers the lags from 0. `step` applies to signals scaled to unit variance.

    Returns
    -------
    Identification
        The model, its fit, and whether it `holds`.

    Examples
    --------
    >>> from scipy.signal import lfilter
    >>> rng = np.random.default_rng(0)
    >>> power = np.repeat(rng.uniform(0, 100, 30), 20)
    >>> temperature = 21 + lfilter([0, 0.012], [1, -0.98], power) + rng.normal(0, 0.05, 600)
    >>> model = al.identify(power, temperature)
    >>> model.holds, round(model.gain, 2), model.poles.round(3)
    (True, 0.6, array([0.98]))

    References
    ----------
    L. Ljung, System Identification: Theory for the User, 2nd edition, Prentice Hall, 1999.

    K. Steiglitz and L. E. McBride, "A technique for the identification of linear systems",
    IEEE Transactions on Automatic Control 10, 1965.
    """
    request = Request(filter, taps, step, forgetting)
    rate = None if rate is None else checks.number("rate", rate, above=0)
    given = checked_signal("input", input, (1, 2), least=2)
    measured = checked_signal("output", output, (1,), least=2)
    if len(given) != len(measured):
        raise ValueError(f"input has {len(given)} samples but output has {len(measured)}")
    dtype = np.result_type(given, measured)
    inputs = given.reshape(len(given), -1).astype(dtype, copy=False)
    samples, channels = inputs.shape
    checks.count("channels", channels, most=checks.MAX_CHANNELS)
    poles = _checked_poles(poles, request, channels)

    candidates, spikes = without_spikes(inputs, measured, request.taps, poles)
    data, may_loop = candidates.record, feedback is None or feedback
    loop = find_loop(data, candidates.residual, bool(feedback)) if may_loop else None
    if loop and loop.is_excited and candidates.poles != 0:
        winner = candidates.closed_loop(loop.first_lag)
    else:
        winner = candidates.open_loop()
    if winner.kind == "poles":
        plan, fitted = None, winner.output
        error = (measured - data.mean) / data.scale - fitted
        model = from_rational(*candidates.refit(samples), data)
    else:
        plan = candidates.fir.plan(request, may_drift=winner.kind == "recent")
        weights, fitted, error = candidates.fir.learn(plan)
        model = from_weights(weights, candidates.fir, data)
    fault = next(faults(candidates, model, fitted, loop), None)
    approval = "The model holds on samples that it did not learn from."
    approval += " It allows for the feedback in the data." * bool(loop)
    approval += " The plant integrates, so its response never dies out." * any(model.integrates)

    def for_each_input(values: Array) -> Any:
        shaped = values if given.ndim == 2 else values[..., 0]
        return shaped if shaped.ndim else shaped.item()

    ratio, balance = data.scale / data.units, data.level + data.units * model.balance
    gain, integrates, strength = ratio * model.gain, model.integrates, model.strength.max(axis=1)
    offset = data.mean + data.scale * model.offset - gain[~integrates] @ balance[~integrates]
    errors = None if any(integrates) else model.step_errors
    numerator, denominator, roots = model.polynomials()
    cycles, response = model.frequency_response()
    paths = zip(ratio, model.paths, strict=True)
    return Identification(
        holds=not fault,
        verdict=fault or approval,
        weights=for_each_input(ratio * model.weights),
        numerator=for_each_input(ratio * numerator),
        denominator=denominator,
        poles=roots,
        time_constants=time_constants(roots, rate),
        gain=for_each_input(np.where(integrates, np.copysign(np.inf, gain.real), gain)),
        gain_error=None if errors is None else for_each_input(ratio * errors[-1]),
        offset=offset.item(),
        balance=for_each_input(np.where(integrates, balance, 0)),
        frequencies=cycles * (rate or 1),
        response=for_each_input(ratio * response),
        delay=onset(strength),
        peak=int(strength.argmax()),
        first_lag=candidates.fir.lags.start if plan else min(p.dead_time for p in model.paths),
        misfit=candidates.misfit(fitted),
        batch_misfit=candidates.misfit(candidates.batch.output),
        residual=model.residual,
        samples=samples,
        held_out=candidates.fir.held_out,
        feedback=bool(loop),
        filter=plan.filter if plan else None,
        passes=plan.passes if plan else 0,
        started_from_batch=plan is not None and plan.start is not None,
        rate=rate,
        fitted=data.mean + data.scale * fitted,
        error=data.scale * error,
        paths=tuple(replace(path, numerator=k * path.numerator) for k, path in paths),
        spikes=tuple(np.flatnonzero(spikes).tolist()),
    )


def _checked_poles(poles: int | None, request: Request, channels: int) -> int | None:
    if poles is not None:
        poles = checks.count("poles", poles, 0, MOST_POLES)
    if poles and not request.is_free:
        raise ValueError("a model with poles has no filter, taps, step or forgetting to set")
    if poles and channels > MOST_INPUTS:
        raise ValueError(f"a model with poles is limited to {MOST_INPUTS} inputs")
    return poles if request.is_free and channels <= MOST_INPUTS else 0

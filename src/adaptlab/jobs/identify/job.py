"""The steps of `identify`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaptlab import checks
from adaptlab.checks import Array
from adaptlab.dsp.level import spread
from adaptlab.filters import Filter
from adaptlab.jobs import choosing
from adaptlab.jobs.choosing import Request
from adaptlab.jobs.identify import record, search, verdict
from adaptlab.jobs.identify.contest import Contest
from adaptlab.jobs.identify.model import from_rational, from_weights
from adaptlab.jobs.identify.rational import Rational
from adaptlab.jobs.identify.record import Record
from adaptlab.jobs.identify.result import Identification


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

    It tries an impulse response and pole-zero models on the first three quarters of the record,
    and keeps the simplest that does as well as any on the last quarter. That one then learns from
    the whole record.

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
    given = choosing.signal("input", input, (1, 2), least=2)
    measured = choosing.signal("output", output, (1,), least=2)
    if len(given) != len(measured):
        raise ValueError(f"input has {len(given)} samples but output has {len(measured)}")
    dtype = np.result_type(given, measured)
    inputs = given.reshape(len(given), -1).astype(dtype, copy=False)
    samples, channels = inputs.shape
    checks.count("channels", channels, most=checks.MAX_CHANNELS)
    poles = _checked_poles(poles, request, channels)

    rest = record.samples_at_rest(inputs, request.taps)
    level, units = rest[0] if len(rest) else inputs.mean(axis=0), spread(inputs)
    mean, scale = measured.mean(), float(spread(measured))
    y = ((measured - mean) / scale).astype(dtype, copy=False)
    data = Record((inputs - level) / units, y, at_rest=len(rest) > 0)

    contest = Contest(data, np.zeros_like(rest), request.taps, poles)
    winner, loop = contest.open_loop(), None
    feedback = contest.shows_feedback(winner) if feedback is None else bool(feedback)
    if feedback and (closed := contest.closed_loop(winner)):
        winner, loop = closed
    if isinstance(winner.model, Rational):
        learned, fitted = None, winner.output
        model = from_rational(search.refit(winner.model, data, winner.whitened), data)
    else:
        learned = contest.fir.learn(request, may_drift=winner.recent)
        model, fitted = from_weights(learned.weights, contest.fir, data), learned.fitted
    evidence = verdict.Evidence(contest, model, fitted, feedback, loop)
    holds, words = verdict.judge(evidence)

    def for_each_input(values: Array) -> Any:
        shaped = values if given.ndim == 2 else values[..., 0]
        return shaped if shaped.ndim else shaped.item()

    ratio = scale / units
    gain, offset, balance = ratio * model.gain, mean + scale * model.offset, 0 * level
    if model.integrates:
        gain, balance = np.copysign(np.inf, gain.real), level + units * model.balance
    else:
        offset -= gain @ level
    cycles, response = model.frequency_response()
    return Identification(
        holds=holds,
        verdict=words,
        weights=for_each_input(ratio * model.weights),
        numerator=for_each_input(ratio * model.numerator),
        denominator=model.denominator,
        poles=model.poles,
        time_constants=model.time_constants() / (rate or 1),
        gain=for_each_input(gain),
        gain_error=None
        if model.step_errors is None or model.integrates
        else for_each_input(ratio * model.step_errors[-1]),
        offset=offset.item(),
        balance=for_each_input(balance),
        frequencies=cycles * (rate or 1),
        response=for_each_input(ratio * response),
        delay=model.delay,
        peak=model.peak,
        first_lag=contest.fir.lags.start if learned else min(winner.delays),
        misfit=evidence.misfit(fitted),
        batch_misfit=evidence.misfit(contest.batch.output),
        residual=model.residual,
        samples=samples,
        held_out=contest.fir.held_out,
        feedback=feedback,
        filter=learned.filter if learned else None,
        passes=learned.passes if learned else 0,
        started_from_batch=bool(learned and learned.started_from_batch),
        rate=rate,
        fitted=mean + scale * fitted,
        error=scale * (learned.error if learned else y - fitted),
    )


def _checked_poles(poles: int | None, request: Request, channels: int) -> int | None:
    if poles is not None:
        poles = checks.count("poles", poles, 0, search.ORDERS[-1])
    if poles and request != Request():
        raise ValueError("a model with poles has no filter, taps, step or forgetting to set")
    if poles and channels > search.MOST_INPUTS:
        raise ValueError(f"a model with poles is limited to {search.MOST_INPUTS} inputs")
    return poles if request == Request() and channels <= search.MOST_INPUTS else 0

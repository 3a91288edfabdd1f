"""B. Widrow, on the speed of convergence of adaptive algorithms. His μ is half of our step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import adaptlab as al
from adaptlab.report import style
from adaptlab.report.papers.exhibit import Claim, Exhibit

POWERS, STEP = np.array([1.0, 16.0]), 5.8e-4  # What the time constants of his Fig. 1 imply.
R = np.diag(POWERS)
FILTERS = STEEPEST, NEWTON = al.LMS(2, STEP), al.LMSNewton(2, STEP)
FIRST_ORDER = 0.02  # How near a formula for small steps must come.


def bowl(drift: ArrayLike = 0.0) -> al.Scenario:
    return al.Scenario(al.Independent(R), [3.0, 3.0], noise=1.0, drift=drift)


def figure_1(**sampling: Any) -> Exhibit:
    with style.figure() as drawing:
        ax = drawing.add_subplot()
        for filter, name in zip(FILTERS, ("steepest descent", "Newton"), strict=True):
            exact = al.theory.learning_curve(filter, bowl(), 3000)
            curve = al.learning_curve(filter, bowl(), 3000, **sampling)
            al.plot_curve(curve, ax, label=name, details=False)
            al.plot_curve(exact, ax, label="exact" if filter is NEWTON else "", color=style.INK)
    claims = (*_speed(), *_stability(), *_learning_times(), *_tracking(), *_efficiency())
    caption = (
        "Two weights with eigenvalues 1 and 16, at equal steps and so nearly equal misadjustment. "
        "The paper gives no starting point; here both weights start equally far off."
    )
    title = "Fig. 1: steepest descent and Newton's method"
    return Exhibit("widrow-figure-1", title, caption, drawing, claims)


def _speed() -> Iterator[Claim]:
    (slow, fast), (only,) = (al.theory.modes(f, bowl()).time_constants for f in FILTERS)
    yield Claim.of_value("Steepest descent's fast time constant", 54, fast, FIRST_ORDER)
    yield Claim.of_value("Its slow time constant", 862, slow, FIRST_ORDER)
    yield Claim.of_value("Newton's one time constant", 100, only, FIRST_ORDER)
    for filter in FILTERS:
        exact, printed = al.theory.misadjustment(filter, bowl()).value, STEP / 2 * POWERS.sum()
        statement = f"The misadjustment of {type(filter).__name__} is μ tr R"
        yield Claim.of_value(statement, printed, exact, FIRST_ORDER)


def _stability() -> Iterator[Claim]:
    bounds = 2 / POWERS.max(), 2 / POWERS.mean()
    for filter, bound, full_speed in zip(FILTERS, bounds, (bounds[0], bounds[1] / 2), strict=True):
        name, limits = type(filter).__name__, al.theory.known_limits(filter, bowl())
        for sense, limit in ("the mean", limits["mean"]), ("mean square", limits["mean_square"]):
            statement = f"The stable range of {name}, in {sense}, ends at step"
            yield Claim.of_value(statement, bound, limit.value)
        growth = al.theory.modes(filter.replace(step=full_speed), bowl()).growth
        statement = f"{name} at step {full_speed:.4g}"
        yield Claim(statement, "is at full speed", f"MSE × {growth:.4g} a step", growth < 1)


def _learning_times() -> Iterator[Claim]:
    lms, newton = (al.theory.learning_time(f, bowl()) for f in FILTERS)
    statement = "LMS's mean learning time over Newton's, for an initial error that is"
    yield Claim.of_value(f"{statement} isotropic", 1, lms.average / newton.average, FIRST_ORDER)
    printed = POWERS.max() / POWERS.mean()
    yield Claim.of_value(f"{statement} the worst", printed, lms.worst / newton.worst, FIRST_ORDER)
    lms, newton = (al.theory.learning_time(f, bowl(), initial=np.linalg.inv(R)) for f in FILTERS)
    yield Claim.of_value(f"{statement} ∝ R⁻¹", 1, lms.average / newton.average, FIRST_ORDER)


def _tracking() -> Iterator[Claim]:
    best = al.theory.best_tracking(STEEPEST, bowl(1e-6))
    statement = "At the best tracking step, lag over noise misadjustment"
    yield Claim.of_value(statement, 1, best.lag / best.noise, FIRST_ORDER)
    for name, shape in {"I": np.eye(2), "R": R, "R⁻¹": np.linalg.inv(R)}.items():
        lms, newton = (al.theory.best_tracking(f, bowl(1e-6 * shape)) for f in FILTERS)
        statement = f"LMS's best misadjustment over Newton's, under drift ∝ {name}"
        yield Claim.of_value(statement, 1, lms.misadjustment / newton.misadjustment, FIRST_ORDER)


def _efficiency() -> Iterator[Claim]:
    for samples in (400, 40):
        exact = al.theory.least_squares_misadjustment(10, samples).value
        statement = f"Least squares with 10 weights and {samples} samples has misadjustment n/N"
        yield Claim.of_value(statement, 10 / samples, exact, 0.1)
    window = round(4 * al.theory.modes(NEWTON, bowl()).time_constants[0])
    batch = al.theory.least_squares_misadjustment(2, window).value
    statement = "Newton's misadjustment over that of least squares on four time constants"
    ratio = al.theory.misadjustment(NEWTON, bowl()).value / batch
    yield Claim.of_value(statement, 1, ratio, FIRST_ORDER)
    for taps in (8, 256):
        buried = al.Scenario(al.Tones([0.125], 0.1, noise=1.0), [1.0])
        spread = al.theory.wiener(buried, taps).spread
        statement = f"The eigenvalue spread of a tone 10 dB below noise, at {taps} taps"
        yield Claim(statement, "slight", f"{spread:.3g}", spread < 2)

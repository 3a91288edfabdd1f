"""V. H. Nascimento and A. H. Sayed, on whether ensemble-average learning curves are reliable."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import adaptlab as al
from adaptlab.report import style
from adaptlab.report.papers.exhibit import Claim, Exhibit

PARTICLES = 100_000  # Enough to follow the exact mean within a decibel.
SCALAR = al.Scenario(al.White(1 / 3, "uniform"), [1.0])  # Uniform on ±1, so the step is μα².


def ten_taps(noise: float) -> al.Scenario:
    return al.Scenario(al.Independent(np.eye(10)), np.ones(10) / np.sqrt(10), noise)


def figure_1(**sampling: Any) -> Exhibit:
    case = al.LMS(10, 0.08), ten_taps(noise=0), 100
    exact = al.theory.learning_curve(*case)
    average = al.learning_curve(*case, 100, method="ensemble", **sampling)
    with style.figure() as drawing:
        average.plot(drawing.add_subplot(), theory=exact)
    gap = np.mean(abs(average.mse_db - exact.mse_db))
    claim = Claim("Fig. 1: 100 runs follow theory", "close", f"{gap:.1f} dB apart", bool(gap < 2))
    caption = "Ten taps, independent Gaussian regressors, step 0.08, no noise."
    return Exhibit("figure-1", "Fig. 1: at a small step, averages work", caption, drawing, (claim,))


def _averages_and_particles(
    case: tuple[al.Filter, al.Scenario, int], sizes: list[int], **sampling: Any
) -> tuple[Figure, al.LearningCurve, list[al.LearningCurve]]:
    exact = al.theory.learning_curve(*case)
    averages = [al.learning_curve(*case, runs, method="ensemble", **sampling) for runs in sizes]
    with style.figure(height=6.5) as drawing:
        above, below = drawing.subplots(2, sharex=True, sharey=True)
        for average, color in zip(averages, (style.ORANGE, style.SKY, style.GREEN), strict=True):
            label = f"average of {average.runs:,} runs"
            al.plot_curve(average, above, label=label, color=color, details=False)
        al.plot_curve(exact, above, label="exact", color=style.INK)
        al.learning_curve(*case, PARTICLES, exact=False, **sampling).plot(below)
        al.plot_curve(exact, below, label="exact", color=style.VERMILION)
        above.set(title="As in the paper", xlabel="")
        below.set(title="What experiments show, and the true mean as sampled")
    return drawing, exact, averages


def figure_2(**sampling: Any) -> Exhibit:
    case = al.LMS(10, 0.16), ten_taps(noise=1e-4), 1000
    drawing, exact, averages = _averages_and_particles(case, [10, 100, 10_000], **sampling)
    below = [np.mean(average.mse < exact.mse) for average in averages]
    gaps = [np.mean(abs(average.mse_db - exact.mse_db)) for average in averages]
    claims = (
        Claim(
            "Fig. 2: averages of 10, 100 and 10,000 runs lie below theory",
            "most of the time",
            "at " + ", ".join(f"{share:.0%}" for share in below) + " of steps",
            bool(min(below) > 0.5),
        ),
        Claim(
            "Fig. 2: more runs come closer",
            "closer",
            ", ".join(f"{gap:.1f}" for gap in gaps) + " dB apart",
            gaps == sorted(gaps, reverse=True),
        ),
    )
    caption = "The same filter at step 0.16, with noise of variance 1e-4."
    return Exhibit("figure-2", "Fig. 2: at twice the step, they lie low", caption, drawing, claims)


def figure_3(**sampling: Any) -> Exhibit:
    filter, line = al.LMS(2, 8.3), al.Scenario(al.White(1 / 12, "uniform"), np.ones(2) / np.sqrt(2))
    drawing, _, averages = _averages_and_particles(
        (filter, line, 100), [100, 1000, 10_000], **sampling
    )
    growth = al.theory.modes(filter, line).growth
    falls = [average.mse_db[0] - average.mse_db[-1] for average in averages]
    claims = (
        Claim("Fig. 3: the exact mean", "diverges", f"× {growth:.6f} a step", growth > 1),
        Claim(
            "Fig. 3: averages of 100, 1,000 and 10,000 runs",
            "converge",
            "fall by " + ", ".join(f"{fall:.0f}" for fall in falls) + " dB",
            bool(min(falls) > 0),
        ),
    )
    caption = "Two taps of a delay line, input uniform on ±0.5, step 8.3, no noise."
    title = "Fig. 3: every average converges, and the mean diverges"
    return Exhibit("figure-3", title, caption, drawing, claims)


def figure_4(**sampling: Any) -> Exhibit:
    steps = np.linspace(0.01, 7, 200)
    multipliers = [al.theory.multiplier(al.LMS(1, step), SCALAR) for step in steps]
    limits = al.step_limits(al.LMS(1), SCALAR, **sampling)
    stable, sure = limits.mean_square.value, limits.almost_sure.value
    with style.figure() as drawing:
        ax = drawing.add_subplot()
        ax.plot(steps, [u.typical for u in multipliers], label="E ln u: a run")
        ax.plot(steps, [u.mean_square for u in multipliers], "--", label="ln E u: the mean")
        between = "runs converge, the mean diverges"
        ax.axvspan(stable, sure, color=style.ORANGE, alpha=0.15, linewidth=0, label=between)
        ax.axhline(0, color=style.INK, linewidth=0.7)
        ax.set(xlabel="μα²", ylabel="Rate per step", xlim=(0, 7))
        ax.legend()

    small = al.theory.multiplier(al.LMS(1, 0.01), SCALAR)
    fastest = small.fastest_typical_step(), al.theory.fastest_step(al.LMS(1), SCALAR).value
    claims = (
        Claim.of_value("The mean converges for μα² below", 10 / 3, stable),
        Claim.of_value("Runs converge for μα² below", 6.1, sure, 0.01),
        Claim.of_value(
            "At μα² = 0.01, E ln u over ln E u", 1, small.typical / small.mean_square, 0.01
        ),
        Claim(
            "The two rates are least at",
            "different steps",
            "μα² = {:.4f} and {:.4f}".format(*fastest),
            abs(fastest[0] - fastest[1]) > 0.01,
        ),
        *_closed_form_claims(),
        _envelope_claim(),
    )
    caption = "One tap, input uniform on ±α. Each update multiplies the squared weight error by u."
    return Exhibit("figure-4", "Fig. 4: a run and the mean part ways", caption, drawing, claims)


def _closed_form_claims() -> list[Claim]:
    claims = []
    for step in (0.5, 1.0, 4.0):
        root = np.sqrt(step)
        with np.errstate(all="ignore"):
            printed = np.log((1 - step) ** 2) + 4 / root * np.arctanh(min(root, 1 / root)) - 4
        computed = al.theory.multiplier(al.LMS(1, step), SCALAR).typical
        statement = f"The closed form of E ln u, at μα² = {step:g}"
        claims.append(Claim.of_value(statement, printed, computed))
    return claims


def _envelope_claim(steps: int = 1000) -> Claim:
    u = al.theory.multiplier(al.LMS(1, 4.0), SCALAR)
    printed = np.sqrt(2 * steps * u.spread * np.log(np.log(steps)))
    width = u.envelope(steps + 1, epsilon=0)[-1] - steps * u.typical
    statement = f"Theorem 1: the least width of the envelope, at μα² = 4 and n = {steps:,}"
    return Claim.of_value(statement, printed, width, 0.01)

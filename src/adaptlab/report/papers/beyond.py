"""What the papers leave open: the vector case, lattices, and other rules than LMS."""

from typing import Any

import numpy as np

import adaptlab as al
from adaptlab.report import style
from adaptlab.report.papers.exhibit import Claim, Exhibit
from adaptlab.report.papers.nascimento_sayed import ten_taps

MAP_TAPS = np.array([1, 2, 4, 8, 16])
REGIMES = {
    "averages of runs work": style.GREEN,
    "the mean converges, but averages have infinite variance": style.SKY,
    "runs converge, but the mean diverges": style.ORANGE,
    "runs diverge": style.VERMILION,
}
MISLEADING_DB = 1.0  # By chance, 100 runs that agree lie a tenth of a decibel low on average.


def stability_map(**sampling: Any) -> Exhibit:
    line = al.Scenario(al.White(), [1.0])
    found = [al.step_limits(al.LMS(taps), line, **sampling) for taps in MAP_TAPS]
    edges = np.array([[f.averaging.value, f.mean_square.value, f.almost_sure.value] for f in found])
    textbook = [
        al.theory.textbook_bounds(al.LMS(taps), line).independence.value for taps in MAP_TAPS
    ]
    with style.figure(height=4.8) as drawing:
        ax = drawing.add_subplot(xscale="log", yscale="log")
        bottom, top = edges.min() / 2, edges.max() * 1.5
        levels = [bottom, *edges.T, top]
        for (regime, color), low, high in zip(REGIMES.items(), levels, levels[1:], strict=False):
            ax.fill_between(MAP_TAPS, low, high, color=color, alpha=0.45, linewidth=0, label=regime)
        ax.plot(MAP_TAPS, edges, "o-", color=style.INK, linewidth=0.7, markersize=3)
        ax.plot(MAP_TAPS, textbook, "--", color=style.INK, label="the limit of independence theory")
        ax.set(xlabel="Taps", ylabel="Step", xlim=MAP_TAPS[[0, -1]], ylim=(bottom, top))
        ax.set_xticks(MAP_TAPS, map(str, MAP_TAPS))
        ax.set_xticks([], minor=True)
        ax.set_yticks(ticks := [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2], map(str, ticks))
        ax.legend(loc="upper right")
    last = found[-1]
    answer = (
        f"{last.mean_square.value:.3g} in mean square, {last.almost_sure.value:.3g} almost surely"
    )
    claim = Claim(f"The limits of {last.label}", "only one tap is analysed", answer, None)
    caption = (
        "LMS on a delay line of white Gaussian samples of unit power. One tap is exact, and so is "
        "the mean-square limit up to 7 taps. The other points are sampled, which errs high."
    )
    return Exhibit("stability-map", "Four regimes of stability", caption, drawing, (claim,))


def lattice(**sampling: Any) -> Exhibit:
    quiet = al.Scenario(al.AR([0.9]), [1, 0, 0, -0.8])
    filters = al.LMS(8), al.GradientLattice(8), al.RLS(8)
    claims = []
    with style.figure(height=9) as drawing:
        for ax, snr in zip(drawing.subplots(2), (10, 30), strict=True):
            noisy = al.Scenario(quiet.input, quiet.plant, quiet.desired_power * 10 ** (-snr / 10))
            comparison = al.compare(filters, noisy, misadjustment=0.1, **sampling)
            comparison.plot(ax).set(title=f"Signal {snr} dB above the noise")
            assert comparison.newton
            ideal = comparison.newton.learning_time.value
            times = {type(c.filter): c.learning_time.value / ideal for c in comparison.ranking}
            answer = f"{times[al.GradientLattice]:.2f} times as slow; LMS {times[al.LMS]:.2f}"
            statement = f"Does a lattice achieve LMS/Newton, at an SNR of {snr} dB?"
            claims.append(Claim(statement, "remains to be seen", answer, None))
            ratio = f"RLS takes {times[al.RLS]:.2f} times as long"
            statement = f"From a cold start at {snr} dB, LMS/Newton learns"
            claims.append(Claim(statement, "as fast as can be", ratio, times[al.RLS] > 0.9))
    caption = (
        "Eight taps on AR(0.9) input, each filter tuned to a misadjustment of 10%. Adapting the "
        "lattice's stages adds noise in proportion to the signal, which its step must pay for."
    )
    return Exhibit("lattice", "Do lattices achieve LMS/Newton?", caption, drawing, tuple(claims))


def other_rules(**sampling: Any) -> Exhibit:
    plant = ten_taps(noise=1e-4)
    channel = al.Scenario.equalization([1, 0.5], delay=4, symbols="binary", noise=0.1)
    cases = [
        (al.LMS(10, 0.16, leak=1e-3), plant),
        (al.SignData(10, 0.15), plant),
        (al.SignError(10, 0.05), plant),
        (al.SignSign(10, 0.05), plant),
        (al.CMA(8, 0.02), channel),
        (al.LMF(10, 0.01), plant),
    ]
    claims = []
    with style.figure(height=8) as drawing:
        for ax, (filter, scenario) in zip(drawing.subplots(3, 2).flat, cases, strict=True):
            # The median of 16 averages of 100 runs each.
            average = al.learning_curve(filter, scenario, 500, 1600, **sampling)
            true = al.learning_curve(filter, scenario, 500, 100_000, **sampling).true_mean
            al.plot_curve(average, ax, label="100 runs", color=style.ORANGE, details=False)
            al.plot_curve(true, ax, label="true mean", color=style.BLUE, details=False)
            ax.set(title=str(filter), ylabel="MSE (dB)")
            claims.append(_misleads(average, true))
    caption = (
        "Each orange curve is what an average of 100 runs usually shows. It misleads only where "
        "the update grows with the error. CMA and least mean fourth are cubic, so a few runs "
        "diverge outright."
    )
    return Exhibit(
        "other-rules", "Do averages mislead for other rules?", caption, drawing, tuple(claims)
    )


def _misleads(average: al.LearningCurve, true: al.LearningCurve) -> Claim:
    statement = f"An average of 100 runs misleads for {true.label}"
    if true.diverged > 1e-6:
        return Claim(statement, "conjectured", f"{true.diverged:.2g} of runs diverge", True)
    gap = float(np.mean(true.mse_db - average.mse_db))
    return Claim(statement, "conjectured", f"{gap:.1f} dB low on average", gap > MISLEADING_DB)

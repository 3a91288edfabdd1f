"""Theory against simulation: the steady excess error of each family of filters."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import adaptlab as al
from adaptlab.report import style
from adaptlab.report.papers.exhibit import Claim, Exhibit

TAPS, NOISE, MISADJUSTMENT = 16, 0.01, 0.1
WITHIN_DB = 1.0
INPUTS: dict[str, al.White | al.AR] = {"white": al.White(), "AR(0.8)": al.AR([0.8])}


@dataclass(frozen=True)
class Gap(Claim):
    """The claim that theory predicts a steady excess error."""

    filter: str
    input: str
    theory_db: float
    simulated_db: float
    gap_db: float

    columns = "Filter", "Input", "Theory (dB)", "Simulated (dB)", "Gap (dB)"

    @classmethod
    def of(cls, filter: al.Filter, scenario: al.Scenario, input: str, **sampling: Any) -> Self:
        found = al.sweep(filter, scenario, drift=[0.0], runs=256, **sampling)
        theory, simulated = (10 * math.log10(each[0]) for each in (found.theory_emse, found.emse))
        gap = theory - simulated
        return cls(
            f"Theory gives the excess error of {filter} on {input} input (to {WITHIN_DB:g} dB)",
            f"{theory:.2f} dB",
            f"{simulated:.2f} dB, a gap of {gap:+z.2f}",
            abs(gap) <= WITHIN_DB,
            str(filter),
            input,
            theory,
            simulated,
            gap,
        )

    @property
    def cells(self) -> tuple[str, ...]:
        levels = f"{self.theory_db:.2f}", f"{self.simulated_db:.2f}", f"{self.gap_db:+z.2f}"
        return self.filter, self.input, *levels


def _tuned(filter: al.Filter, scenario: al.Scenario) -> al.Filter:
    speed = al.theory.step_for_misadjustment(filter, scenario, MISADJUSTMENT).value
    return filter.replace(**{str(filter.speed_parameter): float(f"{speed:.3g}")})


def families(**sampling: Any) -> Exhibit:
    filters = [
        al.LMS(TAPS),
        al.LMS(TAPS, leak=0.02),
        al.NLMS(TAPS),
        al.SignError(TAPS),
        al.SignData(TAPS),
        al.SignSign(TAPS),
        al.NLMF(TAPS),
        al.Correntropy(TAPS),
        al.LogCosh(TAPS),
        al.SetMembership(TAPS),
        al.LMSNewton(TAPS),
        al.AffineProjection(TAPS),
        al.RLS(TAPS),
        al.QRRLS(TAPS),
        al.LatticeRLS(TAPS),
        al.FastRLS(TAPS),
    ]
    plant = np.cos(np.arange(TAPS)) * 0.8 ** np.arange(TAPS)
    cases = []
    for name, input in INPUTS.items():
        scenario = al.Scenario(input, plant, NOISE)
        cases += [(_tuned(each, scenario), scenario, name) for each in filters]
        cases.append((al.LMF(TAPS, 0.02), al.Scenario(input, plant / 8, NOISE), name))
    for symbols in ("qpsk", "qam16"):
        channel = al.Scenario.equalization([1, 0.4, 0.2], delay=8, symbols=symbols, noise=NOISE)
        cases.append((al.CMA(TAPS, 1e-3, constellation=symbols), channel, symbols.upper()))
    gaps = [Gap.of(*case, **sampling) for case in cases]

    with style.figure(height=6) as drawing:
        ax = drawing.add_subplot(xlabel="Theory less simulation (dB)")
        ax.axvspan(-WITHIN_DB, WITHIN_DB, color=style.GREY, alpha=0.15, linewidth=0)
        names = [type(f).__name__ + ", leaky" * bool(f.parameters().get("leak")) for f, *_ in cases]
        for name, marker in zip(dict.fromkeys(gap.input for gap in gaps), "os^v", strict=True):
            rows = [k for k, gap in enumerate(gaps) if gap.input == name]
            ax.plot([gaps[k].gap_db for k in rows], [names[k] for k in rows], marker, label=name)
        ax.yaxis.set_inverted(True)
        ax.legend(loc="upper left")
    caption = (
        f"The steady excess error at {TAPS} taps, in noise of power {NOISE:g}. Theory chose each "
        f"speed for a misadjustment of {MISADJUSTMENT:.0%}. The exceptions are least mean fourth, "
        "which would then diverge, and CMA, which equalises a channel of three taps."
    )
    return Exhibit("theory", "The steady error of each family", caption, drawing, tuple(gaps))

"""Prints the figures of docs/theory.md: the gaps to simulation, and the time that theory takes."""

import time

import numpy as np

import adaptlab as al
from adaptlab import theory

NOISE = 0.01
WHITE, COLOURED = al.White(), al.AR([0.8])
LAWS = (al.LMS, al.NLMS, al.SignError, al.SignData, al.SignSign)
LAWS += (al.NLMF, al.Correntropy, al.LogCosh, al.SetMembership)


def identifying(taps, source):
    plant = np.random.default_rng(taps).normal(size=taps)
    return al.Scenario(source, plant / np.linalg.norm(plant), NOISE)


def steady_gap(filter, scenario):
    """Theory less simulation, in decibels."""
    found = al.sweep(filter, scenario, drift=[0.0], runs=256, rng=0)
    with np.errstate(divide="ignore"):
        return 10 * np.log10(found.theory_emse[0] / found.emse_from_optimum[0])


def at_misadjustment(filter, scenario, target):
    step = theory.step_for_misadjustment(filter, scenario, target).value
    if type(filter) is al.LMS:  # Its step is the textbook's, which holds only to first order.
        for _ in range(8):
            found = theory.misadjustment(filter.replace(step=step), scenario, independence=True)
            step *= (target / found.value) ** 0.7
    return filter.replace(step=step)


def usual_cases():
    print("Steady excess error at misadjustments of 5% and 20%: least and most gap in dB")
    for taps in (16, 64):
        for name, source in (("white", WHITE), ("AR(0.8)", COLOURED)):
            scenario = identifying(taps, source)
            filters = [at_misadjustment(k(taps), scenario, m) for k in LAWS for m in (0.05, 0.2)]
            gaps = [steady_gap(each, scenario) for each in filters]
            print(f"  {taps} taps, {name}: {min(gaps):+.1f} to {max(gaps):+.1f}")


def hard_cases():
    print("Steady excess error: gap in dB")
    cases = [
        ("AR(0.99)", al.NLMS(16, 1.0), identifying(16, al.AR([0.99]))),
        ("AR(0.97)", al.AffineProjection(16, 2, 1.0), identifying(16, al.AR([0.97]))),
        ("white", al.AffineProjection(16, 4, 1.0), identifying(16, WHITE)),
        ("white", al.AffineProjection(64, 4, 1.0), identifying(64, WHITE)),
        ("QPSK", al.CMA(11), al.Scenario.equalization([1, 0.4j, 0.2], delay=5, noise=1e-3)),
    ]
    for name, filter, scenario in cases:
        print(f"  {filter}, {name}: {steady_gap(filter, scenario):+.1f}")


def transients():
    print("Learning curve of the excess error on white input: widest gap in dB")
    filters = al.NLMS(16), al.SignError(16, 2e-3), al.LogCosh(16, 0.02), al.LogCosh(16, 0.05)
    for filter in (*filters, al.SetMembership(16), al.AffineProjection(16), al.RLS(16)):
        scenario = identifying(16, WHITE)
        curve = al.learning_curve(filter, scenario, 2000, 4096, rng=0)
        gaps = theory.learning_curve(filter, scenario, 2000).emse_db - curve.emse_db
        print(f"  {filter}: {gaps[abs(gaps).argmax()]:+.1f} at step {abs(gaps).argmax()}")


def speed():
    print("CPU seconds on AR(0.8) input for a curve of 100,000 steps")
    for taps in (16, 512):
        scenario = identifying(taps, COLOURED)
        for filter in (
            al.NLMS(taps),
            al.LogCosh(taps, 0.1 / taps),
            al.AffineProjection(taps),
            al.RLS(taps),
        ):
            start = time.process_time()
            theory.learning_curve(filter, scenario, 100_000)
            print(f"  {filter}: {time.process_time() - start:.2f}")


if __name__ == "__main__":
    usual_cases()
    hard_cases()
    transients()
    speed()

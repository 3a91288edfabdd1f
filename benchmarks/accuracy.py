"""Prints the tables of docs/methods.md: sampled results against exact ones, over many seeds."""

import numpy as np

import adaptlab as al
from benchmarks.race import heading, row

SEEDS = 10


def scenario(input: al.White | al.Independent | al.AR, taps: int, noise: float = 0) -> al.Scenario:
    return al.Scenario(input, np.ones(taps) / np.sqrt(taps), noise)


TEN_TAPS, UNIFORM = al.Independent(np.eye(10)), al.White(1 / 12, "uniform")
FIGURE_2 = al.LMS(10, 0.16), scenario(TEN_TAPS, 10, 1e-4), 1000
CASES = {
    "10 independent taps, step 0.16": FIGURE_2,
    "2 uniform taps, step 8.3": (al.LMS(2, 8.3), scenario(UNIFORM, 2), 100),
    "4 Gaussian taps, 4% below the limit": (al.LMS(4, 0.2), scenario(al.White(), 4, 0.01), 200),
    "4 Gaussian taps, 3% above it": (al.LMS(4, 0.215486), scenario(al.White(), 4), 100),
    "4 uniform taps, 2% below it": (al.LMS(4, 4.1), scenario(UNIFORM, 4), 200),
    "2 taps of AR(0.9), rising to 629 dB": (al.LMS(2, 0.03), scenario(al.AR([0.9]), 2, 1e-3), 300),
}


def curves() -> None:
    columns = "Largest error, median seed", "Worst seed", "Steps in the band"
    heading(f"100,000 particles, {SEEDS} seeds", "Case", *columns)
    for name, case in CASES.items():
        exact = al.theory.learning_curve(*case).mse_db
        found = [
            al.learning_curve(*case, 100_000, method="particles", rng=seed) for seed in range(SEEDS)
        ]
        errors = [abs(curve.mse_db - exact).max() for curve in found]
        held = np.mean([(curve.low_db <= exact) & (exact <= curve.high_db) for curve in found])
        row(name, f"{np.median(errors):.2f} dB", f"{max(errors):.2f} dB", f"{held:.1%}")


def plain_averages() -> None:
    columns = "Over 3 dB off", "Trusted, least", "Both, most"
    heading(f"Shares of steps in averages of 100 runs, {SEEDS} seeds", "Case", *columns)
    calm = al.LMS(10, 0.02), scenario(TEN_TAPS, 10, 0.01), 1000
    for name, case in {
        "10 independent taps, step 0.16": FIGURE_2,
        "Step 0.02, noise 0.01": calm,
    }.items():
        exact = al.theory.learning_curve(*case).mse_db
        found = [
            al.learning_curve(*case, 100, method="ensemble", exact=False, rng=s)
            for s in range(SEEDS)
        ]
        off = np.array([abs(curve.mse_db - exact) > 3 for curve in found])
        trusted = np.array([curve.trusted for curve in found])
        shares = off.mean(), trusted.mean(axis=1).min(), (off & trusted).mean(axis=1).max()
        row(name, *(f"{share:.1%}" for share in shares))


def limits() -> None:
    heading("Sampled mean-square limits against exact ones", "Taps", "Uniform", "Gaussian")
    for taps in range(2, 8):
        errors = []
        for input in (UNIFORM, al.White()):
            case = al.LMS(taps), scenario(input, taps)
            sampled = al.step_limits(*case, exact=False, rng=0).mean_square.value
            errors.append(f"{sampled / al.theory.mean_square_limit(*case).value - 1:+.1%}")
        row(str(taps), *errors)


def coloured_limits() -> None:
    heading("The same on Gaussian AR(1) input", "Pole", "Taps", "Exact", "Sampled")
    for pole, taps in (0.3, 3), (0.5, 2), (-0.7, 2), (0.9, 1), (0.9, 2), (0.97, 2), (0.99, 1):
        case = al.LMS(taps), scenario(al.AR([pole]), taps)
        exact = al.theory.mean_square_limit(*case).value
        sampled = al.step_limits(*case, exact=False, rng=0).mean_square.value
        row(str(pole), str(taps), f"{exact:.5g}", f"{sampled / exact - 1:+.1%}")


def tails() -> None:
    heading("Other sampled results against closed forms", "Case", "Almost-sure limit", "Tail index")
    cases = {
        "10 independent taps, step 0.08": (al.LMS(10, 0.08), FIGURE_2[1]),
        "10 independent taps, step 0.16": FIGURE_2[:2],
        "One uniform tap, μα² = 4": (al.LMS(1, 16.0), scenario(UNIFORM, 1)),
    }
    for name, case in cases.items():
        errors = []
        for find, part in (al.step_limits, "almost_sure"), (al.growth, "tail_index"):
            sampled, exact = (getattr(find(*case, exact=e, rng=0), part) for e in (False, True))
            errors.append(f"{sampled.value / exact.value - 1:+.1%}")
        row(name, *errors)


if __name__ == "__main__":
    curves()
    plain_averages()
    limits()
    coloured_limits()
    tails()

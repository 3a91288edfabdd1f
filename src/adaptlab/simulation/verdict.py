"""Puts what a simulation found into words: first what one will see, then what one won't."""

import math

import numpy as np

from adaptlab.checks import Array
from adaptlab.results.curve import TRUSTED_WITHIN_DB, LearningCurve, share_of_runs
from adaptlab.simulation.ensemble import Ensemble
from adaptlab.simulation.risk import BURST
from adaptlab.simulation.true_mean import ENOUGH_RUNS, LASTING_STEPS, TrueMean, lasting

_NEVER_MET = math.log(1e-9)  # Events rarer than one in a billion runs.


def probability(log: float) -> str:
    """A power of ten, for probabilities that may be too small for a float."""
    return f"1e{round(log / math.log(10))}"


def departure(curve: LearningCurve, mean: LearningCurve) -> int | None:
    """The first step from which the true mean lies clearly, and by over 3 dB, above the curve."""
    apart = (mean.low_db > curve.high_db) & (mean.mse_db > curve.mse_db + TRUSTED_WITHIN_DB)
    apart = lasting(apart)
    return int(apart.argmax()) if apart.any() else None


def verdict(
    curve: LearningCurve,
    seen: LearningCurve,
    ensemble: Ensemble,
    found: TrueMean | None,
    instead: str = "",
) -> str:
    """`seen` is what experiments show, and `found` the search for the true mean, if any.

    `instead` is what to say of the true mean if nothing could be found out.
    """
    mean, step = curve.true_mean, curve.departs_at
    sentences = [_course(curve, seen, ensemble)]
    if seen.hides_the_typical_run:
        sentences.append(f"The median run ends at {_level(seen.typical_db[-1])}.")
    if ensemble.diverged < 0.5:  # Otherwise nothing else matters.
        if step is not None:
            sentences += [_departure(mean, step), _cause(seen, mean, step, ensemble, found)]
        else:
            sentences.append(
                instead or unreached(None if mean.exact else found) or _agreement(curve)
            )
    sentences.append(_bursts(ensemble, matters=step is not None))
    if found and found.cut_short and not mean.exact:
        sentences.append(cut_short(found))
    return " ".join(filter(None, sentences))


def unreached(found: TrueMean | None) -> str:
    if not (found and found.unreached):
        return ""
    return f"No step is trusted: the search can't reach {found.unreached}, which may lift the mean."


def cut_short(found: TrueMean) -> str:
    return (
        f"The search for the true mean was cut short at {found.runs:,} of {ENOUGH_RUNS:,} runs, "
        "to keep this study cheap, so it may lie higher."
    )


def _level(decibels: float) -> str:
    if math.isinf(decibels):
        return "infinity" if decibels > 0 else "zero"
    return f"{decibels:,.0f} dB" if abs(decibels) >= 100 else f"{decibels:z.1f} dB"


def _course(curve: LearningCurve, seen: LearningCurve, ensemble: Ensemble) -> str:
    subject = "Experiments show the error going"
    if curve.method == "ensemble":
        subject = "In this average the error goes"
    if np.isposinf(seen.mse_db[-1]):
        overflow = int(np.isposinf(seen.mse_db).argmax())
        return f"{subject} from {_level(seen.mse_db[0])} to an overflow at step {overflow:,}."
    return f"{subject} from {_level(seen.mse_db[0])} to {_level(seen.final_db)}."


def _agreement(curve: LearningCurve) -> str:
    if curve.trusted.all():
        if curve.true_mean.exact:
            return "Trusted at every step: the exact mean agrees within 3 dB."
        return "Trusted at every step: no sampled burst moves the true mean 3 dB from this."
    if curve.true_mean.lower_estimate:
        return (
            f"Trusted at {curve.trusted.sum():,} of {curve.steps:,} steps. Elsewhere the true mean "
            "is known only from below, and rare runs may lift it."
        )
    if not curve.trusted.any():
        return "So few runs can't fix the mean within 3 dB at any step. More runs would."
    return (
        f"Trusted at {curve.trusted.sum():,} of {curve.steps:,} steps. No burst was found to lift "
        "the true mean; at the other steps, more runs would fix it within 3 dB."
    )


def _departure(mean: LearningCurve, step: int) -> str:
    peak = int(mean.mse_db[step:].argmax()) + step
    name = "exact mean" if mean.exact else "true mean"
    text = f"From step {step:,} the {name} lies over 3 dB higher"
    if np.isposinf(mean.mse_db[peak]):
        return f"{text}, and from step {peak:,} it overflows."
    if mean.mse_db[peak] < mean.mse_db[0] + TRUSTED_WITHIN_DB:
        return f"{text}, and it ends at {_level(mean.final_db)}."
    least = "at least " if mean.lower_estimate else ""
    return f"{text}, and it reaches {least}{_level(mean.mse_db[peak])}."


def _cause(
    seen: LearningCurve, mean: LearningCurve, step: int, ensemble: Ensemble, found: TrueMean | None
) -> str:
    with np.errstate(invalid="ignore"):
        gap: Array = np.nan_to_num(mean.mse_db - seen.mse_db)
    # Whatever the averages mostly miss is rarer than one run of theirs.
    missed = -math.log(ensemble.runs_per_average)
    rarity = np.minimum(found.rarity if found else np.zeros(len(gap)), missed)
    first = float(np.median(rarity[step : step + LASTING_STEPS]))
    widest = float(rarity[step:][gap[step:].argmax()])
    if first < _NEVER_MET:
        return (
            f"Its cause is runs of probability near {probability(first)} or less. No "
            "experiment will meet those, so they need not worry you."
        )
    text = f"Its cause is rare runs, at first about one in {_round(math.exp(-first))}"
    if widest < first - math.log(100):
        text += f" and later of probability near {probability(widest)}"
    return f"{text}."


def _round(count: float) -> str:
    return f"{float(f'{count:.1g}'):,.0f}"


def _bursts(ensemble: Ensemble, *, matters: bool) -> str:
    runs = ensemble.tally.runs
    if ensemble.diverged:
        share = share_of_runs(ensemble.diverged).capitalize()
        return f"{share} diverged, and none was dropped. Slower adaptation prevents that."
    burst = f"a squared error over {BURST:.0f} times the desired signal's power"
    if ensemble.burst:
        share = share_of_runs(ensemble.burst).capitalize()
        return f"{share} burst, to {burst}. If that is too many, adapt more slowly."
    return f"None of the {runs:,} runs burst, so expect the observed curve." * matters

"""The search for the true mean, by cloning and by drawing the input louder or shifted.

Each way of sampling is unbiased, but falls short wherever it misses the runs that carry the mean.
So at each step the one that is surely highest is taken.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from adaptlab.checks import Array
from adaptlab.scenarios import Independent, Scenario
from adaptlab.simulation import driver
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.resampling import RESAMPLE_BELOW
from adaptlab.simulation.tally import Levels, Tally, start_tally
from adaptlab.simulation.tone import Tone, loudest_tone
from adaptlab.simulation.workers import Workers

TILTS = (1.5, 2.5, 4.0, 8.0)  # Powers at which to draw the input, over its true power.
ENOUGH_RUNS = 4096  # With fewer, bursts that matter within a thousand steps are often missed.
LASTING_STEPS = 15
_LEAST_IMPULSES = 0.02  # In a delay line, so that dozens of runs hold one at every step.
_SEEN = 1e-3  # Impulses as common as this are met often enough by plain runs.
_FREE_WORK = 2**28  # Runs × steps × cells that take a tenth of a second, so any study may spend it.
_EFFORT = 4  # Beyond that, each part of the search may cost this many times the study.
_SCATTERED = 1.0  # A band this wide, over 4 dB, shows that one or two populations carry the mean.
_WORTHWHILE = 0.1  # The mean gain in score, about 0.4 dB, that earns a tilt its place.

# What to try, by the rate at which the loudest tone alone makes the mean grow. Fluctuations about
# the tone add to that: most on white input, where LMS reaches its limit at a rate near -0.3.
_TILT_ABOVE, _SHIFT_ABOVE = -2.0, -0.5
_ONLY_SHIFT_ABOVE = 1.0  # The tone then takes over before any other burst can matter.


@dataclass(frozen=True, eq=False)
class TrueMean:
    levels: Levels
    rarity: Array  # The log probability of the runs that carry it.
    lower: Array  # The steps at which it is known to be a lower estimate.
    runs: int
    cut_short: bool = False
    unreached: str = ""  # What could lift it, unseen.

    @classmethod
    def of(cls, tally: Tally) -> "TrueMean":
        lower = np.zeros(len(tally.rarity), bool)
        return cls(tally.levels(), tally.rarity, lower, tally.runs)


def lasting(condition: Array) -> Array:
    """The steps at which it holds, and mostly does nearby: any one step may be a fluke."""
    return np.asarray(condition & (ndimage.uniform_filter1d(1.0 * condition, LASTING_STEPS) > 0.5))


def search_runs(experiment: Experiment, runs: int, steps: int) -> int:
    """How many runs a search may use, beside a study of this size."""
    affordable = max(_FREE_WORK // (steps * experiment.cells), _EFFORT * runs)
    return min(ENOUGH_RUNS, affordable)


def find_true_mean(
    pool: Workers, experiment: Experiment, plain: Tally, runs: int, steps: int
) -> TrueMean:
    """From `runs` particles, or from the plain runs where cloning could add nothing to them."""
    found = _search(pool, experiment, plain, runs, steps)
    if unreached := _beyond_reach(experiment):
        levels = replace(found.levels, high=np.full_like(found.levels.high, math.inf))
        return replace(found, levels=levels, lower=np.ones(steps, bool), unreached=unreached)
    return found


def _beyond_reach(experiment: Experiment) -> str:
    """What may carry the mean, but is never drawn more often than it comes."""
    if experiment.rarest_impulse < _SEEN and not experiment.cloning().resamples:
        return "rare impulses"
    for noise in experiment.untilted:
        alone = Experiment(experiment.rule, Scenario(noise, [1.0]), experiment.traits)
        if _dangerous_tone(alone).strength:
            return "loud stretches of the noise in the reference"
    return ""


def _search(pool: Workers, experiment: Experiment, plain: Tally, runs: int, steps: int) -> TrueMean:
    particles = experiment.cloning().with_impulses(_LEAST_IMPULSES)
    tone = _dangerous_tone(experiment)
    agreed = plain.effective_share >= RESAMPLE_BELOW or not particles.resamples
    # More runs would find nothing where loud input does no harm, or a recording holds no more.
    tried = _has_loud_stretches(experiment) and not tone.strength
    harmless = tried or experiment.filter.normalized or not particles.resamples
    plain_serves = agreed and (runs <= plain.runs or (harmless and runs <= ENOUGH_RUNS))
    # Plain runs agree all the better for having met no impulse.
    plain_serves &= not particles.impulse_chance
    if plain_serves and not tone.strength:
        return TrueMean.of(plain)

    waits = [] if plain_serves else [start_tally(pool, particles, runs, steps)]
    shifted = experiment.can_shift and tone.rate > _SHIFT_ABOVE
    tilted = tone.strength > 0 and not (shifted and tone.rate > _ONLY_SHIFT_ABOVE)
    if tilted and (tilt := _best_tilt(pool, particles, runs, steps)) != 1:
        waits.append(start_tally(pool, particles.but(tilt=tilt), runs, steps))
    if shifted:
        fewer = max(min(runs, ENOUGH_RUNS), runs // 4)  # They resample often, so each costs more.
        waits.append(start_tally(pool, particles.but(tone=tone, reserve=0.5), fewer, steps))
    tallies = [plain] * plain_serves + [wait() for wait in waits]

    best, chosen = _surely_highest(tallies), np.arange(steps)
    levels = tallies[0].levels()
    for index, tally in enumerate(tallies[1:], 1):
        levels = tally.levels().where(best == index, levels)
    # Populations that disagree have mostly missed something, which no band around them can show.
    widths = np.array([tally.half_width[driver.OWN_ERROR] for tally in tallies])
    lower = lasting(widths[best, chosen] > _SCATTERED)
    for tally in tallies[1:]:
        lower |= _catching_up(tally, tallies[0]) & (best == 0)
    lower |= chosen >= min(tally.whole_steps for tally in tallies)
    overflowed = plain.sums[driver.OWN_ERROR] == math.inf
    levels, lower = plain.levels().where(overflowed, levels), lower & ~overflowed
    levels = Levels(levels.value, levels.low, np.where(lower, math.inf, levels.high))
    rarity = np.array([tally.rarity for tally in tallies])[best, chosen]
    rarity = np.where(overflowed, 0.0, rarity)
    return TrueMean(levels, rarity, lower, runs, cut_short=runs < ENOUGH_RUNS // 2)


def _has_loud_stretches(experiment: Experiment) -> bool:
    """Independent regressors have none, and cloning alone finds their bursts."""
    return experiment.can_tilt and not isinstance(experiment.scenario.input, Independent)


def _dangerous_tone(experiment: Experiment) -> Tone:
    """No tone, if loud input is impossible or can't make the error grow often enough to matter."""
    if not _has_loud_stretches(experiment):
        return Tone()
    tone = loudest_tone(experiment.rule, experiment.scenario)
    # Only for Gaussian input is the tone's probability known.
    return tone if tone.rate > _TILT_ABOVE or not experiment.can_shift else Tone()


def _surely_highest(tallies: list[Tally]) -> Array:
    """The best tally at each step. Choosing over a few steps at once keeps luck out of it."""
    with np.errstate(invalid="ignore"):
        assured = np.array([t.score - t.half_width[driver.OWN_ERROR].clip(max=5) for t in tallies])
        lead = np.nan_to_num(assured - assured[0]).clip(-10, 1e6)
    return np.asarray(ndimage.uniform_filter1d(lead, 5).argmax(axis=0))


def _catching_up(loud: Tally, first: Tally) -> Array:
    """The steps over which an estimate from loud input climbs to pass the first one.

    Input that suits later bursts is too loud for the earliest, so their estimate starts far too
    low. While it climbs they may already carry the mean, and neither estimate shows by how much.
    """
    width, climbing = loud.half_width[driver.OWN_ERROR], np.zeros(len(loud.score), bool)
    with np.errstate(invalid="ignore"):
        lead = loud.score - first.score
        end = np.flatnonzero(lead > width).min(initial=len(lead) - 1)
        start = np.flatnonzero(~(np.diff(lead[: end + 1]) > 0)).max(initial=-1) + 1
        climbing[start + 1 : end + 1] = lead[end] - lead[start] > width[start] + width[end]
    return climbing


def _best_tilt(pool: Workers, particles: Experiment, runs: int, steps: int) -> float:
    """By short trials, which are not reused, so that the choice adds no bias."""
    horizon = min(steps, 300 + 4 * particles.filter.taps)

    def ranked(tilts: tuple[float, ...], runs: int, populations: int) -> tuple[float, ...]:
        waits = [
            start_tally(pool, particles.but(tilt=tilt), runs, horizon, populations)
            for tilt in (1.0, *tilts)
        ]
        untilted, *scores = (wait().score for wait in waits)
        gains = {tilt: _gain(score, untilted) for tilt, score in zip(tilts, scores, strict=True)}
        return tuple(sorted(filter(gains.__getitem__, gains), key=gains.__getitem__, reverse=True))

    # A tilted estimate is noisy, and may have come out high by chance. So the best two try again.
    finalists = ranked(TILTS, int(np.clip(runs // 4, 16, 2048)), 4)[:2]
    if len(finalists) > 1 and runs >= 4 * ENOUGH_RUNS:
        finalists = ranked(finalists, 2 * ENOUGH_RUNS, 16)
    return finalists[0] if finalists else 1.0


def _gain(score: Array, untilted: Array) -> float:
    """How much more of the mean a tilt finds from some step on, if enough to matter."""
    if not np.isfinite([score, untilted]).all():
        return 0.0
    gains = np.cumsum((score - untilted)[::-1])[::-1]  # From each step to the end.
    first = int(gains.argmax())
    return float(gains[first]) if gains[first] > max(_WORTHWHILE * (len(gains) - first), 3) else 0.0

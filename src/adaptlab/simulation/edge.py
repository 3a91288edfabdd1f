"""Finds where a sampled growth rate crosses zero, and whether that answer has settled.

Sampling misses bursts, so it understates a rate and overstates the crossing. The lowest crossing
over several proposals is therefore the best, and it is believed only if cheaper samples confirm it.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from adaptlab.results.estimate import Bound, Estimate
from adaptlab.simulation.rates import TILTS, Dynamics, Proposal, Rate
from adaptlab.simulation.search import crossing, side
from adaptlab.simulation.verdict import probability

FEW, MANY = 4096, 32_768  # Runs.
_AGREEMENT = 0.015
_PRECISE = 0.006  # An error from eight populations may be passed five times over, which makes 3%.
_DISTANCES = (0.04, 0.1, 0.25)  # Beyond a crossing, at which to measure its slope.

#: Begins to sample the rate at (value, runs, proposal). The rate rises with the value.
Sampler = Callable[[float, int, Proposal], Callable[[], Rate]]


def find_edge(
    sample: Sampler, dynamics: Dynamics, guess: float, highest: float, *, cloned: bool
) -> Estimate:
    proposals = dynamics.proposals if cloned else TILTS[:1]
    edge = _lowest_crossing(sample, guess, highest, proposals)
    if 0 < edge < math.inf:
        # The last proposal to lower the edge may have done so by chance, so choose afresh.
        trials = {proposal: sample(edge * 1.04, FEW, proposal) for proposal in proposals}
        best, runs = max(trials, key=lambda each: trials[each]().value), MANY if cloned else FEW
        grows = partial(_grows, sample, runs, best)
        edge = crossing(grows, edge, factor=1.02, tolerance=0.011, highest=highest).middle
    if not 0 < edge < math.inf:
        found = f"none found up to {highest:.3g}" if edge else "grows at every value tried"
        return Estimate(edge, 0.0, f"sampled: {found}")

    here = sample(edge, runs, best)()
    for distance in _DISTANCES:  # Deep bursts set in abruptly, and not in every sample.
        beyond = sample(edge * (1 + distance), runs, best)()
        if beyond.value > max(here.value, 0) + beyond.error:
            break
    slope = max((beyond.value - here.value) / distance, 1e-300)  # Per relative change.
    shift = float(np.clip(here.value / slope, -0.006, 0.006))
    value = edge * (1 - shift)
    error = edge * min(math.hypot(here.error / slope, shift / 2, distance - _DISTANCES[0]), 0.25)
    if not cloned:
        return Estimate(value, error, "sampled")

    cheaper = [sample(value, FEW, proposal) for proposal in proposals]
    leeway = _AGREEMENT * slope + min(4 * here.error, _AGREEMENT * slope)
    confirming = sum(abs(wait().value) < leeway for wait in cheaper)
    same_paths = here.rarity < beyond.rarity / 10
    reachable = dynamics.within_reach and distance == _DISTANCES[0] and best != TILTS[-1]
    # Tilts confirm each other, but nothing else reaches what the shift does.
    needed = 1 if best == "shift" else min(2, len(proposals))
    settled = same_paths and reachable and confirming >= needed and error < _PRECISE * value
    return described(value, error, here if same_paths else beyond, None if settled else "upper")


def _grows(sample: Sampler, runs: int, proposal: Proposal, value: float) -> float:
    """Loud input is noisier than a small step's decay, so it must show growth clearly."""
    rate = sample(value, runs, proposal)()
    return side(rate.value > (0 if proposal == 1 else 1 if runs == MANY else 2) * rate.error)


def _lowest_crossing(
    sample: Sampler, guess: float, highest: float, proposals: tuple[Proposal, ...]
) -> float:
    find = partial(crossing, tolerance=0.02, highest=highest)
    edge = find(partial(_grows, sample, FEW, proposals[0]), guess).middle
    for proposal in proposals[1:]:
        grows = partial(_grows, sample, FEW, proposal)
        if edge and grows(lower := min(edge, highest) / 1.005) > 0:
            edge = find(grows, lower / 1.02, factor=1.04).middle
    return edge


def described(value: float, error: float, rate: Rate, bound: Bound) -> Estimate:
    """An estimate that says how rare the paths behind it are, and which way it may still move."""
    method = f"sampled by particles, on paths of probability near {probability(rate.rarity)}"
    if bound:
        method = f"{bound} estimate, which more particles may move; {method}"
    return Estimate(value, error, method, bound=bound)

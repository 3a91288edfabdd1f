"""The lengths that a season may have."""

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import Kernel
from adaptlab.dsp.convolution import correlate
from adaptlab.dsp.level import powers


def likely(x: Array) -> set[int]:
    """Up to two lengths, each held at least twice, at which `x` is more like itself than by chance.

    A wandering level hides a season in the signal, and noise hides it in the signal's changes.
    """
    lengths = set()
    for view in (x, x[1:] - x[:-1]):
        known = ~np.isnan(view)
        view = np.where(known, view - view[known].sum() / max(known.sum(), 1), 0)
        products = correlate(np.concatenate([view, np.zeros(len(view))]), view).real
        lengths.add(_best_length(products.copy(), powers(view).cumsum(), len(x) // 2))
    return lengths - {0}


@Kernel
def _best_length(products: Array, energy: Array, longest: int) -> int:
    """By the variance among samples that are whole seasons apart, with a price on each phase."""
    samples, best, least = len(energy), 0, 0.0
    for season in range(2, longest + 1):
        squares, pairs = 0.0, 0
        for lag in range(season, samples, season):
            squares += energy[samples - lag - 1] + energy[-1] - energy[lag - 1] - 2 * products[lag]
            pairs += samples - lag
        share = squares / (2 * pairs) / (energy[-1] / samples)
        score = samples * np.log(abs(share) + 1e-9) + 2 * season
        if score < least:
            best, least = season, score
    return best

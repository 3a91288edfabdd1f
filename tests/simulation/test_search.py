import math

import numpy as np
import pytest

from adaptlab.simulation.search import crossing, side


@pytest.mark.parametrize("seed", range(20))
def test_it_finds_a_noisy_crossing_from_values_or_from_sides_alone(seed):
    rng = np.random.default_rng(seed)
    root, slope = 10 ** rng.uniform(-4, 4), rng.uniform(0.3, 5)

    def function(x):
        return slope * (math.log(x / root) + rng.uniform(-0.01, 0.01))

    for each in (function, lambda x: side(function(x) > 0)):
        assert crossing(each, 1.0, tolerance=0.01).middle == pytest.approx(root, rel=0.02)


def test_it_says_on_which_side_a_missing_crossing_lies():
    assert crossing(lambda x: side(False), 1.0, tolerance=0.01, highest=50).high == math.inf
    assert crossing(lambda x: side(True), 1.0, tolerance=0.01).low == 0
    assert crossing(lambda x: -1.0, 1.0, tolerance=0.01).high == math.inf

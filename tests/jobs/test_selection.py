import numpy as np
import pytest

import adaptlab as al
from adaptlab.jobs.selection import block_losses, choose, gain

LEVEL = np.random.default_rng(0).exponential(size=16)
SWING = np.resize([1.0, -1.0], 16)


def winner(*losses, **options):
    return choose(range(len(losses)), losses.__getitem__, **options).winner


def test_block_losses():
    error = np.array([[1, 1j], [1, 1], [2, 2j], [0, 0]])
    assert block_losses(error, 2).tolist() == [1, 2]
    assert block_losses(error).tolist() == [1, 1, 4, 0]


def test_the_simplest_within_one_standard_error_wins():
    error = 0.1 / np.sqrt(15)
    assert winner(1 + 0.1 * SWING + 0.99 * error, np.ones(16)) == 0
    assert winner(1 + 0.1 * SWING + 1.01 * error, np.ones(16)) == 1


def test_differences_are_paired_so_a_changing_level_hides_nothing():
    assert winner(1.02 * LEVEL, LEVEL) == 1
    assert winner(1.02 * LEVEL, LEVEL, tolerance=0.03) == 0


def test_a_burst_does_not_excuse_itself():
    assert winner(np.r_[1e6, np.full(15, 0.99)], np.ones(16)) == 1


def test_a_diverged_candidate_loses():
    x = np.random.default_rng(0).normal(size=2000)

    def losses_of(step):
        return block_losses(al.LMS(8, step).run(x, x).error) if step else np.full(16, np.nan)

    assert choose([5, None, 0.01], losses_of).winner == 0.01
    with pytest.raises(al.DivergenceError):
        choose([5, None], losses_of)


def test_the_lower_bound_of_a_gain_has_its_stated_confidence():
    errors = np.random.default_rng(1).normal(size=(2000, 2, 320))
    gains = [gain(block_losses(a), block_losses(a + 3 * b)) for a, b in errors]
    assert np.mean([each.db for each in gains]) == pytest.approx(10, abs=0.04)
    too_high = np.mean([each.at_least > 10 for each in gains])
    assert too_high == pytest.approx(0.025, abs=4 * np.sqrt(0.025 / 2000))


def test_gains_at_the_edges():
    assert gain(0 * LEVEL, 0 * LEVEL).db == 0
    assert gain(0 * LEVEL, LEVEL).db == pytest.approx(300)
    assert gain(np.ones(1), np.full(1, 100)).at_least < 0

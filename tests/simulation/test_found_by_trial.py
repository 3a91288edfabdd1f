"""What a rule does not declare, a study finds out by trying it."""

import numpy as np
import pytest
from filters.catalogue import regressors
from matplotlib.figure import Figure
from simulation.cases import unit_plant

import adaptlab as al
from adaptlab.filters.rule import describe
from adaptlab.rules import dot

WHITE = al.Scenario(al.White(), unit_plant(4), 0.01)


class Momentum(al.Filter):
    """LMS, if the momentum is zero. Beyond `clip`, errors count no more."""

    step: float = 0.2
    momentum: float = 0.0
    clip: float = np.inf

    def start(self):
        return {"count": 0.0, "velocity": self.zeros(self.size)}

    def update(self, state, x, desired):
        error = desired - dot(state.weights, x)
        push = self.step * min(max(error, -self.clip), self.clip)
        for k in range(len(x)):
            state.velocity[k] = self.momentum * state.velocity[k] + push * x[k]
            state.weights[k] += state.velocity[k]
        state.count += 1
        return error


def test_a_linear_rule_need_not_say_so():
    curve = al.learning_curve(Momentum(4), WHITE, rng=0)
    exact = al.theory.learning_curve(al.LMS(4, 0.2), WHITE, 1000)
    assert exact.final_db == pytest.approx(-12.9, abs=0.05)
    assert curve.true_mean.final_db == pytest.approx(exact.final_db, abs=1)
    assert "overflow" not in curve.verdict


def test_the_state_that_scales_is_found_and_so_is_a_bend():
    assert describe(Momentum(4, 0.1, 0.5)).symmetries.scaled == (
        "weights",
        "velocity",
    )
    assert not describe(Momentum(4, clip=1e6)).symmetries.scaling
    with pytest.raises(ValueError, match="not linear"):
        al.growth(Momentum(4, clip=1e6), WHITE)


def test_a_rule_with_state_of_its_own_is_followed_past_the_range_of_a_float():
    scenario = al.Scenario(al.White(1.0, "binary"), [1.0])
    curve = al.learning_curve(Momentum(1, 5.0, 0.5), scenario, 1000, 16, track="count", rng=0)
    growth = abs(np.roots([1, -(1 + 0.5 - 5.0), 0.5])).max()
    assert np.diff(curve.mse_db[100:]) == pytest.approx(20 * np.log10(growth))
    assert curve.trajectories["count"] == pytest.approx(np.arange(1000))


PERIODIC = al.Scenario(al.Recorded([3.0, -1, -1]), [1.0, 0.5, 0.2], 0.01)


def test_a_filter_that_is_unstable_at_every_step():
    limits = al.step_limits(al.SignData(3), PERIODIC, rng=0)
    assert limits.mean.value == limits.almost_sure.value == limits.mean_square.value == 0
    # E sign(x) xᵀ has the eigenvalue −1/3.
    growth = al.growth(al.SignData(3, 1e-4), PERIODIC, rng=0)
    assert growth.typical.value == pytest.approx(2e-4 / 3, rel=0.01)
    assert al.sweep(al.SignData(3), PERIODIC, step=[1e-7], rng=0).mse[0] == np.inf
    with pytest.raises(ValueError, match="no step is stable"):
        al.design(al.SignData(3), PERIODIC, rng=0)


def test_a_leak_cures_it():
    assert al.sweep(al.SignData(3, leak=0.5), PERIODIC, step=[0.01], rng=0).settled[0]


def test_so_is_filtered_x_with_a_model_over_a_quarter_turn_out():
    # A model that is one sample late is right at low frequencies, and turned round at high ones.
    wrong = al.FilteredX(8, secondary=[0, 1.0], estimate=[0, 0, 1.0])
    scenario = al.Scenario(al.White(), [0, 0, 1.0], 0.01)
    with pytest.raises(ValueError, match="no step is stable"):
        al.design(wrong, scenario, rng=0)


@pytest.mark.parametrize("seed", range(3))
def test_noise_in_a_small_eigenvalue_is_not_taken_for_instability(seed):
    scenario = al.Scenario(al.AR([1.98, -0.9801]), [1.0], 0.01)
    assert al.sweep(al.SignData(8), scenario, step=[1e-3], runs=256, rng=seed).mse[0] < 0.1


class TwoOutputs(al.Filter):
    step: float = 0.05
    by_output: bool = False

    @property
    def output_count(self):
        return 2

    def start(self):
        return {"weights": self.zeros(2 * self.size)}

    def update_outputs(self, state, x, desired, error, blind):
        for o in range(2):
            first, hop = (o * len(x), 1) if self.by_output else (o, 2)
            error[o] = desired[o]
            for k in range(len(x)):
                error[o] -= state.weights[first + hop * k] * x[k]
            for k in range(len(x)):
                state.weights[first + hop * k] += self.step * error[o] * x[k]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("by_output", [False, True])
def test_a_rule_with_several_outputs_has_a_weight_error(by_output, flat):
    def scenario(own_order):
        def draw(rng, steps):
            plant, x = rng.normal(size=(3, 2)), rng.normal(size=steps)
            d = regressors(x, 3) @ plant + rng.normal(0, 0.1, (steps, 2))
            return x, d, (plant.T if by_output else plant).ravel() if own_order else plant

        return al.Scenario.generated(draw)

    own = al.learning_curve(TwoOutputs(3, by_output=by_output), scenario(flat), 100, 32, rng=0)
    built_in = al.learning_curve(al.LMS(3, 0.05), scenario(False), 100, 32, rng=0)
    assert own.weight_error == pytest.approx(built_in.weight_error)
    assert own.band("weight_error") == pytest.approx(built_in.band("weight_error"))
    assert own.emse == pytest.approx(built_in.emse)


def test_a_legend_names_whatever_differs():
    family = [
        al.NLMS(4),
        al.NLMS(4, leak=0.01),
        al.NLMS(4, regularization=0.5),
        al.LMS(4, 0.1),
        al.FilteredX(4, 0.01, secondary=[1.0, 0.5]),
        al.FilteredX(4, 0.01, secondary=[1.0, 0.2]),
    ]
    axes = al.learning_curves(family, WHITE, 5, 16, rng=0).plot(Figure().add_subplot())
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels[0] == "NLMS(taps=4, step=0.5, leak=0, regularization=default)"
    assert labels[1] == "NLMS(taps=4, step=0.5, leak=0.01, regularization=default)"
    assert labels[3] == "LMS(taps=4, step=0.1)"
    assert "secondary=[1, 0.2]" in labels[5]


def test_a_tone_with_no_noise_can_be_studied():
    scenario = al.Scenario(al.Tones([0.25]), [1.0, 0.5])
    curve = al.learning_curve(al.NLMS(2, 0.5, 0), scenario, 9, 96, rng=0)
    # Successive regressors are orthogonal, so two steps halve the whole weight error.
    assert curve.weight_error[::2] == pytest.approx(1.25 * 0.25 ** np.arange(5))
    with pytest.raises(ValueError, match="never excites"):  # A rate of zero is no divergence.
        al.growth(al.LMS(4, 0.1), scenario)

"""A user's rule gets everything that a built-in one does, and clear errors."""

import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from filters.catalogue import PLANT, regressors, system
from scipy.signal import lfilter

import adaptlab as al
from adaptlab.filters.base import Signal
from adaptlab.filters.rule.lanes import LanesRule
from adaptlab.rules import RuleError, add_conjugate, dot, energy

SCENARIO = al.Scenario(al.AR([0.5]), PLANT, noise=1e-3)


class Mine(al.Filter):
    step: float | None = None
    linear = True

    def update(self, state, x, desired):
        error = desired - dot(state.weights, x)
        for k in range(len(x)):
            state.weights[k] += self.step * error * x[k].conjugate()
        return error


@pytest.mark.parametrize("plant", [PLANT, 1j * PLANT])
def test_it_streams_like_its_twin(plant):
    x, d = system(500, plant)
    np.testing.assert_allclose(Mine(4, 0.05).run(x, d).error, al.LMS(4, 0.05).run(x, d).error)


class Quick(al.NLMS):
    """All that the manual says will work in lanes."""

    def start(self):
        return {"level": 0, "count": 0, "last": self.zeros(self.size)}

    def gain(self, state, x, error):
        state.level += 0.1 * (np.clip(abs(error), 0, 1) - state.level)
        return self.step * math.tanh(state.level) / (1 + energy(x))

    def update(self, state, x, desired):
        error = desired - x @ state.weights
        state.count += 1
        if state.count > 2:
            add_conjugate(state.weights, self.gain(state, x, error) * error, x)
        for k in range(len(x)):
            state.last[k] = max(x[k], state.last[k])
        return error


@pytest.mark.parametrize("rule", [Mine, Quick])
def test_loops_and_primitives_run_in_lanes(rule):
    assert LanesRule(rule(4, 0.1).prepared(Signal())).in_lanes


def test_it_meets_the_same_runs_as_its_twin():
    mine, twin = (al.learning_curve(f(4, 0.1), SCENARIO, 40, 2000, rng=0) for f in (Mine, al.LMS))
    np.testing.assert_allclose(mine.mse, twin.mse, rtol=1e-6)


def test_it_can_be_designed_and_compared():
    mine, twin = (al.design(f(4), SCENARIO, 0.1, 0.01, 300, rng=0) for f in (Mine, al.LMS))
    assert mine.filter.step == pytest.approx(twin.filter.step, rel=1e-3)
    first, second = al.compare([Mine(4), al.LMS(4)], SCENARIO, rng=0).ranking
    assert first.learning_time.value == pytest.approx(second.learning_time.value, rel=0.1)


def test_redefining_it_in_a_notebook_takes_effect():
    cell = "class Cell(al.Filter):\n def update(self, state, x, desired):\n  return twist(desired)"
    notebook = {"al": al, "__name__": "__main__"}
    exec(cell, notebook)
    for gain in (2, 3):
        exec(f"def twist(value):\n return {gain} * value", notebook)
        assert notebook["Cell"](1).run([1.0], [1.0]).error[0] == gain


class ZeroAttracting(al.Filter):
    step: float = 0.05

    def update(self, state, x, desired):
        error = desired - x @ state.weights
        state.weights += self.step * error * np.conj(x) - 1e-4 * np.sign(state.weights)
        return error


class Combination(al.Filter):
    def start(self):
        return {"fast": np.zeros(self.taps), "slow": np.zeros(self.taps), "a": 0}

    def update(self, state, x, desired):
        share = 1 / (1 + np.exp(-state.a))
        quick, calm = state.fast @ x, np.dot(state.slow, x)
        error = desired - (share * quick + (1 - share) * calm)
        state.fast = state.fast + 0.1 * (desired - quick) * x
        state.slow[:] += 0.01 * (desired - calm) * x
        state.a = np.clip(state.a + 10 * error * (quick - calm) * share * (1 - share), -4, 4)
        return error


class MEstimate(al.Filter):
    step: float = 0.05

    def start(self):
        return {"recent": [1] * 9, "rejected": 0}

    def update(self, state, x, desired):
        error = desired - state.weights @ x
        state.recent = np.roll(state.recent, 1)
        state.recent[0] = error**2
        if abs(error) < 2.576 * np.sqrt(1.483 * np.median(state.recent)):
            state.weights += self.step * error * x
        else:
            state.rejected += 1
        return error


class Projection(al.Filter):
    step: float = 0.2
    linear = True
    scaled_state = ("d",)

    def start(self):
        return {"X": self.zeros(2, self.taps), "d": self.zeros(2)}

    def update(self, state, x, desired):
        state.X[1:], state.d[1:] = state.X[:-1], state.d[:-1]
        state.X[0], state.d[0] = x, desired
        errors = state.d - state.X @ state.weights
        gram = state.X @ state.X.conj().T + 0.1 * np.eye(2)
        state.weights += self.step * state.X.conj().T @ np.linalg.solve(gram, errors)
        return errors[0]


def plain_loop(filter, rows, desired):
    """The rule's own Python, on nothing but NumPy."""
    start = {"weights": np.zeros(filter.taps)} | filter.start()
    state = SimpleNamespace(**{name: 1.0 * np.array(value) for name, value in start.items()})
    return np.array([filter.update(state, *sample) for sample in zip(rows, desired, strict=True)])


@pytest.mark.parametrize("rule", [ZeroAttracting, Combination, MEstimate, Projection])
def test_a_rule_written_for_numpy_matches_a_plain_loop_in_streams_and_in_studies(rule, capsys):
    filter, (x, d) = rule(4), system(400)
    np.testing.assert_allclose(
        filter.run(x, d).error, plain_loop(filter, regressors(x, 4), d), atol=1e-9
    )

    rng, runs, steps = np.random.default_rng(0), 150, 120
    lines = [regressors(rng.normal(size=steps + 3), 4)[3:] for _ in range(runs)]
    squares = (
        np.array(
            [
                plain_loop(filter, rows, rows @ PLANT + 0.03 * rng.normal(size=steps))
                for rows in lines
            ]
        )
        ** 2
    )
    scenario = al.Scenario(al.White(), PLANT, noise=0.03**2)
    curve = al.learning_curve(filter, scenario, steps, 3000, method="ensemble", rng=0)
    expected = squares.reshape(runs, 6, -1).mean(axis=2)
    gap = curve.mse.reshape(6, -1).mean(axis=1) - expected.mean(axis=0)
    assert all(abs(gap) < 4.5 * expected.std(axis=0) / np.sqrt(runs))
    notice = capsys.readouterr().err
    assert f"{rule.__name__} is simulated one run at a time" in notice
    assert "test_rules.py, line" in notice


class Branching(al.LMS):
    def influence(self, state, error):
        if abs(error) > 1e9:
            return 0 * error
        return error


def test_one_run_at_a_time_meets_the_same_runs_as_lanes_and_names_the_cause(capsys):
    scenario = al.Scenario(al.AR([0.5]), 1j * PLANT, noise=1e-3)
    slow, quick = (
        al.learning_curve(f(4, 0.1), scenario, 40, 50, method="ensemble", rng=0)
        for f in (Branching, al.LMS)
    )
    np.testing.assert_allclose(slow.mse, quick.mse, rtol=1e-9)
    assert "`if abs(error) > 1e9:`" in capsys.readouterr().err


class Forgetful(Mine):
    def update(self, state, x, desired):
        return desired - state.last  # The culprit.


class Undeclared(Mine):
    def update(self, state, x, desired):
        state.last = desired  # The culprit.
        return desired


class Foreign(Mine):
    def update(self, state, x, desired):
        return desired - np.polyfit(x, x, 1)[0]  # The culprit.


class Overrunning(Mine):
    def update(self, state, x, desired):
        state.weights[len(x)] += desired  # The culprit.
        return desired


class Counting(Mine):
    def start(self):
        return {"log": np.zeros(37), "count": 0}

    def update(self, state, x, desired):
        state.log[state.count] = desired  # The culprit.
        state.count += 1
        return desired


class Unequal(Mine):
    def update(self, state, x, desired):
        return desired - dot(state.weights, x[1:])  # The culprit.


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (Forgetful, "last is unknown. State must be declared in start"),
        (Undeclared, "last is unknown"),
        (Foreign, "polyfit"),
        (Overrunning, "index 4 is out of bounds"),
        (Counting, "at sample 37(.|\n)*index 37 is out of bounds"),
        (Unequal, "size 3 is different from 4"),
    ],
)
def test_a_faulty_rule_is_shown_its_line_and_the_cause(rule, cause):
    attempts = [lambda: rule(4, 0.1).run(*system(100))]
    if rule in (Forgetful, Counting):
        attempts.append(lambda: al.learning_curve(rule(4, 0.1), SCENARIO, 100, 16))
    for attempt in attempts:
        with pytest.raises(RuleError, match=cause) as caught:
            attempt()
        place, line, _ = str(caught.value).splitlines()
        assert "test_rules.py, line" in place
        assert line.endswith("# The culprit.")


class Recursive(al.Filter):
    """Output-error LMS with one pole and an offset, which `weights` does not hold."""

    step: float = 0.02

    def start(self):
        return {"pole": 0, "offset": 0.0, "last": self.zeros(1)}

    def update(self, state, x, desired):
        y = dot(state.weights, x) + state.pole * state.last[0] + state.offset
        error = desired - y
        add_conjugate(state.weights, self.step * error, x)
        state.pole += self.step * error * state.last[0]
        state.offset += self.step * error
        state.last[0] = y
        return error


@pytest.mark.parametrize("rule", [Recursive, Combination])
def test_frozen_it_keeps_its_own_output_and_learns_nothing(rule):
    x = np.random.default_rng(0).normal(size=6000)
    d = lfilter([1], [1, -0.5], x + 0.3) if rule is Recursive else lfilter(PLANT, 1, x)
    stream = rule(1 if rule is Recursive else 4).stream()
    stream.process(x[:5000], d[:5000])
    stream.frozen = True
    np.testing.assert_allclose(stream.process(x[5000:], -d[5000:]).output[20:], d[5020:], atol=1e-2)


def test_plain_python_can_be_stepped_through():
    seen = []

    class Traced(al.LMS):
        def influence(self, state, error):
            seen.append((error, state.weights.copy()))
            return error

    Traced(1, 0.5).run([1, 1], [4, 4], compiled=False)
    assert seen == [(4, [0]), (2, [2])]


def test_a_false_claim_of_linearity_is_refused():
    class Bent(al.SignError):
        linear = True

    with pytest.raises(TypeError, match="declares linear = True"):
        al.learning_curve(Bent(4, 0.01), SCENARIO, 10, 16)


def test_a_rule_without_an_update_is_refused():
    with pytest.raises(TypeError, match="must define update"):
        al.Filter(4).run([1.0], [1.0])


def test_first_weights_take_the_signals_type_and_must_fit_a_built_in_update():
    class Primed(al.LMS):
        def start(self):
            return {"weights": [1, 2]}

    x = np.ones(20, np.float32)
    assert (
        not Primed(2, 0.1)
        .run(x, np.convolve(x, np.float32([1, 2]))[:20], compiled=False)
        .error.any()
    )
    with pytest.raises(ValueError, match="must give 3 weights"):
        Primed(3, 0.1).run(x, x)


class Momentum(al.Filter):
    def start(self):
        return {"old": self.zeros(self.size)}

    def update(self, state, x, desired):
        w = state.weights
        error = desired - x @ w
        state.weights = w + 0.02 * error * x.conj() + 0.5 * (w - state.old)
        state.old = w
        return error


def test_an_old_array_keeps_its_values():
    x, d = system(300)
    expected = plain_loop(Momentum(4), regressors(x, 4), d)
    assert abs(expected - al.LMS(4, 0.02).run(x, d).error).max() > 0.1
    for compiled in (True, False):
        np.testing.assert_allclose(Momentum(4).run(x, d, compiled=compiled).error, expected)
        inside = al.Constrained(Momentum(4), [[1, 1, 1, 1]], [1]).run(x, d, compiled=compiled)
        np.testing.assert_allclose(inside.weights, PLANT, atol=0.02)
    assert list(Momentum(4).stream().state) == ["weights", "reference_power", "old"]

    # With no noise and input of ±1, one tap has the same error in every run.
    scenario = al.Scenario(al.White(distribution="binary"), [1.0])
    curve = al.learning_curve(Momentum(1), scenario, 50, 16, method="ensemble", rng=0)
    np.testing.assert_allclose(curve.mse, plain_loop(Momentum(1), np.ones((50, 1)), [1] * 50) ** 2)


class Sharing(Momentum):
    def update(self, state, x, desired):
        error = desired - x @ state.old
        state.weights += 0.05 * error * x
        if x[0] > 1.5:
            state.old = state.weights
        return error


@pytest.mark.parametrize("compiled", [True, False])
def test_two_names_for_one_array_stay_so_across_blocks_and_copies(compiled):
    (x, d), stream, errors = system(200), Sharing(4).stream(compiled=compiled), []
    for n in range(0, 200, 10):
        stream = pickle.loads(pickle.dumps(stream)).copy()
        errors.extend(stream.process(x[n : n + 10], d[n : n + 10]).error)
    np.testing.assert_allclose(errors, plain_loop(Sharing(4), regressors(x, 4), d))


class Decaying(Mine):
    def update(self, state, x, desired):
        self.step *= 0.99  # The culprit.
        return desired


class Scribbling(Mine):
    @property
    def table(self):
        return np.ones(3)

    def update(self, state, x, desired):
        self.table[0] += desired  # The culprit.
        return desired


class Squashing(Mine):
    def update(self, state, x, desired):
        x /= 1 + x @ x  # The culprit.
        return desired - x[1]


class Short(Mine):
    def update(self, state, x, desired):
        state.weights += desired * x[:2]  # The culprit.
        return desired


class Long(Mine):
    def update(self, state, x, desired):
        state.weights[:2] += desired * x  # The culprit.
        return desired


class Growing(Mine):
    def update(self, state, x, desired):
        state.weights = np.append(x, desired)  # The culprit.
        return desired


class Silent(Mine):
    def update(self, state, x, desired):  # The culprit.
        state.weights[0] += desired


class Cutting(Mine):
    def start(self):
        return {"recent": np.full(3, 1)}

    def update(self, state, x, desired):
        state.recent[0] = desired  # The culprit.
        return desired


class Masking(Mine):
    """A record holds booleans as integers, and nothing but the trial notices."""

    def start(self):
        return {"mask": np.array([True, False, True, False]), "total": 0.0}

    def update(self, state, x, desired):
        state.total += x[state.mask].sum()  # The culprit.
        state.weights[0] = desired
        return desired


@pytest.mark.parametrize(
    ("rule", "cause", "in_numpy_too"),
    [
        (Decaying, r"cannot change its parameters.*start\(\)", True),
        (Scribbling, "cannot change its parameters", True),
        (Squashing, "cannot change .* x", False),
        (Short, r"broadcast together with shapes \(4,\) \(2,\)", True),
        (Long, r"broadcast together with shapes \(2,\) \(4,\)", True),
        (Growing, "keep the shape", True),
        (Silent, "update must return a value", True),
        (Cutting, "integers would cut", False),
        (Masking, "differs from NumPy(.|\n)*at sample 0, total is", False),
    ],
)
def test_what_would_not_mean_what_it_does_in_numpy_is_refused(rule, cause, in_numpy_too):
    filter, (x, d) = rule(4, 0.1), system(100)
    attempts = [lambda: filter.run(x, d)] + in_numpy_too * [
        lambda: filter.run(x, d, compiled=False)
    ]
    if rule in (Decaying, Short, Masking):
        attempts.append(lambda: al.learning_curve(filter, SCENARIO, 100, 16))
    for attempt in attempts:
        with pytest.raises(RuleError, match=cause) as caught:
            attempt()
        assert caught.value.source.endswith("# The culprit.")


def test_in_plain_python_a_changed_regressor_leaves_the_delay_line_alone():
    filter, (x, d) = Squashing(4, 0.1), system(50)
    expected = plain_loop(filter, regressors(x, 4), d)
    np.testing.assert_allclose(filter.run(x, d, compiled=False).error, expected)


def test_the_trial_prints_nothing_for_the_rule(capsys):
    class Loud(al.Filter):
        def update(self, state, x, desired):
            print(desired)
            return desired

    Loud(1).run([1.0], [2.5])
    assert capsys.readouterr().out == "2.5\n"


def test_plain_python_needs_no_compiler():
    class Chatty(al.Filter):
        def start(self):
            return {"total": 0}

        def update(self, state, x, desired):
            state.total += float(f"{desired:.1f}")
            return desired

    stream = Chatty(1).stream(compiled=False)
    stream.process([1, 1], [0.52, 0.21])
    assert stream.copy().state["total"] == pytest.approx(0.7)


class Touchy(al.Filter):
    """Its error is rounding error, made large, and a random number."""

    dither: float = 0.0

    def update(self, state, x, desired):
        state.weights[0] = np.sign(x @ x / 3 - (x[::-1] / 3) @ x[::-1])
        return desired + self.dither * np.random.random()  # noqa: NPY002


@pytest.mark.parametrize("dither", [0.0, 1.0])
def test_the_trial_blames_no_rule_for_rounding_or_chance(dither):
    x, d = system(50)
    assert abs(Touchy(16, dither).run(x, d).error - d).max() <= dither

"""A user's rule means in C what it means in NumPy, or is refused at its line."""

import math
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from exporting.compiling import Compiled
from filters.catalogue import PLANT, regressors, system

import adaptlab as al
from adaptlab.rules import RuleError, add_scaled, copy, dot, push


class Rule(al.Filter):
    """With `respond` given, and no whole numbers in the state, nothing need go through Numba."""

    step: float = 0.05

    def start(self):
        vectors = {name: self.zeros(self.taps) for name in ("old", "spare")}
        return vectors | {"X": self.zeros(2, self.taps), "d": self.zeros(2), "a": self.zeros()}

    def respond(self, state, x):
        return x @ state.weights


def plain_loop(filter, x, d):
    start = {"weights": filter.zeros(filter.taps)} | filter.start()
    state = SimpleNamespace(**{name: np.array(value, d.dtype)[()] for name, value in start.items()})
    rows = regressors(x, filter.taps)
    return np.array([filter.update(state, *sample) for sample in zip(rows, d, strict=True)])


class Projection(Rule):
    def update(self, state, x, desired):
        state.X[1:], state.d[1:] = state.X[:-1], state.d[:-1]
        state.X[0], state.d[0] = x, desired
        errors = state.d - state.X @ state.weights
        gram = state.X @ state.X.conj().T + 0.1 * np.eye(2)
        state.weights += self.step * state.X.conj().T @ np.linalg.solve(gram, errors)
        state.X -= 0.01 * np.outer(state.d, np.sign(x)) / (1 + np.linalg.norm(x))
        return errors[0] + np.vdot(x[::-1], state.weights) * np.exp(1j * np.angle(desired))


class Momentum(Rule):
    def update(self, state, x, desired):
        w = state.weights
        error = desired - w @ x
        state.weights = w + self.step * error * x + 0.5 * (w - state.old)
        state.old = w
        spare = state.spare + x
        state.spare = spare
        spare *= 0.5
        state.X[0], state.X[1] = state.spare, state.X[0]
        return error + state.X[1].sum()


class Overlaps(Rule):
    def update(self, state, x, desired):
        spare = state.spare
        spare += x
        state.spare = spare
        spare[1:] = spare[:-1]
        spare -= spare[0] / 2
        spare += 0.1 * spare[::-1]
        add_scaled(spare[1:], 0.3, spare[:-1])
        copy(spare[1:], spare)
        state.old = np.roll(np.append(desired, state.old[:-1]), -1)
        state.old[np.argmax(abs(x))] += np.sort(x)[1] * spare.argmin()
        return dot(spare, state.old) + np.median(x) + np.median(x[1:]) + x.max() - np.std(x)


def halves(value, at=0.5):
    return value * at, np.array([value, 1 - at])


@numba.vectorize
def soft(value):
    return value / (1 + abs(value))


class Order(Rule):
    """Python works from left to right, and stops as soon as it knows."""

    def bump(self, state):
        state.a = state.a / 2 + 1
        return state.a

    def update(self, state, x, desired):
        total = state.a * self.bump(state) + self.bump(state) / self.bump(state)
        state.a += self.bump(state) * desired
        if desired > 0 and self.bump(state) > 2:
            total += 1
        elif not -0.5 < desired + x[0] <= 0.5:
            total = self.bump(state) if x[0] > 0 else -state.a
        state.a = np.clip(state.a, -3, 3)
        while self.bump(state) > 2.1:
            total -= 1
        a, b = halves(total, at=0.25)
        for k, (sample, weight) in enumerate(zip(x, b)):  # noqa: B905
            a, total = total, a + k * sample * weight
        direction = x.copy()
        if desired > 0.3:
            direction = soft(x) ** 2
        return total + a + np.where(direction > 0, direction, 0).sum() + (x[1] or 1.0)


class Whole(Rule):
    def update(self, state, x, desired):
        k, size = math.floor(5 * desired), 1
        for _ in range(3):
            size *= 1000 * k + 7
        for shift in (1, 3):
            size += (k << shift) + (k >> shift) + (k & 6) + (~k ^ shift)
        push(state.old, k // 3 + k % 3 + 7 // (2 * k + 1) + desired % 0.3 + int(2 * desired))
        first = -1
        for n in reversed(range(len(x))):
            if x[n] > 0.5:
                first = n
                break
        part = x[k % 3 - 1 : k]
        return size / 1e9 + x[first] + state.old[k % 7 - 4] + part @ part + len(part) + abs(k)


class Names(Rule):
    """*/ Neither these words /* nor the names below may break out. ??/"""

    μ: float = 0.01
    nan: float = 2.0

    def start(self):
        return {"int": 0.0, "α": 0.0, "alpha": 1.0, "errno": 0.0}

    def dot(self, double, register):
        return double * register

    def update(self, state, x, desired):
        # Nor may a comment */ that ends in a backslash \
        cos, sqrt, dot, I, size_t, _0 = 1, 2, x @ x, 3, 4, 5  # noqa: E741
        state.int, state.α = state.alpha + math.cos(dot) * cos, math.sqrt(dot) * sqrt
        state.errno += self.dot(self.μ, self.nan) * I * size_t * _0
        out_of_range = x[int(desired > 0)]
        return state.int + state.α + state.errno + out_of_range


@pytest.mark.parametrize("rule", [Projection, Momentum, Overlaps, Order, Whole, Names])
def test_it_does_what_the_same_lines_do_in_numpy(rule, tmp_path):
    x, d = system(300, 1j * PLANT if rule is Projection else PLANT)
    with Compiled(rule(4), tmp_path, dtype=d.dtype) as c:
        np.testing.assert_allclose(c.process(x, d), plain_loop(rule(4), x, d), rtol=1e-9)
        assert c.status == 0


def test_a_rule_whose_output_only_update_knows_can_drive_a_control_loop(tmp_path):
    class Feedback(al.Filter):
        def start(self):
            return {"last": 0.0, "seen": 0}

        def update(self, state, x, desired):
            state.last = dot(state.weights, x) + 0.5 * x[0] * x[1]
            state.seen += 1
            add_scaled(state.weights, (desired - state.last) / (9 + state.seen), x)
            return desired - state.last

    (x, d), stream = system(50), Feedback(4).stream(compiled=False)
    with Compiled(Feedback(4), tmp_path) as c:
        for n in range(50):
            output = stream.output(x[n : n + 1])
            np.testing.assert_allclose(c.output(x[n]), output, atol=1e-12)
            if n % 5:
                stream.learn(d[n] - output)
                c.learn(d[n] - output)


def test_an_index_out_of_range_is_reported_and_touches_no_memory(tmp_path):
    class Wild(Rule):
        def update(self, state, x, desired):
            state.old[int(desired)] = 1.0
            return desired

    with Compiled(Wild(4), tmp_path) as c:
        for index, status in [(3, 0), (-4, 0), (4, 2), (-5, 2), (2**32, 2)]:
            c.init()
            c.process(np.ones(1), np.array([index]))
            assert c.status == status


class Refused(Rule):
    """Each method has one line that must be refused, which ends with the reason."""

    case: str = ""

    def update(self, state, x, desired):
        if self.case == "a function":
            return np.fft.fft(x)[0].real  # fft has no form in C
        if self.case == "a keyword":
            return state.X.sum(axis=0)[0]  # with axis=
        if self.case == "a comprehension":
            return sum([each for each in x])  # noqa: C416  # has no form in C
        if self.case == "a parameter":
            self.step *= 0.99  # Declare this in start
        if self.case == "the regressor":
            x /= 2  # must not be changed
        if self.case == "lengths":
            state.weights += x[:2]  # but are 4 and 2
        if self.case == "a product":
            return dot(state.weights, x[1:])  # but are 4 and 3
        if self.case == "an index":
            return x[4]  # out of range
        if self.case == "undeclared":
            state.missing = 1.0  # must be declared in start
        if self.case == "complex":
            state.old[0] = 1j * desired  # cannot go into a real array
        if self.case == "a changing size":
            part = 2 * x[: int(desired)]  # must not change as the filter runs
            return part.sum()
        if self.case == "two names":
            state.weights += x
            state.old = state.weights  # gives one array two names
        if self.case == "recursion":
            return self.update(state, x, desired)  # calls itself
        return desired


CASES = "a function,a keyword,a comprehension,a parameter,the regressor,lengths,a product,an index"
CASES += ",undeclared,complex,a changing size,two names,recursion"


@pytest.mark.parametrize("case", CASES.split(","))
def test_what_cannot_be_translated_is_refused_at_its_line(case, tmp_path):
    with pytest.raises(RuleError) as caught:
        al.export(Refused(4, case=case), tmp_path / "f")
    assert caught.value.place.startswith(__file__)
    assert caught.value.source.rpartition("# ")[2] in caught.value.args[1]
    assert not list(tmp_path.iterdir())


def test_a_rule_must_return_its_error_on_every_path(tmp_path):
    class Silent(Rule):
        def update(self, state, x, desired):
            state.a = desired

    class Sometimes(Rule):
        def update(self, state, x, desired):
            if desired > 0:
                return desired
            return None

    for rule, reason in ((Silent, "not nothing"), (Sometimes, "on every path")):
        with pytest.raises(RuleError, match=reason):
            al.export(rule(4), tmp_path / "f")


def test_a_start_that_the_c_could_not_repeat_at_another_level_is_refused(tmp_path):
    class Loaded(al.NLMS):
        def start(self):
            return {"loading": 1 + self.signal.power}

    with pytest.raises(RuleError, match="loading"):
        al.export(Loaded(4), tmp_path / "f")

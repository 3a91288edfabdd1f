"""A rule means what its lines mean in NumPy, or it is refused. The rules here are made up."""

import linecache
import random
from types import SimpleNamespace

import numpy as np
import pytest
from filters.catalogue import regressors, system

import adaptlab as al
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.base import Signal
from adaptlab.filters.rule import trial
from adaptlab.filters.rule.lanes import LanesRule
from adaptlab.rules import RuleError

TAPS, SAMPLES = 4, 80
FIELDS = ["state.weights", "state.a", "state.b"]
TEMPLATE = """
class MadeUp(al.Filter):
    step: float = 0.05

    def start(self):
        return dict(a=np.full(4, 0.1), b=np.arange(4) / 9, m=np.eye(4) / 2, s=0, count=0)

    def helper(self, state, given):
        {helper}

    def update(self, state, x, desired):
        p, q = state.weights, 0.5 * x
        e = desired - x @ (state.weights + 0.1 * state.a - 0.1 * state.b)
        state.count += 1
        {body}
        state.weights += self.step * e * x
        return e + 0.01 * (state.s + p[0] - q[1] + state.m[1, 2])
"""


def statement(rng, names):
    def name():
        return rng.choice(FIELDS + names)

    def view():
        return rng.choice(["{}", "{}", "{}", "{}[:]", "{}[::-1]"]).format(name())

    def value():
        forms = [view(), view(), f"{name()}.copy()", f"0.5 * {view()} + 0.1 * np.tanh({name()})"]
        forms += [f"np.roll({name()}, 1)", f"state.m @ {name()}", "state.m[1]", "state.m[:, 2]"]
        return rng.choice(forms + ["x"] * ("p" in names))

    def part(length):
        start = rng.randrange(TAPS - length + 1)
        return f"{name()}[{start}:{start + length}]"

    n, operator = rng.randint(1, 3), rng.choice(["+=", "-=", "="])
    usual = [
        f"{name()} = {value()}",
        f"{rng.choice(FIELDS)} = {value()}",
        f"{name()} = {name()} = {value()}",
        f"{name()}, {name()} = {value()}, {value()}",
        f"{name()} *= 0.9",
        f"{name()} {operator} 0.1 * {value()}",
        f"{name()}[:] = {value()}",
        f"{part(n)} {operator} {part(n)}; state.a *= 0.5",
        f"{name()} -= {view()}; state.b *= 0.5",
        f"np.multiply({view()}, 0.5, {name()})",
        f"{name()}[{rng.randrange(-TAPS, TAPS)}] = state.s",
        f"state.s = 0.5 * state.s + 0.1 * {name()}[1]",
        "state.m = state.m.T",
        f"state.m = 0.5 * state.m + 0.1 * np.outer({name()}, state.a)",
    ]
    wrong = [
        f"{name()} += {part(n + 1 if n < 3 else 2)}",
        f"{part(2)} {operator} {name()}",
        f"{rng.choice(FIELDS)} = {part(n)}",
        "self.step *= 0.99",
        "x *= 0.5" if "p" in names else "given[4] = 0",
    ]
    return rng.choice(wrong if rng.random() < 0.05 else usual)


def made_up(seed):
    """Some statements run only late, where a trial of the first samples can't see them."""
    rng, body = random.Random(seed), []
    for _ in range(rng.randint(2, 5)):
        line = "self.helper(state, p)" if rng.random() < 0.15 else statement(rng, ["p", "q"])
        guard = rng.choice(["", "", "", "if e > 0: ", "if state.count % 60 == 0: "])
        body.append(guard + line)
    source = TEMPLATE.format(helper=statement(rng, ["given"]), body="\n        ".join(body))
    path, scope = f"<rule {seed}>", {"al": al, "np": np, "__name__": "made_up"}
    linecache.cache[path] = len(source), None, source.splitlines(True), path
    exec(compile(source, path, "exec"), scope)
    return scope["MadeUp"], source


def in_numpy(rule, x, d):
    """The errors, or None if NumPy refuses."""
    own = SimpleNamespace(step=0.05)
    own.helper = lambda *arguments: rule.helper(own, *arguments)
    state = SimpleNamespace(weights=np.zeros(TAPS), **rule.start(own))
    try:
        return [rule.update(own, state, *pair) for pair in zip(regressors(x, TAPS), d, strict=True)]
    except (ValueError, IndexError):
        return None


def in_a_study(filter, x, d):
    rule = LanesRule(filter.prepared(Signal()))
    reference = np.tile(np.pad(x, (TAPS - 1, 0))[:, None], (WIDTH, 1, 1))
    return rule.replay(LanesRecord(rule.initial_state(), WIDTH), reference, np.tile(d, (WIDTH, 1)))[
        5
    ]


def in_blocks(filter, x, d, compiled):
    stream = filter.stream(compiled=compiled)
    return np.concatenate(
        [stream.process(x[n : n + 7], d[n : n + 7]).error for n in range(0, 80, 7)]
    )


def verdicts(seed):
    (rule, source), (x, d) = made_up(seed), system(SAMPLES, seed=seed)
    with np.errstate(all="ignore"):
        expected = in_numpy(rule, x, d)
    if expected is not None and not np.max(np.abs(expected)) < 1e3:
        return ["unstable"]
    found = []
    for way in (lambda *a: in_blocks(*a, True), lambda *a: in_blocks(*a, False), in_a_study):
        try:
            errors = way(rule(TAPS), x, d)
        except RuleError as error:
            placed = way is in_a_study or f"<rule {seed}>, line" in error.place
            found.append("refused" if placed else f"{source}\n{error}")
        else:
            assert expected is not None, source
            np.testing.assert_allclose(errors, expected, rtol=1e-7, atol=1e-9, err_msg=source)
            found.append("equal")
    assert set(found) <= {"equal", "refused"}, found
    return found


def test_a_few_equal_numpy_even_with_no_trial(monkeypatch):
    monkeypatch.setattr(trial, "check", lambda *_: None)
    assert [verdicts(seed) for seed in (0, 1)] == [["equal"] * 3, ["refused", "equal", "refused"]]


@pytest.mark.slow
@pytest.mark.parametrize("first", [200, 220])
def test_many_equal_numpy_or_are_refused(first):
    found = [verdicts(seed) for seed in range(first, first + 20)]
    assert found.count(["equal"] * 3) >= 8

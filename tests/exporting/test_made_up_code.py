"""Random nests of loops, branches and assignments give in C what they give in Python."""

import linecache
import random
from types import SimpleNamespace

import numpy as np
import pytest
from exporting.compiling import Compiled
from filters.catalogue import regressors, system

import adaptlab as al

TEMPLATE = """
class MadeUp(al.Filter):
    def start(self):
        return dict(s=0.5, v=np.arange(5.0))

    def respond(self, state, x):
        return 0.0

    def bump(self, state, by):
        state.s = np.tanh(state.s + by)
        state.v[2] = state.s
        return state.s

    def update(self, state, x, desired):
        a, b, i, j = 1, desired, 2, int(3 * desired)
{body}
        return a + b + i + j + state.s + state.v.sum()
"""


def whole(rng, counters, depth=2):
    if not depth or rng.random() < 0.3:
        return rng.choice(
            ["i", "j", "-3", "1", "0", "len(x)", "int(x[1] > 0)", *counters, *counters]
        )
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} // 3 - {}", "{} % 5 * {}", "min({}, {})"]
    forms += ["max({}, {})", "abs({}) - -{}", "({} >> 1) & {}", "{} if b > 0 else {}", "{} or {}"]
    return f"({rng.choice(forms).format(*(whole(rng, counters, depth - 1) for _ in 'ab'))})"


def real(rng, counters, depth=2):
    n, m = whole(rng, counters, 1), whole(rng, counters, 1)
    if not depth or rng.random() < 0.2:
        forms = ["a", "b", "state.s", "0.5", n, f"x[{n} % 8 - 4]", f"state.v[{n} % 5]"]
        return rng.choice([*forms, f"x[{n}:{m}].sum()", f"self.bump(state, {n})"])
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} / (1 + {} ** 2)", "max({}, {})", "-{} * -{}"]
    forms += ["{} if i > j else {}", "np.sin({}) + abs({})"]
    return f"({rng.choice(forms).format(*(real(rng, counters, depth - 1) for _ in 'ab'))})"


def condition(rng, counters):
    first = f"{whole(rng, counters, 1)} {rng.choice(['<', '>=', '=='])} {whole(rng, counters, 1)}"
    second = f"{real(rng, counters, 1)} > 0.123"
    return rng.choice([first, second, f"{first} and {second}", f"not ({second} or {first})"])


def block(rng, counters, depth):
    for _ in range(rng.randint(1, 3)):
        n, r, k = (
            f"{whole(rng, counters)} % 11 - 5",
            f"np.tanh({real(rng, counters)})",
            "klm"[depth],
        )
        simple = [f"a = {r}", f"b += {r}", f"i = {n}", f"i, j = j, {n}", f"a, b = b, {r}", "a = j"]
        simple += [
            f"state.v[i % 5], state.s, i = state.s, {r}, {n}",
            f"b = state.s = {r}",
            "j += 1",
        ]
        simple += [f"if {condition(rng, counters)}: {rng.choice(['break', 'continue'])}"] * bool(
            counters
        )
        if not depth or rng.random() < 0.5:
            yield rng.choice(simple)
        elif rng.random() < 0.5:
            for heading in (f"if {condition(rng, counters)}:", "else:")[: rng.randint(1, 2)]:
                yield heading
                yield from (f"    {line}" for line in block(rng, counters, depth - 1))
        else:
            yield f"for {k} in range({rng.choice(['1', '3', 'i', 'j % 3, 4', 'i, -2, -2'])}):"
            yield from (f"    {line}" for line in block(rng, [*counters, k], depth - 1))


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 100))]
)
def test_it_equals_python(seed, tmp_path):
    rng = random.Random(seed)
    lines = [line for _ in range(4) for line in block(rng, [], 2)]
    source = TEMPLATE.format(body="\n".join(8 * " " + line for line in lines))
    path, scope = f"<code {seed}>", {"al": al, "np": np, "__name__": "made_up"}
    linecache.cache[path] = len(source), None, source.splitlines(True), path
    exec(compile(source, path, "exec"), scope)

    filter, (x, d) = scope["MadeUp"](4), system(40, seed=seed)
    state, samples = SimpleNamespace(**filter.start()), zip(regressors(x, 4), d, strict=True)
    expected = [filter.update(state, *sample) for sample in samples]
    with Compiled(filter, tmp_path, "-O1") as c:
        np.testing.assert_allclose(c.process(x, d), expected, atol=1e-7, err_msg=source)

"""The files that `export` writes: their names, their words, and the self-test."""

import re

import numpy as np
import pytest
from exporting.compiling import Compiled, cc
from filters.catalogue import system
from hypothesis import given, settings
from hypothesis import strategies as st

import adaptlab as al
from adaptlab.exporting.c import names, scalars


def test_the_header_gives_the_equation_the_parameters_and_the_memory(tmp_path):
    written = al.export(
        al.NLMS(32, 0.25), tmp_path / "new" / "echo-path.c", notes={"Why": "a */ b"}
    )
    header = written.header.read_text("utf-8")
    for text in ("step · e · conj(x)", "step = 0.25", f"{written.memory.state:,} bytes", "a * / b"):
        assert text in header
    assert written.source == tmp_path / "new" / "echo-path.c"
    assert "void echo_path_init(echo_path_t *filter);" in header


@pytest.mark.parametrize("name", ["", "2taps", 'a"b', "a b", "a\nb", "é", "math", "size", "int16"])
def test_a_name_that_c_cannot_have_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match="C"):
        al.export(al.NLMS(4), tmp_path / f"{name}.c")
    assert not list(tmp_path.iterdir())


def test_it_overwrites_only_its_own_files(tmp_path):
    for _ in range(2):
        al.export(al.LMS(4, 0.1), tmp_path / "hiss")
    (tmp_path / "app.h").write_text("int mine;")
    with pytest.raises(FileExistsError, match=r"app\.h was not written by adaptlab"):
        al.export(al.LMS(4, 0.1), tmp_path / "app")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.h", "hiss.c", "hiss.h"]
    assert (tmp_path / "app.h").read_text() == "int mine;"


@pytest.mark.parametrize(
    ("filter", "options", "message"),
    [
        (al.LMS(4), {}, "needs a step"),
        (al.NLMS(4), {"dtype": np.int16}, "export a FixedPoint"),
        (al.NLMS(4), {"weights": [1, 2]}, "4 taps need as many weights"),
        (al.NLMS(4), {"channels": 0}, "channels must be at least 1"),
        (al.NLMS(4), {"delay": 10**9}, "delay is limited"),
        (al.FilteredXNLMS(4), {"delay": -1}, "cannot delay the sound"),
        (al.NLMS(4), {"self_test": (np.ones(9), np.ones(8))}, "desired must have shape"),
    ],
)
def test_bad_arguments_are_named(filter, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        al.export(filter, tmp_path / "f", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("filter", "self_test"),
    [(al.LMS(4, 1e-9), True), (al.NLMS(12), system(900))],
    ids=["made up for large samples", "given"],
)
def test_the_self_test_passes_and_notices_a_step_that_is_one_percent_out(
    filter, self_test, tmp_path
):
    written = al.export(filter, tmp_path / "f", self_test=self_test)
    build = written.source, written.test, "-o", tmp_path / "test"
    assert cc(*build, then_run=True) == 0
    source = written.source.read_text("utf-8")
    written.source.write_text(source.replace(" STEP = ", " STEP = 1.01f * "), "utf-8")
    assert cc(*build, then_run=True) == 1


@settings(derandomize=True, max_examples=300)
@given(st.text(st.sampled_from("*/?\\\n \r\0\u202eµa_1"), max_size=12))
def test_no_text_breaks_out_of_a_comment_or_an_identifier(text):
    comment = "\n".join(names.comment(text))
    inside = comment.removeprefix("/*").removesuffix("*/")
    assert not re.search(r"\*/|/\*|\?\?|\\ *\n|[\r\0\u202e]", inside)
    assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", names.identifier(text))


numbers = st.lists(st.integers(-(2**20), 2**20), min_size=3, max_size=3)


@settings(derandomize=True, max_examples=300)
@given(st.sampled_from(["+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]), numbers, numbers)
def test_the_range_of_a_whole_number_holds_every_result(symbol, first, second):
    if symbol in ("//", "%", "<<", ">>"):
        second = [1 + each % 40 for each in second]
    operands = (scalars.Type(scalars.Kind.INT, (min(each), max(each))) for each in (first, second))
    result = scalars.binary(symbol, *map(scalars.named, "ab", operands))
    values = [scalars.OPERATIONS[symbol](a, b) for a in first for b in second]
    assert result.span[0] <= min(values) <= max(values) <= result.span[1]
    assert result.wide or max(map(abs, values)) <= 2**31


@pytest.mark.parametrize(
    ("filter", "delay", "options"),
    [
        (al.NLMS(12), 45, {"dtype": float, "channels": 2}),
        (al.NLMS(4), -7, {"dtype": complex, "outputs": 2}),
        (al.RLS(4), 1, {"dtype": np.float32}),
        (al.FixedPoint(al.NLMS(4)), 33, {}),
        (al.FixedPoint(al.NLMS(4)), -70, {}),
    ],
)
def test_the_c_applies_a_delay_in_any_blocks_and_in_a_loop(filter, delay, options, tmp_path):
    rng = np.random.default_rng(0)
    x, d = (rng.integers(-999, 999, (400, options.get(n, 1))) for n in ("channels", "outputs"))
    with Compiled(filter, tmp_path, delay=delay, self_test=True, **options) as c:
        late_x, late_d = (
            np.pad(each, ((max(count, 0), 0), (0, 0)))[:400].squeeze()
            for each, count in ((x, delay), (d, -delay))
        )
        expected = filter.run(late_x, late_d).error.reshape(400, -1)
        error = c.process(x[:300], d[:300], [1, 3, 80, 80, 200])
        np.testing.assert_allclose(error, expected[:300], atol=1e-3)
        for n in range(300, 400) if delay > 0 else ():
            error = d[n] - c.output(x[n])
            np.testing.assert_allclose(error, expected[n], atol=1e-3)
            c.learn(error)
        assert c.size == c.exported.memory.state
    assert ("void f_output(" in c.exported.header.read_text("utf-8")) == (delay > 0)
    assert cc(c.exported.source, c.exported.test, "-o", tmp_path / "test", then_run=True) == 0

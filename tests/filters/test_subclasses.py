"""A user's subclass of a built-in filter means what it says, whatever quick forms that has."""

import threading
import time

import numpy as np
import pytest
from filters.catalogue import every, regressors, system, usual
from filters.textbook import STATEMENTS

import adaptlab as al
from adaptlab.filters.rule import describe
from adaptlab.rules import RuleError


@every()
def test_a_subclass_that_changes_nothing_passes_its_trial_and_equals_its_parent(rule):
    (x, d), subclass = system(300), type("Mine", (rule,), {})
    mine, parent = (usual(each, 11).run(x, d, history=True) for each in (subclass, rule))
    np.testing.assert_allclose(mine.error, parent.error, atol=1e-9)


class Halved(al.BlockFrequency):
    def update(self, state, x, desired):
        return al.BlockFrequency.update(self, state, x, desired / 2) + desired / 2


@pytest.mark.slow
def test_an_update_of_its_own_is_not_passed_over_for_a_block_transform():
    x, d = system(300)
    expected = al.BlockFrequency(32).run(x, d / 2).output
    np.testing.assert_allclose(Halved(32).run(x, d).output, expected, atol=1e-9)


def test_no_quicker_pass_replaces_an_update_of_its_own():
    assert describe(Halved(32)).stream_kernel is describe(al.IPNLMS(32)).stream_kernel


def test_a_parameter_may_be_named_as_a_hook_of_another_family():
    class Amplified(al.FilteredXNLMS):
        gain: float = 2.0

    x, d = system(50)
    mine, parent = (rule(4).run(x, d, compiled=False) for rule in (Amplified, al.FilteredXNLMS))
    np.testing.assert_array_equal(mine.error, parent.error)


class Prior(al.RLS):
    def start(self):
        return super().start() | {"inverse": np.eye(self.size) / self.regularization}


class Textbook(Prior):
    def update(self, state, x, desired):
        error, g = desired - x @ state.weights, state.inverse @ x
        state.weights += error * g / (1 + x @ g)
        state.inverse -= np.outer(g, g) / (1 + x @ g)
        return error


def test_a_first_inverse_is_refused_unless_the_update_uses_it():
    x, d = system(50)
    with pytest.raises(RuleError, match="cannot set inverse"):
        Prior(4, 1.0, 2.0).run(x, d)
    filter, rows = Textbook(4, 1.0, 2.0), regressors(x, 4)
    stream = filter.stream(compiled=False)
    np.testing.assert_allclose(stream.process(x, d).error, list(STATEMENTS["rls"](filter, rows, d)))
    np.testing.assert_allclose(
        np.linalg.inv(stream.state["inverse"]), rows.T @ rows + 2 * np.eye(4)
    )


class Picky(al.NLMS):
    def influence(self, state, error):
        if abs(error) > 50:
            raise ValueError("too loud")
        return error


def test_a_rule_that_raises_on_one_of_several_outputs_leaves_the_stream_as_it_was():
    x, d = system(200)
    stream, both = Picky(8).stream(), np.c_[d, -d]
    stream.process(x[:100], both[:100])
    with pytest.raises(RuleError, match="too loud"):
        stream.process(x[100:], both[100:] + 100 * (np.arange(100) == 37)[:, None])
    expected = al.NLMS(8).run(x, d).error[100:]
    np.testing.assert_allclose(stream.process(x[100:], both[100:]).error.T, [expected, -expected])


def test_two_threads_can_describe_filters_at_once():
    class Slow(al.Filter):
        step: float = 0.1

        def safe_step(self, energy):  # It is asked while the rule is being examined.
            other.start()
            time.sleep(0.1)
            return 1.0

        def start(self):
            raise LookupError  # Before anything is compiled.

        def update(self, state, x, desired):
            return desired

    def examine():
        with pytest.raises(LookupError):
            _ = describe(Slow(2)).findings

    other = threading.Thread(target=describe, args=[al.Volterra(al.NLMS(2))], daemon=True)
    (first := threading.Thread(target=examine, daemon=True)).start()
    for thread in (first, other):
        thread.join(60)
        assert not thread.is_alive()

"""Plain runs on signals that the user's function draws, a group of lanes at a time."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptlab.checks import Array
from adaptlab.compiled.kernels import LanesKernel
from adaptlab.compiled.primitives import abs2
from adaptlab.compiled.record_type import call_through
from adaptlab.compiled.records import LanesRecord
from adaptlab.compiled.vectors import WIDTH
from adaptlab.compiled.views import window
from adaptlab.filters import Filter
from adaptlab.filters.rule import describe
from adaptlab.filters.rule.probing import explaining
from adaptlab.filters.structures.outputs import Parallel
from adaptlab.results import Estimate
from adaptlab.scenarios.generated import Generated, Run
from adaptlab.simulation import driver
from adaptlab.simulation.traits import Traits
from adaptlab.simulation.workers import Monitor

if TYPE_CHECKING:
    from adaptlab.simulation.experiment import Experiment

_WORK_PER_CALL = 2**24  # Steps × cells, for one group: about 0.1 s.
_MOST_TRACED = 2**22  # Runs × steps.


def knows_the_optimum(filter: Filter, scenario: Generated, traits: Traits) -> bool:
    """Whether true weights are drawn, and hold all that this filter learns."""
    if scenario.pilot[0].weights is None or filter.blind:
        return False
    return traits.transversal or not describe(filter).has_own_update


class Truth:
    """A run's true weights as the filter holds its own, and the errors that they would make."""

    def __init__(self, filter: Filter, run: Run, traits: Traits) -> None:
        assert run.weights is not None
        channels = run.reference.shape[1:]
        outputs = run.desired.shape[1:]
        transversal = traits.transversal
        shape = describe(filter).weight_shape(channels) + outputs * (filter.output_count == 1)
        count = describe(filter).weight_count * (
            filter.outputs if isinstance(filter, Parallel) else 1
        )
        weights = run.weights
        if transversal and filter.output_count > 1:
            shape, count = (filter.taps, *channels, *outputs), filter.size * filter.output_count
            if (
                weights.size == count and weights.shape != shape
            ):  # They are in the rule's own order.
                weights = (
                    weights.reshape(filter.output_count, -1).T if traits.by_output else weights
                )
                weights = weights.reshape(shape)
        moving = weights.ndim == len(shape) + 1 and len(weights) == len(run.desired)
        given = weights if moving else weights[None]
        shape = (count // math.prod(shape[1:]), *shape[1:])
        if given.shape[2:] != shape[1:] or not (transversal or given.shape[1] <= shape[0]):
            raise ValueError(
                f"the true weights have shape {run.weights.shape}, and the filter's have {shape}. "
                "Weights that move need a first axis over the steps"
            )
        whole: Array = np.zeros(
            (len(given), max(shape[0], given.shape[1]), *shape[1:]), filter.signal.dtype
        )
        whole[:, : given.shape[1]] = given
        self.weights = whole[:, : shape[0]].reshape(len(given), -1)
        self.energy = np.sum(abs(whole.reshape(len(given), -1)) ** 2, axis=1)
        self.beyond = np.sum(abs(whole[:, shape[0] :].reshape(len(given), -1)) ** 2, axis=1)
        if transversal:
            self.errors = run.desired.reshape(len(run.desired), -1) - self._outputs(filter, run)
        elif moving:
            raise ValueError(f"true weights that move need a transversal filter, not {filter}")
        else:
            stream = filter.stream(self.weights.reshape(shape))
            stream.frozen = True
            self.errors = stream.process(run.reference, run.desired).error
        if traits.by_output:
            by_tap = self.weights.reshape(len(given), -1, filter.output_count)
            self.weights = by_tap.swapaxes(1, 2).reshape(len(given), -1)

    def _outputs(self, filter: Filter, run: Run) -> Array:
        steps, x = len(run.desired), run.reference.reshape(len(run.desired), -1)
        weights = self.weights.reshape(-1, filter.taps, x.shape[1], filter.output_count)
        line = np.concatenate([np.zeros((filter.taps - 1, x.shape[1])), x])
        rows = np.lib.stride_tricks.sliding_window_view(line, filter.taps, axis=0)[:, :, ::-1]
        return np.asarray(
            np.einsum("nck,nkco->no", rows, np.broadcast_to(weights, (steps, *weights.shape[1:])))
        )


def true_floor(filter: Filter, scenario: Generated, traits: Traits) -> Estimate:
    errors = [np.mean(abs(Truth(filter, run, traits).errors) ** 2) for run in scenario.pilot]
    error = float(np.std(errors)) / math.sqrt(max(len(errors) - 1, 1))
    return Estimate(float(np.mean(errors)), error, "that of the true weights, sampled")


@LanesKernel
def _advance(
    rule: Any,
    states: Any,
    groups: Any,
    sizes: tuple[int, ...],
    tracked: Array,
    first: int,
    last: int,
) -> None:
    state, group, (size, channels, outputs, interval) = states[0], groups[0], sizes
    weights, line = state.weights, group.line
    for n in range(first, last):
        optimum, distance = group.optimum[min(n, len(group.optimum) - 1)], 0.0
        for k in range(len(weights)):
            distance += abs2(weights[k] - optimum[k])
        group.distances[n] = distance
        for j in range(len(tracked)):
            group.tracked[n, j] = state.cells[tracked[j]]
        x = window(line, len(line) - size - n * channels, size)
        desired = window(group.desired, n * outputs, outputs)
        error = window(group.errors, n * outputs, outputs)
        call_through(rule, (state, x, desired, error, (n + 1) % interval == 0))


class GeneratedPopulation:
    """Answers as a `Population` does. Its record comes in one chunk, and can be asked for once."""

    def __init__(
        self, experiment: "Experiment", runs: int, seed: np.random.SeedSequence, traced: int = 0
    ) -> None:
        assert isinstance(experiment.scenario, Generated)
        self.experiment = experiment
        self._scenario = experiment.scenario
        self._rng = np.random.default_rng(seed)
        self.size = self.lanes = runs  # Each run is an independent sample.
        self._traced, self._traces = traced, list[Array]()
        self.runs = {"log_weight": np.zeros(runs), "peak": np.zeros(runs)}
        self.status: dict[str, float] = {
            "lost": 0,
            "least_effective_share": 1,
            "plain_steps": 2**62,
        }

    def traces(self, steps: int) -> Array:
        return np.concatenate(self._traces, axis=1).swapaxes(1, 2)

    def chunks(self, steps: int, monitor: Monitor) -> Iterator[Array]:
        yield self.advance(steps, monitor)

    def advance(self, steps: int, monitor: Monitor) -> Array:
        """The record's last column is the sum of the true weights' energies."""
        sums, squares = np.zeros((2, driver.MEASURES, steps))
        tracked = np.zeros((steps, len(self.experiment.tracked_cells) + 1))
        floor = self.experiment.floor.value
        for first in range(0, self.size, WIDTH):
            runs = slice(first, min(first + WIDTH, self.size))
            with np.errstate(all="ignore"):
                measures, cells = self._group(runs.stop - first, steps, monitor)
                if not self.experiment.knows_the_optimum:
                    measures[driver.OPTIMAL_ERROR] = floor
                sums = sums + measures.sum(axis=1)
                squares = squares + (measures**2).sum(axis=1)
                tracked = tracked + cells
                self.runs["peak"][runs] = np.nan_to_num(measures[driver.ERROR], nan=math.inf).max(
                    axis=1
                )
                if first < min(self._traced, _MOST_TRACED / steps):
                    self._traces.append(
                        np.array([np.zeros_like(measures[0]), measures[driver.OWN_ERROR]])
                    )
        lost = ~(self.runs["peak"] <= min(self.experiment.stop_above, driver.OVERFLOW))
        self.runs["log_weight"][lost], self.status["lost"] = -math.inf, lost.sum()
        self.status["finite_steps"] = int(
            np.argmin(np.append(sums[driver.ERROR] < math.inf, False))
        )
        with np.errstate(all="ignore"):
            return np.column_stack([*np.log(sums), *squares / sums**2, np.zeros(steps), tracked])

    def _group(self, count: int, steps: int, monitor: Monitor) -> tuple[Array, Array]:
        """The measures, with shape (measures, runs, steps), and the sums of the tracked cells."""
        experiment, filter = self.experiment, self.experiment.filter
        runs, cells = [self._drawn(steps) for _ in range(count)], experiment.tracked_cells
        truths = (
            [Truth(filter, run, experiment.traits) for run in runs]
            if experiment.knows_the_optimum
            else []
        )
        states = LanesRecord(experiment.rule.initial_state(experiment.weights), WIDTH)
        group = self._in_lanes(runs, truths, states["weights"].shape[1])
        sizes = (
            filter.size,
            filter.signal.channels,
            filter.output_count,
            experiment.exposure_interval,
        )
        stretch = max(_WORK_PER_CALL // experiment.cells, 1)
        for first in range(0, steps, stretch):
            last = min(first + stretch, steps)
            with explaining(experiment.filter, last):
                _advance(
                    experiment.rule.addresses,
                    states.seen_as("weights"),
                    group,
                    sizes,
                    cells,
                    first,
                    last,
                )
            monitor.advance(count * (last - first))

        errors = group["errors"][:count].reshape(count, steps, -1)
        measures = np.ones((driver.MEASURES, count, steps))
        measures[[driver.ERROR, driver.OWN_ERROR]] = _power(errors)
        energy = np.zeros(steps)
        if truths:
            optimal = np.array([truth.errors for truth in truths]).reshape(errors.shape)
            measures[driver.EXCESS] = _power(errors - optimal)
            measures[driver.OPTIMAL_ERROR] = _power(optimal)
            measures[driver.DISTANCE] = group["distances"][:count] + [
                truth.beyond for truth in truths
            ]
            energy += sum(truth.energy for truth in truths)
        return measures, np.column_stack([group["tracked"][:count].sum(axis=0), energy])

    def _drawn(self, steps: int) -> Run:
        run, first = self._scenario.run(self._rng, steps), self._scenario.pilot[0]
        alike = all(a.shape[1:] == b.shape[1:] for a, b in zip(run[:2], first[:2], strict=True))
        widens = not self._scenario.is_complex and any(np.iscomplexobj(each) for each in run)  # type: ignore[arg-type]
        if widens or not alike or (run.weights is None) != (first.weights is None):
            raise ValueError("draw must return signals of the same shapes and types every time")
        return run

    def _in_lanes(self, runs: list[Run], truths: list[Truth], weights: int) -> LanesRecord:
        """Spare lanes repeat the first runs. The delay line starts empty, as in `Filter.run`."""
        filter, steps = self.experiment.filter, len(runs[0].desired)
        empty = np.zeros(filter.size - filter.signal.channels)
        fields = {
            "line": [np.concatenate([run.reference[::-1].ravel(), empty]) for run in runs],
            "desired": [run.desired.ravel() for run in runs],
            "optimum": [truth.weights for truth in truths] or [np.zeros((1, weights))],
        }
        blank = {name: filter.zeros(*values[0].shape) for name, values in fields.items()}
        kept = {
            "distances": np.zeros(steps),
            "tracked": np.zeros((steps, len(self.experiment.tracked_cells))),
        }
        group = LanesRecord(blank | {"errors": blank["desired"]} | kept, WIDTH)
        for name, values in fields.items():
            group[name] = np.resize(values, (WIDTH, *values[0].shape))
        return group


def _power(errors: Array) -> Array:
    """The mean over the outputs."""
    return np.asarray((errors * errors.conj()).real.mean(axis=2))

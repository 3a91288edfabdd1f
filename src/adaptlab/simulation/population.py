"""One population of runs: its memory, and the calls that move it on."""

import math
from collections.abc import Iterator

import numpy as np
from numba import types

from adaptlab.checks import Array
from adaptlab.compiled.blocks import BLOCK
from adaptlab.compiled.random import WORDS, seed_words
from adaptlab.compiled.records import LanesRecord, Record
from adaptlab.compiled.vectors import WIDTH
from adaptlab.filters.rule.probing import explaining
from adaptlab.scenarios import Generated
from adaptlab.simulation import driver, plan
from adaptlab.simulation.experiment import Experiment
from adaptlab.simulation.generated import GeneratedPopulation
from adaptlab.simulation.resampling import steer
from adaptlab.simulation.workers import Monitor

_WORK_PER_CALL = 2**28  # Runs × steps × cells: about 0.1 s, which is how long Ctrl-C may wait.
_LONGEST_CALL = 4096  # Steps. It bounds the memory of the record and the traces.


def populate(
    experiment: Experiment, runs: int, seed: np.random.SeedSequence, traced: int = 0
) -> "Population | GeneratedPopulation":
    kind = GeneratedPopulation if isinstance(experiment.scenario, Generated) else Population
    return kind(experiment, runs, seed, traced)


class Population:
    """`traced` is how many of its runs have their sizes and errors kept, chunk by chunk."""

    def __init__(
        self, experiment: Experiment, runs: int, seed: np.random.SeedSequence, traced: int = 0
    ) -> None:
        self.experiment, self.size, self._traced = experiment, runs, min(traced, runs)
        self.lanes = min(runs, WIDTH)  # Until runs are resampled, each lane is a separate sample.
        rng, self._plan = np.random.default_rng(seed), experiment.plans[0]
        self._states = self._optimal = self._new_states()
        if experiment.floors:
            self._optimal = self._filled_with(experiment.floors[0].state)
        self.runs = self._new_runs(rng)

        stride = experiment.stride
        self._batch = self._new_batch(rng, stride)
        steps = min(_WORK_PER_CALL // (max(runs, WIDTH) * experiment.cells), _LONGEST_CALL)
        self._chunk = max(steps // stride, 1) * stride
        trace = np.zeros(self._chunk if traced else 0)
        self._traces = LanesRecord({"log_sizes": trace, "errors_per_size": trace}, traced or 1)
        self.status = Record(
            dict.fromkeys(["step", "finite_steps", "overflowed"], 0)
            | dict.fromkeys(["lost", "unit", "effective_share", "log_moment", "rarity"], 0.0)
            | dict.fromkeys(["last_effective_share", "change"], 0.0)
            | {"runs": runs, "stride": 1, "least_effective_share": 1.0}
            | {"plain_steps": np.iinfo(np.int64).max, "traced_groups": -(-self._traced // WIDTH)}
        )
        self._kernels = self._compiled()

    def _compiled(self) -> tuple[Array, Array, int]:
        """The addresses that `driver.advance` calls."""
        records = self._plan, self._states.seen_as("weights"), self.runs, self._batch, self.status
        of_plan, of_state, *rest, of_status = (each._numba_type_ for each in records)
        kinds = of_plan, types.UniTuple(of_state, 2), *rest
        lead_in, passes = (
            np.array([kernel.address(*kinds, types.range_state64_type) for kernel in kernels])
            for kernels in plan.passes(self.experiment)
        )
        clones = self.experiment.resamples
        return lead_in, passes, steer.address(*kinds, of_status) if clones else 0

    def _new_states(self) -> LanesRecord:
        """Where it can, a run holds its weights less the optimum, so small errors stay exact."""
        experiment, weights = self.experiment, self.experiment.weights
        if experiment.state is not None:
            return self._filled_with(experiment.state)
        if experiment.traits.symmetries.translation:
            start = experiment.rule.initial_state()["weights"] if weights is None else weights
            weights = start - self._plan["wiener"]
        return LanesRecord(experiment.rule.initial_state(weights), self.size)

    def _filled_with(self, state: Array) -> LanesRecord:
        states = LanesRecord(self.experiment.rule.initial_state(), self.size)
        states.cells[:] = state[:, None]
        return states

    def _new_runs(self, rng: np.random.Generator) -> LanesRecord:
        experiment, scenario = self.experiment, self.experiment.scenario
        zeros, taps = experiment.filter.zeros, experiment.filter.taps
        lanes = self._states.groups * WIDTH
        memories = scenario.memories(lanes, rng)
        translated = experiment.traits.symmetries.translation
        fields = dict.fromkeys(
            ["log_weight", "log_size", "exponent", "credit", "peak", "present"], 0.0
        ) | {
            "optimum": zeros(0) if translated else self._plan["wiener"],
            "inputs": zeros(experiment.line * scenario.channels),
            "sensed": zeros(0 if scenario.is_direct else taps - 1),
            "log_ratios": np.zeros(max(taps - 1, 1) * experiment.pays_in_advance),
            "phasor": 0j,
            "innovations": zeros(len(experiment.tone_constants["foresight"])),
        }
        runs = LanesRecord(
            fields | {name: zeros(m.shape[1]) for name, m in memories.items()}, lanes
        )
        for name, memory in memories.items():
            runs[name] = memory
        runs["present"] = present = np.arange(lanes) < self.size
        runs["log_weight"] = np.where(present, 0, -math.inf)
        return runs

    def _new_batch(self, rng: np.random.Generator, stride: int) -> LanesRecord:
        """Scratch space that every group uses in its turn."""
        experiment = self.experiment
        zeros, taps, hop = experiment.filter.zeros, experiment.filter.taps, experiment.hop
        fields = {
            "words": np.zeros(WORDS),
            "inputs": zeros((stride + experiment.line) * hop + BLOCK),
            "overlaps": zeros(min(stride, taps & -BLOCK) * BLOCK * plan.looks_ahead(experiment)),
            "log_ratios": np.zeros(stride + taps),
            "innovations": zeros(stride + len(experiment.tone_constants["foresight"])),
            "sensed": zeros(stride + taps + BLOCK),
            **dict.fromkeys(["noise", "residuals", "errors", "optimal_errors"], zeros(stride)),
            "drift": zeros(experiment.filter.size * experiment.scenario.drifts),
            "spare": zeros(max(experiment.filter.size, hop)),
            "distances": np.zeros(stride),
            "sums": np.zeros((stride, driver.MEASURES + len(self._plan["tracked"]))),
            "lane_runs": 0.0,
            "chances": np.zeros(self.runs.groups),
            "reserve_chances": np.zeros(self.runs.groups),
        }
        batch = LanesRecord(fields, WIDTH)
        batch["words"] = seed_words(rng)
        batch["lane_runs"] = np.bincount(np.arange(self.size) % WIDTH, minlength=WIDTH).clip(1)
        return batch

    @property
    def weights(self) -> Array:
        """Each run's weights, as the driver holds them."""
        return self._states["weights"][: self.size]

    def mean_state(self) -> Array:
        """The mean of each cell over the runs, as the driver holds them."""
        with np.errstate(all="ignore"):
            return np.asarray(np.hstack(list(self._states.cells))[:, : self.size].mean(axis=1))

    def traces(self, steps: int) -> Array:
        """Log sizes, and own squared errors over sizes, in the last chunk: (2, steps, runs)."""
        cells = self._traces.cells.reshape(-1, 2, self._chunk, WIDTH)[:, :, :steps]
        return np.concatenate(list(cells), axis=2)[:, :, : self._traced]

    def chunks(self, steps: int, monitor: Monitor) -> Iterator[Array]:
        """Advance by `steps`, and yield the driver's record piece by piece."""
        experiment, jumps = self.experiment, [jump.at for jump in self.experiment.scenario.jumps]
        end = int(self.status["step"]) + steps
        while (now := int(self.status["step"])) < end:
            if now in jumps:
                self._jump(jumps.index(now) + 1)
            until = min(now + self._chunk, end, *(at for at in jumps if at > now))
            record = np.empty((until - now, driver.TRACKED + len(self._plan["tracked"])))
            states = self._states.seen_as("weights"), self._optimal.seen_as("weights")
            with explaining(experiment.filter, until):
                driver.advance(
                    self._kernels,
                    self._plan,
                    states,
                    self.runs,
                    self._batch,
                    self.status,
                    record,
                    self._traces,
                )
            monitor.advance(self.size * len(record))
            yield record

    def advance(self, steps: int, monitor: Monitor) -> Array:
        return np.concatenate(list(self.chunks(steps, monitor)))

    def _jump(self, stage: int) -> None:
        before, self._plan = self._plan, self.experiment.plans[stage]
        move = self._plan["wiener"] - before["wiener"]
        if floors := self.experiment.floors:
            self._optimal = self._filled_with(floors[stage].state)

        # Runs that have shrunk far must come back to true scale, or the jump would overflow.
        exponent = self.runs["exponent"]
        shrunk = np.exp2(exponent.clip(max=0)).reshape(-1, 1, WIDTH)
        self._states.cells[:, before["scaled_cells"]] *= shrunk
        self.runs["exponent"] = exponent = exponent.clip(min=0)
        if self.experiment.traits.symmetries.translation:
            self._states["weights"] = self._states["weights"] - np.outer(np.exp2(-exponent), move)
        else:
            self.runs["optimum"] = self.runs["optimum"] + move
        self.status["unit"], self.status["stride"] = max(self.status["unit"], 0.0), 1

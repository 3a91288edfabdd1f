"""What every study does around its work: check the outputs, connect, then write and print."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from adaptlab import files
from adaptlab.cli.cluster import executor_at
from adaptlab.cli.output import show
from adaptlab.cli.study_options import RunOptions
from adaptlab.cli.study_setup import Setup
from adaptlab.filters import Filter
from adaptlab.report.studies import SUFFIXES, Study
from adaptlab.scenarios import Scenario
from adaptlab.simulation.experiment import Experiment

_WORK = 2e10  # Runs × steps × cells that take some seconds.


@contextmanager
def started(setup: Setup, run: RunOptions) -> Iterator[Executor | None]:
    files.check_outputs(*run.outputs or [], inputs=setup.signals, suffixes=SUFFIXES)
    setup.choices["seed"] = str(run.seed)
    with executor_at(run.scheduler) as executor:
        yield executor


def deliver(study: Study, run: RunOptions) -> None:
    if run.json:
        print(study.json())
    else:
        for summary in study.summaries():
            show(summary, False)
    for path in run.outputs or []:
        study.save(path)


def refuse_tuned(setup: Setup) -> None:
    """A value that the search would overwrite is a misunderstanding, not a starting point."""
    for filter, given in zip(setup.filters, setup.given, strict=True):
        if (tuned := filter.speed_parameter) in given:
            raise ValueError(f"this command chooses the {tuned} of {filter.name}, so leave it out")


def steps_to_show(filter: Filter, settling: float = math.nan) -> int:
    """A round number of steps in which the filter should have time to settle."""
    # At a misadjustment of 10%, 25 steps a tap are ten time constants.
    wanted = max(1000, 25 * filter.taps, min(2 * settling, 50_000) if settling > 0 else 0)
    return int(float(f"{wanted:.1g}"))


def affordable_runs(filter: Filter, scenario: Scenario, steps: int) -> int:
    runs = _WORK / max(steps, 1) / Experiment.of(filter, scenario).cells
    return int(float(f"{min(max(runs, 100), 10_000):.1g}"))

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from adaptlab.cli.groups import grouped
from adaptlab.cli.study_options import (
    FilterOptions,
    FilterSpec,
    InputOptions,
    PlantOptions,
    RunOptions,
    option,
)

if TYPE_CHECKING:
    from adaptlab.cli.study_setup import Setup

MISADJUSTMENTS = 0.01, 0.02, 0.05, 0.1, 0.2  # Roughly what the default values give.


@grouped
def command(
    *,
    filter: FilterSpec = "lms",
    vary: Annotated[
        str | None,
        option(
            "--vary",
            "NAME=A,B,...",
            "A parameter, noise or drift, as in step=0.01,0.02.  [default: five speeds]",
        ),
    ] = None,
    parameters: FilterOptions,
    source: InputOptions,
    plant: PlantOptions,
    runs: Annotated[int, option("--runs", "N", "Runs for each value.")] = 1024,
    run: RunOptions,
) -> None:
    """Simulate the steady-state error against a parameter, noise or drift, beside theory."""
    from adaptlab.cli import study
    from adaptlab.cli.study_setup import parse_values, set_up
    from adaptlab.report.studies import SweepStudy
    from adaptlab.simulation import speed
    from adaptlab.simulation.experiment import Experiment
    from adaptlab.tuning import sweep

    name, values = parse_values(vary) if vary else (None, [])
    if name == "taps" and parameters.taps is None:  # The scenario must suit the longest.
        parameters = replace(parameters, taps=max(values))
    setup = set_up([filter], parameters, source, plant)
    (chosen,), (given,) = setup.filters, setup.given
    if not (name := name or chosen.speed_parameter):
        raise ValueError(f"{chosen.name} has no step or forgetting factor: give --vary")
    if name in given and name != "taps":
        raise ValueError(f"this command varies the {name}: give its values as --vary {name}=A,B")
    if name not in chosen.parameters():
        _leave_to_the_sweep(setup, plant, name.removeprefix("scenario_"))
    if not values:
        prepared = Experiment.at_any_speed(chosen, setup.scenario).filter
        speeds = [float(f"{speed.speed_for(prepared, each):.2g}") for each in MISADJUSTMENTS]
        values = [speed.at_speed(chosen, each).parameters()[name] for each in speeds]
    with study.started(setup, run) as executor:
        varied = {name: list(dict.fromkeys(values))}
        found = sweep(chosen, setup.scenario, runs=runs, rng=run.seed, executor=executor, **varied)
    study.deliver(SweepStudy(setup, found), run)


def _leave_to_the_sweep(setup: "Setup", plant: PlantOptions, name: str) -> None:
    """Refuse a second value for the scenario's noise or drift, and report none."""
    given = {"noise": (plant.noise, plant.snr) != (None, None), "drift": bool(plant.drift)}
    if given.get(name):
        raise ValueError(f"this command varies the {name}: give its values as --vary {name}=A,B")
    if name in given:
        setup.choices[name] = "varied"

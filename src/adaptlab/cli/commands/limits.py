from typing import Annotated

from typer import Option

from adaptlab.cli.groups import grouped
from adaptlab.cli.study_options import FilterOptions, FilterSpec, InputOptions, RunOptions


@grouped
def command(
    *,
    filter: FilterSpec = "lms",
    parameters: FilterOptions,
    source: InputOptions,
    sampled: Annotated[
        bool, Option("--sampled", help="Sample even where there is a closed form.")
    ] = False,
    run: RunOptions,
) -> None:
    """Find the steps at which a filter stops converging, in four senses.

    With --step, also the growth rates at that step. The plant and the noise play no part.
    """
    from adaptlab.cli import study
    from adaptlab.cli.study_setup import set_up
    from adaptlab.report.tuning import LimitsStudy
    from adaptlab.simulation import growth
    from adaptlab.tuning import step_limits

    setup = set_up([filter], parameters, source, None)
    (chosen,), (given,), scenario = setup.filters, setup.given, setup.scenario
    rates = None
    with study.started(setup, run) as executor:
        limits = step_limits(chosen, scenario, exact=not sampled, rng=run.seed, executor=executor)
        if "step" in given:
            rates = growth(chosen, scenario, exact=not sampled, rng=run.seed, executor=executor)
    study.deliver(LimitsStudy(setup, limits, given.get("step"), rates), run)

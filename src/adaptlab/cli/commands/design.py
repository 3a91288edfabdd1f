from typing import Annotated

from adaptlab.cli.groups import grouped
from adaptlab.cli.study_options import (
    FilterOptions,
    FilterSpec,
    InputOptions,
    Misadjustment,
    PlantOptions,
    RunOptions,
    option,
)


@grouped
def command(
    *,
    filter: FilterSpec = "lms",
    parameters: FilterOptions,
    source: InputOptions,
    plant: PlantOptions,
    misadjustment: Misadjustment = 0.1,
    risk: Annotated[
        float, option("--risk", "P", "Allowed chance that a run bursts within the horizon.")
    ] = 1e-3,
    horizon: Annotated[int, option("--horizon", "N", "Steps that the risk covers.")] = 10_000,
    run: RunOptions,
) -> None:
    """Choose the fastest step that meets a misadjustment and a risk of bursts.

    For RLS it chooses the forgetting factor, and with --drift the step that tracks best. Pictures
    and pages show its learning curve beside that of the textbook's answer.
    """
    from adaptlab.cli import study
    from adaptlab.cli.study_setup import set_up
    from adaptlab.report.studies import DRAWN_SUFFIXES
    from adaptlab.report.tuning import DesignStudy
    from adaptlab.simulation import learning_curve
    from adaptlab.tuning import design
    from adaptlab.tuning.recorded import is_recorded

    setup = set_up([filter], parameters, source, plant)
    study.refuse_tuned(setup)
    scenario, curves = setup.scenario, []
    setup.choices["wanted"] = f"a misadjustment of {misadjustment:g}"
    if not is_recorded(scenario):
        setup.choices["wanted"] += f", and a burst risk of {risk:g} in {horizon:,} steps"
    with study.started(setup, run) as executor:
        found = design(
            setup.filters[0],
            scenario,
            misadjustment,
            risk,
            horizon,
            rng=run.seed,
            executor=executor,
        )
        if any(path.suffix.lower() in DRAWN_SUFFIXES for path in run.outputs or []):
            filters = [found.filter]
            if found.textbook.value > 0:
                filters.append(found.filter.replace(**{found.parameter: found.textbook.value}))
            steps = study.steps_to_show(found.filter, found.settling_time.value)
            runs = study.affordable_runs(found.filter, scenario, 2 * steps)
            curves = [
                learning_curve(each, scenario, steps, runs, rng=run.seed, executor=executor)
                for each in filters
            ]
    study.deliver(DesignStudy(setup, found, *curves), run)

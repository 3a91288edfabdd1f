from typing import Annotated

from typer import Argument

from adaptlab.cli.groups import grouped
from adaptlab.cli.study_options import (
    FilterOptions,
    InputOptions,
    Misadjustment,
    PlantOptions,
    RunOptions,
)

DEFAULT_FILTERS = ["lms", "nlms", "rls"]


@grouped
def command(
    *,
    filters: Annotated[
        list[str] | None,
        Argument(metavar="[FILTER]...", help="Such as lms or nlms:leak=1e-4; else lms nlms rls."),
    ] = None,
    parameters: FilterOptions,
    source: InputOptions,
    plant: PlantOptions,
    misadjustment: Misadjustment = 0.1,
    run: RunOptions,
) -> None:
    """Tune filters to equal misadjustment, and rank them by learning and settling time.

    They are measured against the ideal LMS/Newton filter and against batch least squares. With
    --input and --desired, they are ranked by how much they remove from those recordings.
    """
    from adaptlab.cli import study
    from adaptlab.cli.study_setup import set_up
    from adaptlab.report.recorded import RecordedComparisonStudy
    from adaptlab.report.tuning import ComparisonStudy
    from adaptlab.tuning import compare
    from adaptlab.tuning.recorded_comparison import RecordedComparison

    setup = set_up(filters or DEFAULT_FILTERS, parameters, source, plant)
    study.refuse_tuned(setup)
    with study.started(setup, run) as executor:
        found = compare(
            setup.filters, setup.scenario, misadjustment, rng=run.seed, executor=executor
        )
    if isinstance(found, RecordedComparison):
        study.deliver(RecordedComparisonStudy(setup, found), run)
    else:
        study.deliver(ComparisonStudy(setup, found), run)

from enum import StrEnum
from typing import Annotated

from typer import Option

from adaptlab.cli.groups import grouped
from adaptlab.cli.study_options import (
    FilterOptions,
    FilterSpec,
    InputOptions,
    PlantOptions,
    RunOptions,
    option,
)

MISADJUSTMENT, RISK = 0.1, 0.01  # What a missing step is designed for.
LONGEST_HORIZON = 10_000  # Of that risk. A longer one would cost more than the curve.


class Method(StrEnum):
    OBSERVED = "observed"
    PARTICLES = "particles"
    ENSEMBLE = "ensemble"


class Metric(StrEnum):
    MSE = "mse"
    EMSE = "emse"
    WEIGHT_ERROR = "weight_error"
    MISALIGNMENT = "misalignment"


@grouped
def command(
    *,
    filter: FilterSpec = "lms",
    parameters: FilterOptions,
    source: InputOptions,
    plant: PlantOptions,
    steps: Annotated[
        int | None, option("--steps", "N", "Length of the curve.  [default: 1000 or more]")
    ] = None,
    runs: Annotated[
        int | None, option("--runs", "N", "Runs to simulate.  [default: up to 10000]")
    ] = None,
    method: Annotated[
        Method,
        Option("--method", help="What experiments show, the true mean, or the plain average."),
    ] = Method.OBSERVED,
    metric: Annotated[Metric, Option("--metric", help="What pictures show.")] = Metric.MSE,
    start: Annotated[
        str | None,
        option("--weights", "W0,W1,...|FILE", "Weights to start from.  [default: zeros]"),
    ] = None,
    run: RunOptions,
) -> None:
    """Simulate a learning curve: what experiments show, and the true mean.

    Whatever is left out is chosen and printed. The exact curve is added where one is known.
    """
    import math

    from adaptlab import checks, theory
    from adaptlab.cli import study
    from adaptlab.cli.study_setup import read_response, set_up
    from adaptlab.report.studies import CurveStudy
    from adaptlab.simulation import learning_curve
    from adaptlab.tuning import design

    if steps is not None:
        checks.count("steps", steps, most=checks.MAX_STEPS)
    if runs is not None:
        checks.count("runs", runs, most=checks.MAX_RUNS)
    setup = set_up([filter], parameters, source, plant)
    (chosen,), scenario, settling = setup.filters, setup.scenario, math.nan
    weights = None if start is None else read_response(setup, "weights", start)
    if chosen.blind:
        setup.choices["error"] = "the blind filter's own, since it never sees the desired signal"
    with study.started(setup, run) as executor:
        if chosen.parameters().get("step", 0) is None:
            horizon = min(steps or study.steps_to_show(chosen), LONGEST_HORIZON)
            found = design(
                chosen, scenario, MISADJUSTMENT, RISK, horizon, rng=run.seed, executor=executor
            )
            chosen, settling = found.filter, found.settling_time.value
            setup.choices["step"] = (
                f"{chosen.parameters()['step']:.6g}, designed for a misadjustment of "
                f"{MISADJUSTMENT:.0%} and a burst risk of {RISK:.0%}; bound by {found.bound_by}"
            )
        steps = steps or study.steps_to_show(chosen, settling)
        runs = runs or study.affordable_runs(chosen, scenario, steps)
        curve = learning_curve(
            chosen,
            scenario,
            steps,
            runs,
            method=method.value,
            weights=weights,
            rng=run.seed,
            executor=executor,
        )
    exact = curve.true_mean if curve.true_mean.exact else None
    exact = exact or theory.exact_curve(chosen, scenario, steps, weights=weights)
    study.deliver(CurveStudy(setup, curve, exact, metric.value), run)

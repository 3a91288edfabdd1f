"""The options that `curve`, `sweep`, `design`, `compare` and `limits` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adaptlab.cli import options


def option(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help)


FilterSpec = Annotated[
    str, option("--filter", "NAME", "A filter, with any parameters: rls, or nlms:step=0.3,leak=0.")
]
Misadjustment = Annotated[
    float, option("--misadjustment", "X", "Steady excess error, over the least possible error.")
]
Scheduler = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Simulate on this Dask scheduler's workers.")
]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--output", "-o", metavar="FILE", help="Write PNG, SVG, PDF, CSV, JSON or HTML; repeatable."
    ),
]


@dataclass(frozen=True)
class FilterOptions:
    """Parameters, each for whichever of the filters have it."""

    taps: Annotated[
        int | None, option("--taps", "N", "Filter length.  [default: the plant's, or 16]")
    ] = None
    step: options.Step = None
    forgetting: options.Forgetting = None
    regularization: Annotated[
        float | None, option("--regularization", "X", "Left out, it follows the input's power.")
    ] = None
    leak: Annotated[float | None, option("--leak", "X", "Pull of the weights towards zero.")] = None
    order: Annotated[int | None, option("--order", "N", "Order of a projection.")] = None
    block: Annotated[int | None, option("--block", "N", "Samples in a block.")] = None


@dataclass(frozen=True)
class InputOptions:
    input: Annotated[
        str,
        option(
            "--input",
            "MODEL|FILE",
            "white, ar:A1,A2,..., tones:F1,F2,..., independent, independent:V1,V2,... "
            "(variances), independent:INPUT (with its covariance), or FILE[:COLUMN].",
        ),
    ] = "white"
    distribution: Annotated[
        str | None,
        option(
            "--distribution", "NAME", "gaussian (default), uniform, laplace, binary, complex, qpsk."
        ),
    ] = None
    power: Annotated[
        float | None, option("--power", "X", "Input power.  [default: 1, or the file's own]")
    ] = None


@dataclass(frozen=True)
class PlantOptions:
    plant: Annotated[
        str | None,
        option("--plant", "H0,H1,...|FILE", "Response to learn.  [default: random, unit norm]"),
    ] = None
    noise: Annotated[float | None, option("--noise", "X", "Noise variance.")] = None
    snr: Annotated[
        float | None,
        option("--snr", "DB", "Signal over noise, in place of --noise.  [default: 30]"),
    ] = None
    drift: Annotated[
        float, option("--drift", "X", "Variance of the plant's random walk, per step and tap.")
    ] = 0.0
    channel: Annotated[
        str | None,
        option("--channel", "C0,C1,...|FILE", "Equalize this channel, in place of --plant."),
    ] = None
    desired: Annotated[
        str | None,
        option("--desired", "FILE", "Recorded with --input FILE, in place of --plant and --noise."),
    ] = None
    delay: Annotated[
        int | None,
        option("--delay", "N", "Of the input, for --channel or --desired.  [default: chosen]"),
    ] = None


@dataclass(frozen=True)
class RunOptions:
    seed: options.Seed = 0
    scheduler: Scheduler = None
    outputs: Outputs = None
    json: options.Json = False

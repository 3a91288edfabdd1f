from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from adaptlab.cli import options
from adaptlab.cli.groups import grouped
from adaptlab.cli.study_options import (
    FilterOptions,
    InputOptions,
    PlantOptions,
    option,
)


class SampleType(StrEnum):
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"


@dataclass(frozen=True)
class Words:
    """The options of fixed point."""

    bits: Annotated[
        int | None, option("--bits", "N", "Use fixed point, with samples of so many bits.")
    ] = None
    weight_bits: Annotated[
        int | None,
        option("--weight-bits", "N", "Bits of a weight.  [default: the fewest for --loss]"),
    ] = None
    loss: Annotated[
        float | None, option("--loss", "DB", "Error allowed over floating point.  [default: 0.5]")
    ] = None
    cmsis: Annotated[
        bool, Option("--cmsis", help="The arithmetic of arm_lms_q15, or with --bits 32 of q31.")
    ] = False

    @property
    def are_wanted(self) -> bool:
        return self != Words()

    @property
    def are_chosen(self) -> bool:
        """Whether the length of the weights is left to the command."""
        return self.are_wanted and self.weight_bits is None and not self.cmsis


@grouped
def command(
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="NAME", help="Write NAME.c, NAME.h and NAME_test.c.")
    ],
    filter: Annotated[
        str | None, option("--filter", "NAME", "Such as rls, or lms:leak=1e-4.  [default: nlms]")
    ] = None,
    parameters: FilterOptions,
    secondary: Annotated[
        str | None, option("--secondary", "H0,H1,...|FILE", "The path of a filtered-x filter.")
    ] = None,
    source: InputOptions,
    plant: PlantOptions,
    misadjustment: Annotated[
        float | None,
        option("--misadjustment", "X", "Target for the step.  [default: 0.1]"),
    ] = None,
    words: Words,
    dtype: Annotated[
        SampleType | None, Option("--dtype", help="Of the samples, in floating point.")
    ] = None,
    channels: Annotated[
        int | None, option("--channels", "N", "Of the reference.  [default: the file's, or 1]")
    ] = None,
    start: Annotated[
        str | None,
        option("--weights", "W0,W1,...|FILE|learned", "Weights to start from.  [default: zeros]"),
    ] = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Write a filter as C99, with a self-test.

    Given --input and --desired, or a model of the signals, it chooses the step, and the C
    applies any delay between the recordings. With --bits it also chooses the weights' word length.
    """
    from adaptlab.cli import firmware
    from adaptlab.cli.output import show
    from adaptlab.cli.study_setup import set_up
    from adaptlab.exporting.bulk_delay import delayed
    from adaptlab.exporting.writing import export, files_at
    from adaptlab.scenarios import Fitted

    files_at(output, with_test=True)  # Refuses a bad name before the long work.
    if words.loss is not None and not words.are_chosen:
        raise ValueError("--loss chooses the bits of a weight, which --weight-bits or --cmsis sets")
    described = (source, plant, misadjustment) != (InputOptions(), PlantOptions(), None)
    source = firmware.within_full_scale(source) if words.are_wanted else source
    spec = filter or ("fxnlms" if secondary else "nlms")
    setup = set_up([spec], parameters, source, plant, secondary)
    (chosen,), (given,), pair = setup.filters, setup.given, setup.pair
    delay = setup.scenario.delay if isinstance(setup.scenario, Fitted) else 0

    lacks_step = chosen.needs_step and chosen.parameters().get("step", 0) is None
    tunes = (described or lacks_step) and chosen.speed_parameter not in given and not chosen.blind
    if misadjustment is not None and not tunes:
        raise ValueError(f"--misadjustment chooses the {chosen.speed_parameter}, which is set")
    if not (described or tunes or words.are_chosen):
        setup.choices.clear()  # The made-up scenario plays no part.
    elif channels not in (None, setup.scenario.channels):
        raise ValueError(
            f"--channels is {channels}, but the signals that it chooses by have "
            f"{setup.scenario.channels}. Record them all, or give --step and --weight-bits"
        )
    if tunes:
        target = 0.1 if misadjustment is None else misadjustment
        chosen = firmware.with_step(setup, chosen, target, seed)
    floating = chosen
    if words.are_chosen:
        loss = 0.5 if words.loss is None else words.loss
        chosen = firmware.with_word_length(setup, chosen, words.bits, loss, seed)
        chosen = chosen if described else firmware.with_spare_bits(setup, chosen)
    elif words.are_wanted:
        bits = 16 if words.bits is None else words.bits
        chosen = firmware.in_given_words(setup, chosen, bits, words.weight_bits, words.cmsis)
    weights = firmware.first_weights(setup, chosen, start)
    if pair:
        firmware.try_on_recordings(setup, chosen, floating, weights, *delayed(*pair, delay))

    notes = "\n".join(f"{label}: {text}" for label, text in setup.choices.items())
    written = export(
        chosen,
        output,
        dtype=dtype.value if dtype else firmware.usual_type(setup, chosen),
        channels=setup.scenario.channels if channels is None else channels,
        weights=weights,
        delay=delay,
        self_test=pair or True,
        notes={"Chosen for": notes} if notes else {},
    )
    if notes and not json:
        show(setup, False)
    show(written, json, setup=setup.choices)

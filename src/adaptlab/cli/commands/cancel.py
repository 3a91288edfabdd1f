from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from adaptlab.cli import options
from adaptlab.cli.groups import grouped


@grouped
def command(
    *,
    reference: Annotated[
        str, Argument(metavar="REFERENCE", help="What is to be removed: one or more channels.")
    ],
    desired: Annotated[
        str | None, Argument(metavar="DESIRED", help="What is to be cleaned.")
    ] = None,
    destination: options.Output = None,
    hum: Annotated[
        bool, Option("--hum", help="Remove mains hum. Name only the signal to be cleaned.")
    ] = False,
    mains: Annotated[
        float | None, Option("--mains", metavar="HZ", help="The hum's frequency, if not 50 or 60.")
    ] = None,
    causal: Annotated[
        bool, Option("--causal", help="Use only the past, as a live system must.")
    ] = False,
    suppress: Annotated[
        bool, Option("--suppress", help="Also mute what echo is left. It implies --causal.")
    ] = False,
    band: Annotated[
        tuple[float, float] | None,
        Option("--band", metavar="LOW HIGH", help="Change only these frequencies, in hertz."),
    ] = None,
    delay: Annotated[
        int | None, Option("--delay", metavar="N", help="Samples by which the echo comes later.")
    ] = None,
    drift: Annotated[
        float | None, Option("--drift", metavar="PPM", help="Growth of the delay; 0 for none.")
    ] = None,
    overrides: options.Overrides,
    rate: options.Rate = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Remove echo, noise or mains hum from DESIRED.

    Each signal is FILE or FILE:COLUMNS. Whatever is left out is chosen from the data. -o saves the
    cleaned signal, with the length, rate, timing, channels and gaps of DESIRED. With no reference,
    use --hum, or `adaptlab predict --enhance` to bring tones out of noise.
    """
    hum = hum or mains is not None
    timing = {"delay": delay, "drift": None if drift is None else drift / 1e6}
    choices: dict[str, Any] = (
        vars(overrides) | timing | {"band": band, "suppress": suppress or None}
    )
    if hum and desired:
        raise BadParameter("--hum takes one signal, and no reference")
    if not hum and not desired:
        raise BadParameter(
            "name REFERENCE and DESIRED. With one signal, --hum removes mains hum, and "
            "`adaptlab predict --enhance` brings tones out of noise"
        )
    if hum and (given := [name for name, value in choices.items() if value is not None]):
        raise BadParameter(f"--{given[0]} does not apply to --hum")

    from adaptlab import files
    from adaptlab.cli.channels import clean_channels, show_channels

    with ExitStack() as stack:
        sources = [reference, desired] if desired else [reference]
        inputs = [
            stack.enter_context(files.open_signal(source, rate=rate, channels="many", gaps=True))
            for source in sources
        ]
        x, d = files.shifted_to(inputs[0], inputs[-1]), inputs[-1]
        rate = d.rate or x.rate
        files.check_job_outputs(
            destination, report, rate, inputs, channels=len(d.names), length=len(d)
        )
        job: partial[Any]
        if hum:
            from adaptlab.jobs.hum import cancel_hum

            if not rate:
                raise ValueError(f"{d.path.name} does not say its sampling rate; give --rate")
            job = partial(cancel_hum, rate=rate, mains=mains, causal=causal)
        else:
            from adaptlab.jobs.cancel import cancel

            choices["suppress"] = suppress
            job = partial(
                cancel,
                x.samples,
                rate=rate,
                reference_rate=x.rate,
                causal=causal,
                **choices,
            )
        results, cleaned = stack.enter_context(clean_channels(job, inputs, destination, rate))
        if report:
            from adaptlab.report.cancel import cancellation_page

            cancellation_page(results, None if hum else x, d, cleaned).save(report)
    show_channels(results, d.names, json)

from typing import Annotated

from typer import Argument, Option

from adaptlab.cli import options
from adaptlab.cli.groups import grouped
from adaptlab.cli.output import show


@grouped
def command(
    *,
    received: Annotated[
        str,
        Argument(metavar="RECEIVED", help="One column, I and Q, or those of two polarisations."),
    ],
    training: Annotated[
        str | None, Argument(metavar="TRAINING", help="The first symbols sent, or all of them.")
    ] = None,
    destination: options.Output = None,
    constellation: Annotated[
        str | None,
        Option("--constellation", metavar="NAME", help="bpsk, qpsk, pam4, psk8, qam16, ..."),
    ] = None,
    oversampling: Annotated[
        float | None,
        Option(
            "--oversampling", "--sps", metavar="X", help="Samples a symbol, such as 2 or 3.125."
        ),
    ] = None,
    train: Annotated[
        int | None,
        Option("--train", metavar="N", help="Learn from N symbols of TRAINING; 0 is blind."),
    ] = None,
    decisions: Annotated[
        bool, Option("--decisions", help="Save the decisions, not the equaliser's output.")
    ] = False,
    overrides: options.Overrides,
    feedback: Annotated[
        int | None,
        Option("--feedback", metavar="N", help="Past decisions to feed back; 0 is linear."),
    ] = None,
    tracking_step: Annotated[
        float | None, Option("--tracking-step", metavar="X", help="Step once it follows decisions.")
    ] = None,
    rate: options.Rate = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Recover the symbols that went through a channel.

    It finds the symbol clock and the carrier, learns from TRAINING or blindly, and then follows its
    own decisions. Known symbols that it did not learn from give the count of errors. Whatever is
    left out is chosen from the data.
    -o saves the symbols or, as .png, .svg or .pdf, a plot of the constellation.
    """
    from adaptlab import files
    from adaptlab.files.atomic import FIGURE_SUFFIXES
    from adaptlab.jobs.equalize import equalize

    x = files.read_signal(received, rate=rate, channels="iq")
    known = [files.read_signal(training, channels="iq")] if training else []
    if known:
        x, known[0] = files.align(x, known[0], ends=False)
    outputs = len((known[0] if known else x).names)
    names = ["symbol"] if outputs == 1 else [f"polarisation {k + 1}" for k in range(outputs)]
    plot = destination if destination and destination.suffix.lower() in FIGURE_SUFFIXES else None
    files.check_outputs(plot, inputs=[x, *known])
    files.check_job_outputs(
        None if plot else destination, report, x.rate, inputs=[x, *known], channels=outputs
    )
    result = equalize(
        x.samples,
        known[0].samples if known else None,
        constellation=constellation,
        oversampling=oversampling,
        train=train,
        rate=x.rate,
        **vars(overrides),
        feedback=feedback,
        tracking_step=tracking_step,
    )
    if plot:
        from adaptlab.report.equalize import constellation_figure
        from adaptlab.report.style import save_figure

        save_figure(constellation_figure(result, x.samples), plot)
    elif destination:
        symbols = result.decisions if decisions else result.symbols
        files.write_signal(destination, symbols, rate=result.rate, names=names, time=x.time)
    if report:
        from adaptlab.report.equalize import equalization_page

        equalization_page(result, x).save(report)
    show(result, json, ("symbols", "decisions", "instants"), taps=result.filter.taps)

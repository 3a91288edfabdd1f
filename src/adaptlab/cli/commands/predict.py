from typing import Annotated

from typer import Argument, Option

from adaptlab.cli import options
from adaptlab.cli.groups import grouped
from adaptlab.cli.output import show


@grouped
def command(
    *,
    signal: Annotated[str, Argument(metavar="SIGNAL", help="FILE or FILE:COLUMN.")],
    destination: options.Output = None,
    ahead: Annotated[
        int | None,
        Option("--ahead", "-k", metavar="K", help="Samples ahead: 1, or up to 32 with --enhance."),
    ] = None,
    enhance: Annotated[
        bool, Option("--enhance", help="Line enhancer: keep the tones, drop the noise.")
    ] = False,
    season: Annotated[
        int | None, Option("--season", metavar="N", help="Samples in a season; 0 for none.")
    ] = None,
    overrides: options.Overrides,
    rate: options.Rate = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Predict a signal from its past, or bring out its tones.

    The second half is scored beside "same as last" and "same as last season". Whatever is left out
    is chosen from the data. -o saves the prediction of every sample, or the tones.
    """
    from adaptlab import files
    from adaptlab.dsp.level import decibels
    from adaptlab.jobs.predict import predict

    x = files.read_signal(signal, rate=rate, channels="one", gaps=True)
    files.check_job_outputs(
        destination,
        report,
        x.rate,
        inputs=[x],
        length=len(x),
        is_complex=x.samples.dtype.kind == "c",
    )
    result = predict(
        x.samples,
        ahead=ahead,
        enhance=enhance,
        season=season,
        rate=x.rate,
        **vars(overrides),
    )
    if destination:
        name = f"{x.names[0]} {'enhanced' if enhance else 'predicted'}"
        files.write_signal(destination, result.predicted, rate=x.rate, names=[name], time=x.time)
    if report:
        from adaptlab.report.predict import prediction_page

        prediction_page(result, x).save(report)
    gain = decibels(result.same_as_last_mse / result.mse) if result.mse else None
    show(result, json, ("predicted", "error"), taps=len(result.weights), gain_db=gain)

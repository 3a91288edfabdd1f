from typing import Annotated

from typer import Argument, Option

from adaptlab.cli import options
from adaptlab.cli.groups import grouped
from adaptlab.cli.output import note, show


@grouped
def command(
    *,
    input: Annotated[str, Argument(metavar="INPUT", help="What went in: one or more channels.")],
    output: Annotated[str, Argument(metavar="OUTPUT", help="What came out: one channel, or I,Q.")],
    destination: options.Output = None,
    poles: Annotated[
        int | None,
        Option("--poles", metavar="N", help="Poles, up to 12; 0 for an impulse response."),
    ] = None,
    feedback: Annotated[
        bool | None,
        Option("--feedback/--no-feedback", help="Whether a controller set INPUT from OUTPUT."),
    ] = None,
    overrides: options.Overrides,
    rate: options.Rate = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Find the linear system that turns INPUT into OUTPUT.

    Each is FILE or FILE:COLUMNS. The model is an impulse response, or has poles. It is scored on
    the last quarter of the data, beside batch least squares. Whatever is left out is chosen from
    the data. -o saves the impulse response.
    """
    from adaptlab import files
    from adaptlab.dsp.level import decibels
    from adaptlab.files.source import parse_source
    from adaptlab.jobs.identify import identify

    # Only columns that are named in a pair are I and Q. Those of a stereo file are not.
    y = files.read_signal(
        output, rate=rate, channels="iq" if "," in parse_source(output)[1] else "one"
    )
    if y.samples.ndim > 1:
        raise ValueError(f"{y.path.name}: choose one column, or two that hold I and Q")
    if is_pair := " + j " in y.names[0]:
        note(f"taking the output as complex, {y.names[0]}")
    x = files.read_signal(input, rate=rate, channels="iq" if is_pair else "many")
    x, y = files.align(x, y)
    rate = files.shared_rate(x, y)
    is_complex = "c" in (x.samples.dtype.kind, y.samples.dtype.kind)
    files.check_job_outputs(
        destination, report, rate, inputs=[x, y], channels=len(x.names), is_complex=is_complex
    )
    # Two recorders never stop together, but columns of unequal length are a mistake.
    length = min(len(x), len(y)) if x.is_sound and y.is_sound else max(len(x), len(y))
    if length < max(len(x), len(y)):
        note(f"the input has {len(x)} samples and the output {len(y)}; using the first {length}")
    result = identify(
        x.samples[:length],
        y.samples[:length],
        rate=rate,
        poles=poles,
        feedback=feedback,
        **vars(overrides),
    )
    if destination:
        names = [f"response to {name}" for name in x.names]
        files.write_signal(destination, result.weights, rate=rate, names=names)
    if report:
        from adaptlab.report.identify import identification_page

        identification_page(result, x, y).save(report)
    misfits = {"fit_db": result.misfit, "batch_fit_db": result.batch_misfit}
    fits = {key: None if value is None else -decibels(value) for key, value in misfits.items()}
    taps = result.filter.taps if result.filter else len(result.weights)
    show(result, json, ("fitted", "error"), taps=taps, **fits)

from pathlib import Path
from typing import Annotated

from typer import Option

from adaptlab.cli import options
from adaptlab.cli.study_options import Scheduler


def command(
    folder: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to write; made if need be.")
    ] = Path("papers"),
    seed: options.Seed = 0,
    scheduler: Scheduler = None,
    json: options.Json = False,
) -> None:
    """Compute the figures of both papers, and check each of their claims.

    It takes a minute or two. Open index.html in the folder afterwards.
    """
    from adaptlab import files
    from adaptlab.cli.cluster import executor_at
    from adaptlab.cli.output import note, show
    from adaptlab.report.papers import reproduce

    with executor_at(scheduler) as executor:
        folder.mkdir(parents=True, exist_ok=True)
        files.check_outputs(folder / "index.html")
        found = reproduce(rng=seed, executor=executor)
    found.save(folder)
    if json:
        print(files.to_json({section: found.claims(section) for section in found.sections}))
    else:
        show(found, json)
        note(f"open {folder / 'index.html'}")

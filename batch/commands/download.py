"""`poselab download`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from poselab_batch.console import progress_bars, say


def download(
    database: Annotated[Literal["cmu"], typer.Argument(help="The database to fetch")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to fill")],
    subjects: Annotated[
        str, typer.Option(help="Numbers and ranges such as 85,113-115; 'floor' is a selection rich in floor poses")
    ] = "floor",
    site: Annotated[
        str | None, typer.Option(metavar="URL", help="A mirror with the layout of CMU's site", show_default="CMU's own")
    ] = None,
) -> None:
    """Fetch motion capture from the CMU database. Run it again to resume."""
    from poselab_batch.download import CMU_SITE, CMU_TERMS, download_cmu, parse_subjects

    numbers = parse_subjects(subjects)
    say(CMU_TERMS)
    with progress_bars() as progress:
        result = download_cmu(numbers, output, site=CMU_SITE if site is None else site, progress=progress)
    if result.missing:
        say(f"Not on the site: {', '.join(result.missing)}")
    typer.echo(f"{output}: {len(result.fetched):,} files fetched, {len(result.cached):,} already there")

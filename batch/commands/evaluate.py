"""`poselab evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars, say
from poselab_batch.options import AsJson, MethodOption, Overwrite, Workers, settings_options
from poselab_batch.tables import scores_text
from poselab_core.datasets.settings import FrameSettings
from poselab_core.estimation.settings import DEFAULT_METHOD


@settings_options
def evaluate(
    model: Annotated[Path, typer.Argument(help="A trained model")],
    images: Annotated[Path, typer.Argument(help="A dataset, or a frames folder with joints.csv")],
    *,
    method: MethodOption = DEFAULT_METHOD,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Also write a report to this HTML file")] = None,
    settings: FrameSettings,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Score a model on images whose joints are known."""
    from poselab_core.estimation.estimator import Estimator
    from poselab_core.evaluation import scoring
    from poselab_core.forest.model import load_model
    from poselab_core.pipeline.sources import open_images
    from poselab_core.storage import fingerprint

    with progress_bars() as progress:
        estimator = Estimator(load_model(model), method)
        source = open_images(images, settings, estimator=estimator)
        if report:
            from poselab_batch.report import page

            job = fingerprint(estimator.model.made_by, source.identity, method)
            page.check_replaceable(report, job, overwrite)
        scores = scoring.evaluate(estimator, source, workers=workers, progress=progress)
        if report:
            page.write_page(report, f"{model.name} on {images.name}", job, page.evaluation(scores, estimator, source))
            say(f"Report: {report}")
    typer.echo(json.dumps(scores, indent=1) if as_json else scores_text(scores))

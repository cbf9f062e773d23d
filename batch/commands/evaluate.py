"""`poselab evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars, say
from poselab_batch.options import AsJson, MethodOption, Overwrite, Workers, settings_options
from poselab_batch.tables import comparison_text, scores_text
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError
from poselab_core.estimation.settings import DEFAULT_METHOD


@settings_options
def evaluate(
    models: Annotated[list[Path], typer.Argument(help="A trained model, or several to compare")],
    images: Annotated[Path, typer.Argument(help="A dataset, or a frames folder with joints.csv")],
    *,
    method: MethodOption = DEFAULT_METHOD,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Also write a report to this HTML file")] = None,
    settings: FrameSettings,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Score a model, or compare several, against true joints."""
    from poselab_core.estimation.estimator import Estimator
    from poselab_core.evaluation import scoring
    from poselab_core.forest.model import load_model
    from poselab_core.pipeline.sources import open_images
    from poselab_core.storage import fingerprint

    for model in models:
        if models.count(model) > 1:
            raise FileError(model, "is named twice")
    with progress_bars() as progress:
        estimators = {str(model): Estimator(load_model(model), method) for model in models}
        # In a room, finding the person is part of each model's score.
        sources = {name: open_images(images, settings, estimator=each) for name, each in estimators.items()}
        first = str(models[0])
        if report:
            from poselab_batch.report import page

            job = fingerprint(*(each.model.made_by for each in estimators.values()), sources[first].identity, method)
            page.check_replaceable(report, job, overwrite)
        scores = {
            name: scoring.evaluate(each, sources[name], workers=workers, progress=progress)
            for name, each in estimators.items()
        }
        if report:
            if len(models) > 1:
                title, sections = f"{len(models)} models", page.comparison(scores, estimators, sources[first])
            else:
                title, sections = models[0].name, page.evaluation(scores[first], estimators[first], sources[first])
            page.write_page(report, f"{title} on {images.name}", job, sections)
            say(f"Report: {report}")
    if len(models) > 1:
        typer.echo(json.dumps(scores, indent=1) if as_json else comparison_text(scores))
    else:
        typer.echo(json.dumps(scores[first], indent=1) if as_json else scores_text(scores[first]))

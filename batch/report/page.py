"""One self-contained HTML page, made of sections of text, tables and figures."""

from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment

from poselab_batch.report.coverage import coverage_figure
from poselab_batch.report.figures import comparison_sheet, contact_sheet, embed, joint_bars
from poselab_batch.tables import TYPE_NAMES, comparison_tables, facts_text, score_rows, scores_caption
from poselab_core.datasets.batches import ImageSource
from poselab_core.errors import FileError
from poselab_core.estimation.estimator import Estimator
from poselab_core.pipeline.run import Run
from poselab_core.storage import write_text

RUN_JOB = "run"
"""A run's report only mirrors its folder, so any run may replace it."""

_MEASURES_NOTE = (
    "Within 10 cm is the share of joints found that near the truth. Precision and accuracy differ from it where a"
    " method withholds joints. Part accuracy and surface 5 cm score the forest's pixels."
)


class Section(NamedTuple):
    heading: str
    text: str = ""
    table: list[list[str]] | None = None
    figure: str = ""
    listing: str = ""


def _mark(job: str) -> str:
    return f'<meta name="poselab-report" content="{job}">'


def check_replaceable(path: Path, job: str, overwrite: bool) -> None:
    if path.is_dir():
        raise FileError(path, "is a folder; name a file such as report.html")
    if path.exists() and not overwrite:
        with path.open("rb") as file:
            if _mark(job).encode() not in file.read(1000):
                raise FileError(path, "exists already and is not this job's report; --overwrite replaces it")


def write_page(path: Path, title: str, job: str, sections: list[Section]) -> None:
    source = Path(__file__).with_name("page.html.jinja").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True).from_string(source)
    write_text(path, template.render(title=title, job=job, sections=sections))


def _examples(heading: str, images: ImageSource, estimator: Estimator | None) -> Section:
    sheet, rows = contact_sheet(images, estimator)
    return Section(heading, f"Drawn evenly from the images. From the top: {'; '.join(rows)}.", figure=embed(sheet))


def evaluation(scores: dict[str, Any], estimator: Estimator, images: ImageSource) -> list[Section]:
    sections = [
        Section("Scores", f"{scores_caption(scores)}. {_MEASURES_NOTE}", score_rows(scores, "by_type")),
        _examples("Test images", images, estimator),
        Section("Accuracy by joint", figure=embed(joint_bars({"": scores}))),
    ]
    if len(scores["by_source"]) > 1:
        sections.append(Section("Scores by source", table=score_rows(scores, "by_source")))
    return sections


def comparison(by_model: dict[str, Any], estimators: dict[str, Estimator], images: ImageSource) -> list[Section]:
    overall, *groups = (Section(title, table=rows) for title, rows in comparison_tables(by_model).items())
    caption = f"{scores_caption(next(iter(by_model.values())))}. Each change is in points, from the first model."
    text = f"Drawn evenly from the images, with the true joints in green. From the top: {'; '.join(estimators)}."
    return [
        overall._replace(text=f"{caption} {_MEASURES_NOTE}"),
        *groups[:-1],
        Section("Skeletons", text, figure=embed(comparison_sheet(images, list(estimators.values())))),
        Section("Accuracy by joint", figure=embed(joint_bars(by_model))),
        *groups[-1:],
    ]


def leak_warning(done: Run) -> str:
    return (
        f"Training used {done.leaked:,} of the test poses, so the scores are too good."
        " In [evaluate], hold_out names clips to keep out of training."
    )


def _poses(done: Run) -> Section:
    libraries = {"before resampling": done.poses, "after resampling": done.resampled, "test": done.test_poses}
    counts = {name: [*library.type_counts(), len(library)] for name, library in libraries.items() if library}
    table = [
        ["poses", *TYPE_NAMES.values(), "all"],
        *([name, *(f"{n:,}" for n in row)] for name, row in counts.items()),
    ]
    text = "The starter poses are authored, not captured. " if done.recipe.poses.starter else ""
    if done.resampled:
        summary = done.resampled.made_by["summary"]
        text += (
            f"Resampling kept {summary['kept']:,} poses, synthesized {summary['synthesized']:,}"
            f" ({summary['repaired']:,} of them repaired) and rejected {sum(summary['rejected'].values()):,}."
        )
    if (asked := done.recipe.resample) and (asked.weights or asked.like) and not asked.mix:
        text += " Steering has also shifted the shares of the types; mix in [resample] holds them."
    return Section("Poses", text, table, embed(coverage_figure(done.poses, done.resampled, done.test_poses)))


def run(done: Run) -> list[Section]:
    sections = [Section("Warning", leak_warning(done))] if done.leaked else []
    if done.estimator and done.test_images:
        sections += evaluation(done.summary["scores"], done.estimator, done.test_images)
    sections.append(_poses(done))
    if skipped := done.poses.made_by.get("summary", {}).get("skipped"):
        sections.append(
            Section("Skipped files", listing="\n".join(f"{each['file']}: {each['cause']}" for each in skipped))
        )
    if done.dataset:
        sections.append(_examples(f"Training images ({len(done.dataset):,})", done.dataset, None))
    times = [["stage", "seconds"], *([stage, f"{seconds:.1f}"] for stage, seconds in done.summary["seconds"].items())]
    sections.append(Section("Time", "When each stage last had work to do; a first run includes compiling.", times))
    settings = done.recipe.model_dump(mode="json", exclude={"title", "output"}, exclude_none=True)
    return [*sections, Section("Settings", listing=facts_text(settings))]

"""An experiment's table and plot."""

import csv
import io
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from poselab_batch.experiments import objectives
from poselab_batch.experiments.catalogue import EXPERIMENTS, Experiment
from poselab_batch.experiments.runner import Runner, Scores, mean_and_spread, read_json
from poselab_batch.tables import MEASURES, aligned
from poselab_core.errors import FileError, PoseLabError
from poselab_core.settings import suggestion
from poselab_core.storage import atomic_write, fingerprint, write_text

Results = dict[str, list[Scores]]
"""By arm, then by seed."""


def _by_threshold(experiment: Experiment) -> bool:
    return experiment.groups[0].endswith(" cm")


def _heading(experiment: Experiment, measure: str) -> str:
    method, name = measure.split("/")
    heading = f"{MEASURES[name]} with {method} (%)"
    return heading.replace("10 cm", "the threshold") if _by_threshold(experiment) else heading


def _cells(experiment: Experiment, measure: str, runs: list[Scores]) -> list[tuple[float, float]]:
    return [mean_and_spread(runs, f"{measure}/{group}") for group in experiment.groups]


def table_text(experiment: Experiment, results: Results) -> str:
    """One table for each measure, of means and standard deviations over the seeds."""
    tables = [experiment.title]
    for measure in experiment.measures:
        rows = [[_heading(experiment, measure), "poses", *experiment.groups]]
        for label, runs in results.items():
            cells = [f"{mean:.1f} +-{spread:.1f}" for mean, spread in _cells(experiment, measure, runs)]
            rows.append([label, f"{mean_and_spread(runs, 'poses')[0]:,.0f}", *cells])
        tables.append(aligned(rows))
    return "\n\n".join(tables)


def csv_rows(experiment: Experiment, results: Results) -> list[list[object]]:
    """A row for each run."""
    keys = ["poses", *(f"{measure}/{group}" for measure in experiment.measures for group in experiment.groups)]
    rows: list[list[object]] = [["arm", "seed", *keys]]
    for label, runs in results.items():
        rows += [[label, seed, *(round(run[key], 3) for key in keys)] for seed, run in enumerate(runs)]
    return rows


def plot(experiment: Experiment, results: Results) -> Figure:
    """A panel for each measure: a curve for each arm over thresholds, or else a row of points for each arm."""
    figure = Figure(
        figsize=(2 + 4.2 * len(experiment.measures), 2.4 + 0.3 * max(len(results), 5)), layout="constrained"
    )
    figure.suptitle(experiment.title)
    panels = figure.subplots(1, len(experiment.measures), sharey=True)
    for axes, measure in zip(panels, experiment.measures, strict=True):
        cells = np.array([_cells(experiment, measure, runs) for runs in results.values()])
        if _by_threshold(experiment):
            thresholds_cm = [float(group.removesuffix(" cm")) for group in experiment.groups]
            for label, curve in zip(results, cells, strict=True):
                axes.errorbar(thresholds_cm, curve[:, 0], curve[:, 1], fmt=".-", label=label)
            axes.set(xlabel="threshold (cm)", title=_heading(experiment, measure))
        else:
            for group, column in zip(experiment.groups, cells.swapaxes(0, 1), strict=True):
                style = {"fmt": "k|", "markersize": 14} if group == "all" else {"fmt": "o", "markersize": 5}
                axes.errorbar(column[:, 0], range(len(results)), xerr=column[:, 1], label=f"tested on {group}", **style)
            axes.set_yticks(range(len(results)), list(results))
            axes.set(xlabel=_heading(experiment, measure), ylim=(len(results) - 0.5, -0.5))
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _claim(folder: Path, name: str, job: str, overwrite: bool) -> None:
    """Note which job the outputs called `name` belong to, unless they are another's."""
    record = folder / "runs" / f"{name}.json"
    existing = [path for suffix in ("csv", "txt", "png") if (path := folder / f"{name}.{suffix}").exists()]
    if existing and not overwrite and not (record.exists() and read_json(record).get("job") == job):
        cause = "was made from other inputs or settings, or by another version of PoseLab"
        raise FileError(existing[0], f"exists already and {cause}; --overwrite replaces it")
    write_text(record, json.dumps({"job": job}))


def run_experiment(name: str, runner: Runner, overwrite: bool = False) -> str:
    """Do the runs that are missing, and write NAME.txt, NAME.csv and NAME.png. Returns the table."""
    if name not in (names := [*EXPERIMENTS, objectives.NAME]):
        raise PoseLabError(f"unknown experiment '{name}'; {suggestion(name, names)}")
    for role, library in (("training", runner.train), ("test", runner.test)):
        if 0 in library.type_counts():
            raise PoseLabError(f"the {role} library needs poses of all three types; it has {library.type_counts()}")
    _claim(runner.folder, name, fingerprint(runner.identity, runner.settings.model_dump(mode="json")), overwrite)
    if name == objectives.NAME:
        trials = objectives.run_trials(runner)
        text, rows, figure = objectives.table_text(trials), objectives.csv_rows(trials), objectives.plot(trials)
    else:
        experiment = EXPERIMENTS[name]
        results = {arm.label: runner.run(arm) for arm in experiment.arms(runner)}
        budget = f"{runner.settings.images:,} images a run; mean +-standard deviation of {runner.settings.seeds} seeds"
        text = f"{table_text(experiment, results)}\n\n{budget}\n"
        rows, figure = csv_rows(experiment, results), plot(experiment, results)
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(rows)
    write_text(runner.folder / f"{name}.txt", text)
    write_text(runner.folder / f"{name}.csv", table.getvalue())
    with atomic_write(runner.folder / f"{name}.png") as file:
        figure.savefig(file, format="png", dpi=130)
    return text

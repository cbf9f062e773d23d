"""The experiments of Yang et al., and one that takes the default resampling apart."""

from collections.abc import Callable
from typing import Any, NamedTuple

from poselab_batch.experiments.runner import THRESHOLDS_CM, Arm, Runner
from poselab_core.sampling.settings import ResampleSettings

_BY_TYPE = ("I", "II", "III", "all")
_THIN_DISTANCES_CM = (2.5, 5, 7.5, 10, 12.5)
_MIXTURE_POSES = 10_000
"""As in the paper."""


class Experiment(NamedTuple):
    title: str
    arms: Callable[[Runner], list[Arm]]
    groups: tuple[str, ...] = _BY_TYPE
    """The parts of the benchmark that are reported."""
    measures: tuple[str, ...] = ("offsets/within_10cm", "parts/accuracy")


def _resampled(label: str, **settings: Any) -> Arm:
    """As in the paper: uniform within what is asked for, and with no gestures."""
    return Arm(label, ResampleSettings.parse({"favour_hard": False, "gestures": 0, **settings}))


def _filled(percent: int) -> Arm:
    return _resampled(f"stratified, fill {percent}%", fill_ratio=percent / 100)


def _mixed(label: str, mix: str, runner: Runner) -> Arm:
    # Poses beyond one for each image would never be rendered.
    return _resampled(label, mix=mix, count=min(_MIXTURE_POSES, runner.settings.images))


def _sampling(runner: Runner) -> list[Arm]:
    return [
        Arm("as captured", "captured", whole_library=True),
        Arm("repeated to the mix", "repeated", whole_library=True),
        Arm("default resampling", ResampleSettings.parse({}), whole_library=True),
    ]


def _thinning(runner: Runner) -> list[Arm]:
    arms = []
    for distance_cm in _THIN_DISTANCES_CM:
        thinned = _resampled(f"thinned at {distance_cm:g} cm", method="thin", thin_distance_m=distance_cm / 100)
        count = int(runner.run(thinned)[0]["poses"])
        arms += [thinned, _resampled(f"stratified, as many ({distance_cm:g} cm)", count=count, mix="free")]
    return arms


def _mixtures(runner: Runner) -> list[Arm]:
    mixes = {"I": "1:0:0", "II": "0:1:0", "III": "0:0:1", "I+II": "1:1:0", "I+III": "1:0:1", "II+III": "0:1:1"}
    return [_mixed(f"Type {label}", mix, runner) for label, mix in (mixes | {"I+II+III": "1:1:1"}).items()]


def _ratios(runner: Runner) -> list[Arm]:
    mixes = {"100:0": "1:0:0", "75:25": "3:0:1", "50:50": "1:0:1", "25:75": "1:0:3", "0:100": "0:0:1"}
    return [_mixed(f"I:III = {label}", mix, runner) for label, mix in mixes.items()]


EXPERIMENTS = {
    "sampling": Experiment("What balancing the types gains, and what synthesis adds", _sampling),
    "hard-poses": Experiment(
        "More poses where they are hard to recognise",
        lambda runner: [
            Arm("uniform in each type", ResampleSettings.parse({"favour_hard": False}), whole_library=True),
            _sampling(runner)[-1],
        ],
    ),
    "fill-ratio": Experiment(
        "Fill ratio (Figure 4)",
        lambda _: [_filled(25), _filled(50), _filled(100)],
        ("upper", "lower", "all"),
        ("offsets/within_10cm", "parts/accuracy", "parts/precision"),
    ),
    "threshold": Experiment(
        "Accuracy against the distance threshold (Figure 6a)",
        _sampling,
        tuple(f"{threshold_cm} cm" for threshold_cm in THRESHOLDS_CM),
    ),
    "thinning": Experiment("Thinning against resampling to the same count (Figure 6b)", _thinning),
    "grid": Experiment(
        "Captured, grid and stratified poses (Figure 6c)",
        lambda _: [Arm("as captured", "captured"), _resampled("grid", method="grid"), _filled(50)],
    ),
    "mixtures": Experiment("Mixtures of pose types (Figure 7)", _mixtures),
    "ratio": Experiment("The ratio of Type I to Type III (Figure 8)", _ratios),
}

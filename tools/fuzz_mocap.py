"""Fuzz the BVH, ASF and AMC readers and the retargeting behind them, with atheris (`pip install atheris`).

    python tools/fuzz_mocap.py CORPUS_DIR -max_total_time=600

Any outcome but sound poses or a `PoseLabError` is a crash. The kernels are compiled with bounds checks, into a cache of
their own.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(Path(tempfile.gettempdir(), "poselab-fuzz-kernels"))}
sys.path.append(str(Path(__file__).parents[1] / "tests"))

from mocap.performers import acclaim_texts, bvh_text, exercise

from poselab_core.errors import PoseLabError
from poselab_core.mocap import amc, anatomy, asf, bvh, clips, names, recognition
from poselab_core.mocap.settings import ImportSettings

SEPARATOR = b"\n=====\n"
"""Between the ASF and the AMC in one input; an input without it is BVH."""


def import_one(content: bytes) -> None:
    skeleton, separator, frames = content.partition(SEPARATOR)
    try:
        motion = amc.parse_amc(frames, asf.parse_asf(skeleton)) if separator else bvh.parse_bvh(content)
        take = clips.survey_take(motion, ImportSettings(), ())
        samples = clips.sample_take(take, clips.frames_by_time(take, 30))
    except PoseLabError:
        return
    assert np.allclose(np.linalg.norm(samples.rotations, axis=-1), 1, atol=1e-3)
    assert np.isfinite(samples.clearance).all()


def main() -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    short = exercise(4)
    seeds = [
        bvh_text(short).encode(),
        bvh_text(short, six_channels=range(20), reference=short.path, orders=("XYZ", "YZX")).encode(),
        bvh_text(short, names=[f"bone{number}" for number in range(20)]).encode(),
        SEPARATOR.join(text.encode() for text in acclaim_texts(short)),
    ]
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
        import_one(seed)
    # numba cannot compile instrumented code, so coverage is taken from the plain functions only.
    for module in (amc, anatomy, asf, bvh, clips, names, recognition):
        for thing in vars(module).values():
            function = getattr(thing, "__wrapped__", thing)
            if (
                getattr(function, "__module__", "") == module.__name__
                and hasattr(function, "__code__")
                and not hasattr(thing, "py_func")
            ):
                atheris.instrument_func(function)
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([*sys.argv, "-max_len=16000", "-timeout=60", "-rss_limit_mb=2048"], import_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()

"""`poselab predict`."""

from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars, say
from poselab_batch.options import MethodOption, Overwrite, Workers, settings_options
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError
from poselab_core.estimation.settings import DEFAULT_METHOD


@settings_options
def predict(
    model: Annotated[Path, typer.Argument(help="A trained model")],
    frames: Annotated[Path, typer.Argument(help="A folder of depth frames, one frame, or a .npy or TIFF stack")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table of joints to write (.csv)")],
    *,
    method: MethodOption = DEFAULT_METHOD,
    preview: Annotated[Path | None, typer.Option(help="Also write overlays and an animation to this folder")] = None,
    poses: Annotated[Path | None, typer.Option(help="Also write the fitted poses to this library (.npz)")] = None,
    bvh: Annotated[Path | None, typer.Option(help="Also write the take to this BVH file")] = None,
    track: Annotated[
        bool, typer.Option("--track", help="The frames are a sequence: follow the person, and smooth")
    ] = False,
    fps: Annotated[
        float, typer.Option(min=0.001, max=10_000, metavar="<float>", help="Frames a second of a sequence")
    ] = 30,
    settings: FrameSettings,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Find a person's joints in recorded depth frames."""
    from poselab_core.datasets.frames import Recording
    from poselab_core.estimation.estimator import Estimator
    from poselab_core.forest.model import load_model
    from poselab_core.pipeline.predict import predict_to_files

    for path, suffix in ((poses, ".npz"), (bvh, ".bvh")):
        if path and path.suffix.lower() != suffix:
            raise FileError(path, f"must end in {suffix}")
    if output.suffix.lower() in (".npz", ".bvh"):
        raise FileError(output, "-o names the CSV table of joints; add --poses or --bvh for fitted poses")
    with progress_bars() as progress:
        recording = Recording(frames, settings)
        prediction = predict_to_files(
            Estimator(load_model(model), method),
            recording,
            output,
            takes=[path for path in (poses, bvh) if path],
            preview=preview,
            track=track,
            fps=fps,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
    if not prediction.found:
        say("Nobody was found. If someone is there, check the units and intrinsics, or give --empty-room.")
    typer.echo(f"{output}: a person in {prediction.found:,} of {prediction.frames:,} frames")

"""The `poselab` command."""

import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from poselab_core.errors import PoseLabError

COMMANDS = {
    "demo": "run:demo",
    "run": "run:run",
    "download": "download:download",
    "import": "poses:import_poses",
    "resample": "poses:resample",
    "render": "render:render",
    "train": "train:train",
    "evaluate": "evaluate:evaluate",
    "predict": "predict:predict",
    "export": "export:export",
    "info": "info:info",
    "experiment": "experiment:experiment",
}
"""In the order of the help: each command's module in `commands` and its function."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"PoseLab {version('poselab-depth')}")
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)] = False,
) -> None:
    """The options that come before a command."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Turn motion capture into a depth-camera pose recogniser. Start with: poselab demo",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, target in COMMANDS.items():
        module, function = target.split(":")
        app.command(name)(getattr(import_module(f"poselab_batch.commands.{module}"), function))
    return app


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # A scheduler's polite kill unwinds as Ctrl-C does, so that half-written files are removed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        build_app()(prog_name="poselab")
    except PoseLabError as error:
        sys.exit(f"poselab: {error}")
    except OSError as error:
        sys.exit(f"poselab: {error.filename}: {error.strerror}" if error.filename else f"poselab: {error}")
    except Exception:
        # An interrupt that lands inside a kernel's call comes out as some other error.
        if not received:
            raise
        sys.exit(130)

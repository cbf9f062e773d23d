"""Options that commands share, and options made from settings classes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_origin

import typer
from pydantic.fields import FieldInfo

from poselab_core.errors import PoseLabError
from poselab_core.estimation.settings import Method
from poselab_core.pipeline.recipe import PATH_KEYS
from poselab_core.presets import preset_table
from poselab_core.settings import PresetSettings, Settings

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output made from other inputs or settings")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Number of threads", show_default="all cores")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON")]
MethodOption = Annotated[Method, typer.Option(help="How joints are estimated")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="A dask scheduler whose workers see the same folders", show_default="this machine"
    ),
]
Shard = Annotated[
    str, typer.Option(metavar="I/N", help="Do only the I-th of N shares; the last to end completes the output")
]


def _names(owner: type[Settings], name: str) -> list[str]:
    """The values of an option that come from a table of presets."""
    if name == "preset" and issubclass(owner, PresetSettings):
        return list(preset_table(owner.presets_file))
    return list(preset_table("sensors.toml")) if name == "sensor" else []


def _default_note(field: FieldInfo) -> str:
    if field.default in (None, (), ""):
        return "" if "Unset:" in str(field.description) else "  [default: unset]"
    values = field.default if isinstance(field.default, tuple) else [field.default]
    return f"  [default: {' '.join(f'{each:g}' if isinstance(each, float) else str(each).lower() for each in values)}]"


def _option(owner: type[Settings], name: str, field: FieldInfo) -> inspect.Parameter:
    """Every default is None, so that a preset can tell what the user gave from what they left."""
    kind: Any = field.annotation
    text, metavar = str(field.description), None
    if kind == tuple[str, ...]:
        kind, text, metavar = list[str], f"{text}. Repeat it for several", "TEXT"
    elif get_origin(kind) is tuple:
        kind, metavar = tuple[float, float], "LOW HIGH"
    elif names := _names(owner, name):
        metavar = "NAME"
        text += "" if all(each in text for each in names) else f": {', '.join(names)}"
    elif name in (*PATH_KEYS, "camera", "empty_room") and kind is not int:
        metavar = "<path>"
    option = typer.Option(help=text + _default_note(field), metavar=metavar, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the command's parameter `settings` into one option for each field of its class."""
    signature = inspect.signature(command)
    kind: type[Settings] = signature.parameters["settings"].annotation
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.name == "settings":
            parameters += [_option(kind, name, field) for name, field in kind.model_fields.items()]
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        given = {name: value for name in kind.model_fields if (value := arguments.pop(name)) not in (None, [])}
        try:
            settings = kind.parse(given)
        except PoseLabError as error:
            key, _, cause = str(error).partition(": ")
            name = key.partition(".")[0]
            raise PoseLabError(f"--{name.replace('_', '-')}: {cause}" if name in given else error) from None
        command(settings=settings, **arguments)

    with_settings.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_settings.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_settings

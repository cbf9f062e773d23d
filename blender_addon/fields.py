"""Blender properties made from the core's settings classes, which alone hold defaults, limits and help."""

import os
import zlib
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

import bpy
from pydantic.fields import FieldInfo

from poselab_core.settings import PresetSettings, Settings

_UNITS = {"m": "", "cm": " (cm)", "kg": " (kg)", "deg": " (°)"}
"""Metres need no label: Blender shows lengths in the scene's units."""
_LARGEST_INT = 2**31 - 1
_LIST_SEPARATOR = ";"

PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def title(name: str) -> str:
    """`Cell Size` for `cell_size_m`."""
    *words, last = name.split("_")
    if words and last in _UNITS:
        return " ".join(words).title() + _UNITS[last]
    return " ".join([*words, last]).title().replace("Fps", "FPS")


def enum_items(choices: Iterable[Any]) -> list[tuple[str, str, str, int]]:
    """A .blend stores an item's number, so that is made from its name and survives the addition of others."""
    return [(str(each), title(str(each)), "", zlib.crc32(str(each).encode()) >> 8) for each in choices]


def lasting_items(choices: Callable[[bpy.types.Scene], Iterable[tuple[str, str]]]) -> Any:
    """A menu's `items`, from its identifiers and labels. Blender keeps no reference to the strings, so this does."""
    kept: list[tuple[str, str, str]] = []

    def items(_: Any, context: bpy.types.Context) -> list[tuple[str, str, str]]:
        kept[:] = [(identifier, label, "") for identifier, label in choices(context.scene)]
        return kept

    return items


def _value_type(field: FieldInfo) -> tuple[Any, bool]:
    """The field's type without None, and whether it may be None."""
    options = get_args(field.annotation) if get_origin(field.annotation) in (Union, UnionType) else (field.annotation,)
    return next(option for option in options if option is not NoneType), NoneType in options


def _limits(constraints: Iterable[Any], kind: type) -> dict[str, Any]:
    limits, step = {}, 1 if kind is int else 1e-3
    for constraint in constraints:
        for bound, key, nudge in (("ge", "min", 0), ("gt", "min", step), ("le", "max", 0), ("lt", "max", -step)):
            if (value := getattr(constraint, bound, None)) is not None:
                limits[key] = kind(min(value + nudge, _LARGEST_INT))
    return limits


def _property(name: str, field: FieldInfo, choices: Iterable[str] | None, overrides: Mapping[str, Any]) -> Any:
    kind, _ = _value_type(field)
    options: dict[str, Any] = {"name": title(name), "description": field.description or "", "options": set()}
    if field.default is not None:
        options["default"] = field.default
    options |= overrides
    if choices is not None or get_origin(kind) is Literal:
        default = {"default": str(options["default"])} if "default" in options else {}
        return bpy.props.EnumProperty(**options | default, items=enum_items(choices or get_args(kind)))
    if kind is bool:
        return bpy.props.BoolProperty(**options)
    if kind is str:
        return bpy.props.StringProperty(**options)
    if kind == tuple[str, ...]:
        options["description"] += f". Separate several with '{_LIST_SEPARATOR}'"
        return bpy.props.StringProperty(**options | {"default": _LIST_SEPARATOR.join(field.default)})

    constraints, is_vector = field.metadata, get_origin(kind) is tuple
    if is_vector:
        options["size"], kind = len(get_args(kind)), get_args(kind)[0]
    if get_origin(kind) is Annotated:
        kind, constraints = get_args(kind)[0], get_args(kind)[1].metadata
    options = _limits(constraints, kind) | options
    options.setdefault("default", options.get("min", 0))
    if kind is int:
        return (bpy.props.IntVectorProperty if is_vector else bpy.props.IntProperty)(**options)
    if name.endswith("_m"):
        options |= {"subtype": "NONE" if is_vector else "DISTANCE", "unit": "LENGTH", "step": 1}
    elif options.get("max") == 1:
        options["subtype"] = "FACTOR"
    elif name.endswith(("_deg", "_kg")) or options.get("max", 0) > 100:
        options |= {"precision": 0, "step": 100} if options.get("min", 0) % 1 == 0 else {"step": 100}
    return (bpy.props.FloatVectorProperty if is_vector else bpy.props.FloatProperty)(**options)


def _typed(value: float) -> float:
    """The number as it was typed, without the tail that float32 storage adds."""
    return float(f"{value:.6g}")


class SettingsGroup(bpy.types.PropertyGroup):
    """The fields of one settings class. An optional number has a checkbox `use_<name>`; optional text may be empty."""

    model: ClassVar[type[Settings]]

    def __init_subclass__(
        cls,
        model: type[Settings],
        choices: Mapping[str, Iterable[str]] | None = None,
        overrides: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        """`choices` turns text fields into menus; `overrides` gives arguments of `bpy.props` for single fields."""
        cls.model, made = model, {}
        for name, field in model.model_fields.items():
            extra = dict((overrides or {}).get(name, {}))
            if name == "preset" and issubclass(model, PresetSettings):
                extra["update"] = lambda group, _: group.write(model.parse({"preset": group.preset}))
            made[name] = _property(name, field, (choices or {}).get(name), extra)
            kind, optional = _value_type(field)
            if optional and kind is not str:
                made[f"use_{name}"] = bpy.props.BoolProperty(
                    name=title(name), description=field.description or "", options=set()
                )
        cls.__annotations__ = made

    def _value(self, name: str, field: FieldInfo) -> Any:
        value, (kind, optional) = getattr(self, name), _value_type(field)
        if not getattr(self, f"use_{name}", True) or (optional and value == ""):
            return None
        if get_origin(kind) is Literal:
            return next(choice for choice in get_args(kind) if str(choice) == value)
        if kind == tuple[str, ...]:
            return tuple(part.strip() for part in value.split(_LIST_SEPARATOR) if part.strip())
        if get_origin(kind) is tuple:
            return tuple(_typed(number) if isinstance(number, float) else number for number in value)
        if self.bl_rna.properties[name].subtype == "FILE_PATH":
            return os.path.normpath(bpy.path.abspath(value))
        return _typed(value) if isinstance(value, float) else value

    def read(self) -> Any:
        """Validated settings in which only what differs from the defaults, or from the preset, counts as set."""
        values = {name: self._value(name, field) for name, field in self.model.model_fields.items()}
        preset = {"preset": values["preset"]} if issubclass(self.model, PresetSettings) else {}
        usual = self.model.parse(preset)
        return self.model.parse(
            preset | {name: value for name, value in values.items() if value != getattr(usual, name)}
        )

    def write(self, settings: Settings) -> None:
        for name, value in settings:
            if hasattr(self, f"use_{name}"):
                setattr(self, f"use_{name}", value is not None)
            if self.bl_rna.properties[name].type in ("STRING", "ENUM"):
                value = _LIST_SEPARATOR.join(value) if isinstance(value, tuple) else str(value or "")
            if value is not None and name != "preset":
                setattr(self, name, value)

    def draw(self, layout: bpy.types.UILayout, *names: str) -> None:
        for name in names:
            if hasattr(self, f"use_{name}"):
                row = layout.row(align=True, heading=self.bl_rna.properties[name].name)
                row.prop(self, f"use_{name}", text="")
                value = row.row()
                value.active = getattr(self, f"use_{name}")
                value.prop(self, name, text="")
            else:
                layout.prop(self, name, placeholder="Unset")

    def draw_others(self, layout: bpy.types.UILayout, *shown: str) -> None:
        """Every field that is not `shown` elsewhere, so that a new setting appears without a change here."""
        self.draw(layout, *(name for name in self.model.model_fields if name not in shown))

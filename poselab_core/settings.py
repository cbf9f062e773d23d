"""The base of every settings class.

Recipes, the command's options and the add-on's fields all take their defaults, limits and help from these classes.
Modules named `settings` import neither NumPy nor numba, so that `poselab --help` and enabling the add-on stay instant.
"""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator, model_validator

from poselab_core.errors import PoseLabError
from poselab_core.presets import preset_table


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, or all of them."""
    choices = list(choices)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


class Settings(BaseModel):
    """Frozen, typed and validated. Give every field a `description` that names its unit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'; {suggestion(str(key), cls.model_fields)}")
        return values

    @field_validator("*", mode="before")
    @classmethod
    def _allow_one_text(cls, value: Any, info: ValidationInfo) -> Any:
        takes_list = cls.model_fields[info.field_name or ""].annotation == tuple[str, ...]
        return (value,) if takes_list and isinstance(value, str) else value

    @classmethod
    def _description(cls, keys: Sequence[str | int]) -> str | None:
        """Of the field that `keys` lead to, through any sections."""
        field = cls.model_fields.get(str(keys[0])) if keys else None
        if field is None:
            return None
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Settings):
                return kind._description(keys[1:])
        return field.description

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Settings from what a user typed; a mistake is a `PoseLabError` that names the key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(step) for step in first["loc"])
            cause = first["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
            if first["type"].endswith("_type") and (description := cls._description(first["loc"])):
                cause += f". {description}"
            raise PoseLabError(f"{key}: {cause}" if key else cause) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return self.parse({**self.model_dump(exclude_unset=True), **changes})


class PresetSettings(Settings):
    """Settings whose `preset` field names a table of starting values; keys given beside it win."""

    presets_file: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        presets = preset_table(cls.presets_file)
        name = str(values.get("preset", cls.model_fields["preset"].default))
        if name not in presets:
            raise ValueError(f"unknown preset '{name}'; {suggestion(name, presets)}")
        return {**presets[name], **values}

    def replace(self, **changes: Any) -> Self:
        """A new `preset` replaces the values that came from the old one."""
        if "preset" not in changes:
            return super().replace(**changes)
        values = self.model_dump()
        start = self.parse({"preset": values["preset"]}).model_dump()
        return self.parse({key: value for key, value in values.items() if value != start[key]} | changes)

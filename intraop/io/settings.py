"""study.toml."""

import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.settings.study import Settings
from intraop.io.tables import read_text


def read_settings(path: Path | str) -> Settings:
    """The settings in a study.toml. One error lists every fault."""
    try:
        return Settings.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        advice = 'Put text in straight quotes ("control"), and write true, false and 0.5 so.'
        raise InputError(f"this is not valid TOML: {error}. {advice}", path) from None
    except ValidationError as error:
        faults = [_fault(detail) for detail in error.errors()]
        raise InputError("\n  ".join(faults), path) from None


def _fault(detail: Any) -> str:
    place = [str(part) for part in detail["loc"]]
    key = ".".join(place)
    if detail["type"] != "extra_forbidden":
        message = detail["msg"].removeprefix("Value error, ").rstrip(".")
        found = "" if isinstance(detail["input"], dict) else f" is {detail['input']!r}"
        return f"'{key}'{found}: {message}."
    homes = [name for name in Settings.model_fields if place[-1] in _keys([name])]
    if place[-1] in Settings.model_fields and len(place) > 1:
        return f"'{key}' is unknown. Move '{place[-1]}' above the first [section]."
    if homes:
        return f"'{key}' is unknown. Put '{place[-1]}' under [{homes[0]}]."
    return f"'{key}' is unknown. {suggestion(place[-1], _keys(place[:-1]))}"


def _keys(place: list[str]) -> list[str]:
    """The keys that the table at this place accepts."""
    section: type[BaseModel] = Settings
    for name in place:
        if name not in section.model_fields:
            continue  # a position in a list
        kind = section.model_fields[name].annotation
        inner = [k for k in (kind, *get_args(kind)) if hasattr(k, "model_fields")]
        if not inner:
            return []
        section = inner[0]  # type: ignore[assignment]
    return list(section.model_fields)

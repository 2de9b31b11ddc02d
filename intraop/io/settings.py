"""study.toml."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.settings.study import Settings
from intraop.io.tables import read_text, unfenced


def read_settings(path: Path | str) -> Settings:
    """The settings in a study.toml. One error lists every fault."""
    # TOML forbids a lone CR and a no-break space, and an editor shows neither.
    text = re.sub(r"\r\n?", "\n", unfenced(read_text(path))).replace("\u00a0", " ")
    try:
        return Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        advice = 'Put text in straight quotes ("control"), and write true, false and 0.5 so.'
        raise InputError(f"this is not valid TOML: {error}. {advice}", path) from None
    except ValidationError as error:
        faults = [_fault(detail) for detail in error.errors()]
        raise InputError("\n  ".join(faults), path) from None


def settings_text(values: Mapping[str, Any]) -> str:
    """A study.toml with these values, as `Settings.model_dump` gives them."""
    lines = [f"{key} = {_toml(v)}" for key, v in values.items() if not isinstance(v, dict)]
    for name, section in values.items():
        if isinstance(section, dict):
            lines += ["", f"[{name}]", *(f"{key} = {_toml(v)}" for key, v in section.items())]
    return "\n".join(lines).lstrip() + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + "}"
    if isinstance(value, tuple | list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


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

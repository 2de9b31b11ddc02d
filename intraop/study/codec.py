"""Cached values as bytes. Unlike a pickle, a cache from someone else's study cannot run code."""

import dataclasses
import importlib
from pathlib import Path, PurePath
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from pydantic import BaseModel


def encode(value: object) -> bytes:
    """Equal values give equal bytes, so the bytes also serve as a fingerprint."""
    return msgspec.msgpack.encode(_pack(value))


def decode(data: bytes | memoryview) -> Any:
    return _unpack(msgspec.msgpack.decode(data))


def _pack(value: Any) -> Any:
    """Scalars stay as they are; all else becomes a list that starts with its kind."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float | bytes):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return ["objects", [None if item is pd.NA else _pack(item) for item in value]]
        raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return ["array", value.dtype.str, value.shape, raw.data]
    if isinstance(value, pd.DataFrame):
        index = None if value.index.equals(pd.RangeIndex(len(value))) else value.index.to_numpy()
        return ["table", _pack(index), [[name, _pack_column(value[name])] for name in value]]
    if isinstance(value, PurePath):
        return ["path", str(value)]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", [_pack(item) for item in value]]
    if isinstance(value, frozenset):
        return ["frozenset", [_pack(item) for item in sorted(value)]]
    if isinstance(value, dict):
        return ["dict", [[_pack(key), _pack(item)] for key, item in value.items()]]
    if isinstance(value, BaseModel):
        names = list(type(value).model_fields)
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.init]
    else:
        raise TypeError(f"A {type(value).__name__} cannot be cached.")
    fields = {name: _pack(getattr(value, name)) for name in names}
    return ["record", type(value).__module__, type(value).__name__, fields]


def _pack_column(column: pd.Series) -> list[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels, codes = column.cat.categories.to_numpy(), column.cat.codes.to_numpy()
        return ["categorical", _pack(codes), _pack(levels)]
    plain = isinstance(column.dtype, np.dtype)
    return ["column", _pack(column.to_numpy(None if plain else object)), str(column.dtype)]


def _unpack(packed: Any) -> Any:
    match packed:
        case ["array", dtype, shape, data]:
            return np.frombuffer(data, dtype).reshape(shape).copy()
        case ["objects", items]:
            return np.fromiter(map(_unpack, items), dtype=object, count=len(items))
        case ["categorical", codes, levels]:
            return pd.Categorical.from_codes(_unpack(codes), _unpack(levels))
        case ["column", values, dtype]:
            return pd.Series(_unpack(values), dtype=dtype)
        case ["table", index, columns]:
            table = pd.DataFrame({name: _unpack(column) for name, column in columns})
            return table if index is None else table.set_axis(_unpack(index))
        case ["path", text]:
            return Path(text)
        case ["tuple" | "list" | "frozenset" as kind, items]:
            return {"tuple": tuple, "list": list, "frozenset": frozenset}[kind](map(_unpack, items))
        case ["dict", items]:
            return {_unpack(key): _unpack(item) for key, item in items}
        case ["record", module, name, fields]:
            return _record_type(module, name)(**{key: _unpack(fields[key]) for key in fields})
    return packed


def _record_type(module: str, name: str) -> type:
    if module.startswith("intraop."):
        kind = getattr(importlib.import_module(module), name)
        ours = isinstance(kind, type) and kind.__module__ == module
        if ours and (dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel)):
            return kind
    raise ValueError(f"{module}.{name} is not one of intraop's records.")

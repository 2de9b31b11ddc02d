"""Which code produced a result."""

import hashlib
import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path


@cache
def library_versions() -> dict[str, str]:
    required = [line for line in metadata.requires("intraop") or () if "extra ==" not in line]
    names = ["intraop", *(re.split(r"[^\w.-]", line)[0] for line in required)]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


@cache
def code_version() -> str:
    """A digest of the package's own files and its libraries' versions."""
    digest = hashlib.sha256(repr(library_versions()).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()

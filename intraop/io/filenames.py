"""File names made from users' labels."""

import hashlib
import re


def safe_stem(label: str) -> str:
    """A name that is safe on every file system, and differs when the labels differ."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower())[:48].strip("_-")
    reserved = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d|", plain)  # devices on Windows
    if plain == label and not reserved:
        return plain
    return f"{plain}+{hashlib.sha256(label.encode()).hexdigest()[:8]}".lstrip("+")

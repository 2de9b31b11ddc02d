"""When two typed names are the same name."""

import unicodedata


def name_key(name: object) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())

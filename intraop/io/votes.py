"""Votes of a paired preference survey that was run elsewhere."""

from pathlib import Path

import pandas as pd

from intraop.io.tables import read_table

_LABELS = ["respondent", "comparison", "question"]
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_vote_table(path: Path | str) -> pd.DataFrame:
    """`respondent, comparison, question, preferred`, which is 1, 0 or NaN where it is empty."""
    table = read_table(path, [*_LABELS, "preferred"])
    votes = pd.DataFrame({name: table.labels(name, required=True) for name in _LABELS})
    typed = table.text("preferred")
    table.cells["preferred"] = typed.str.lower().map(_WORDS).fillna(typed)
    votes["preferred"] = table.numbers("preferred")
    if (other := votes.preferred.notna() & ~votes.preferred.isin([0, 1])).any():
        reason = f"'preferred' is '{typed[other.idxmax()]}'. Give 1, 0, or nothing for no answer."
        raise table.error(other.idxmax(), reason)
    return votes.reset_index(drop=True)

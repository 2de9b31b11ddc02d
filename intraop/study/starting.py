"""A new study folder."""

from pathlib import Path

import pandas as pd

from intraop import io
from intraop.datamodel.errors import InputError
from intraop.io.atomic import replacing
from intraop.io.filenames import find_file, find_table
from intraop.io.tables import write_csv
from intraop.study.bids_import import bids_root, draft_from_bids

_SETTINGS = """\
# Every setting is optional. Remove the # before one to use it.

# protocol = "default"      # or "published", to replicate the paper

[design]
# reference = "control"     # differences are the other condition minus this one
# primary = [{ metric = "tar", phase = "calot" }]

[clocks]
# Whose time these files were typed in: "video", "eeg" or "gaze".
# It is required once a session has such a file and more than one recording.
# phases = "video"
# events = "video"

[eeg]
# clean = true              # false: band-pass and average reference only

[surg_tlx]
# scale = [0, 20]           # required with surg_tlx.csv

[utility]
# scale = [1, 5]            # required with utility.csv
"""


def init_study(folder: Path | str, recordings: Path | str | None = None) -> pd.DataFrame:
    """Draft sessions.csv from the recordings below `recordings`, or below the folder itself.

    From a BIDS data set, the phases come too, and all else that `export_bids` put there.
    A study.toml is added if there is none. Returns the draft. Nothing is ever replaced.
    """
    folder = Path(folder)
    if existing := find_table(folder / "sessions"):
        raise InputError("this study has been started already. Edit it, or move it away.", existing)
    if recordings is not None and not Path(recordings).is_dir():
        raise InputError("there is no such folder of recordings. Check the path.", recordings)
    folder.mkdir(parents=True, exist_ok=True)
    if root := bids_root(Path(recordings or folder)):
        sessions = draft_from_bids(root, folder)
    else:
        sessions = io.draft_sessions(recordings or folder, folder)
    write_csv(sessions, folder / "sessions.csv")
    if not find_file(folder / "study", [".toml", ".toml.txt"]):
        with replacing(folder / "study.toml") as partial:
            partial.write_text(_SETTINGS, encoding="utf-8")
    (folder / "decisions").mkdir(exist_ok=True)
    return sessions

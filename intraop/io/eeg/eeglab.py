"""EEGLAB's .set files, with the samples inside or in a .fdt file."""

import math
from pathlib import Path

import mne

from intraop.datamodel.errors import InputError
from intraop.io.eeg.mne_raw import annotated_samples, mne_source, opened
from intraop.io.eeg.source import Source, check_shape, runs_from, usable_samples
from intraop.io.folders import inside


def read_eeglab(path: Path, accept_truncated: bool) -> Source:
    raw, warned = _open(path)
    rate_hz, n_samples = raw.info["sfreq"], int(raw.n_times)
    check_shape(len(raw.ch_names), rate_hz)
    notes: list[str] = []
    if "Data file name in EEG.data" in warned:
        notes.append(
            "The .fdt file that the data set names is gone, so the one with its own name was read."
        )
    data = Path(raw.filenames[0] or path)
    if data.suffix.lower() == ".fdt":
        own = inside(path.parent, f"{path.stem}.fdt")
        if own and not own.samefile(data):
            raise InputError(
                "the .set file names another recording's .fdt file, while one with its own name "
                "lies beside it. Save the data set again from EEGLAB.",
                f"{path} (names {data.name}, beside {own.name})",
            )
        present = min(data.stat().st_size // (4 * len(raw.ch_names)), n_samples)
        n_samples = usable_samples(present, n_samples, accept_truncated, notes)
    # A Raw shortens a boundary whose duration reaches past its last sample.
    has_cuts = "boundary" in raw.annotations.description
    marks = annotated_samples(raw, mne.read_annotations(path) if has_cuts else raw.annotations)
    joins: list[tuple[int, float | None]] = []
    removed = 0.0
    # A boundary lies between two samples, and its duration counts those that were cut out.
    for at, length, name in marks:
        if name == "boundary" and at > 0:
            removed += length if length > 0 else 0
            first = math.ceil(at)
            joins.append((first, (first + removed) / rate_hz if length > 0 else None))
    runs = runs_from(joins, n_samples, rate_hz, notes)
    return mne_source(raw, runs, [(at, n) for at, _, n in marks if n != "boundary"], notes)


def _open(path: Path) -> tuple[mne.io.BaseRaw, str]:
    with path.open("rb") as file:
        if file.read(10) == b"MATLAB 7.3":
            raise InputError("this .set file is in MATLAB's 7.3 format. Save it in version 6 or 7.")
    try:
        return opened(mne.io.read_raw_eeglab, path)
    except FileNotFoundError:
        raise InputError("its data file (.fdt) is missing. Copy it into the same folder.") from None
    except TypeError as error:
        if "number of trials" not in str(error):
            raise
        raise InputError("this data set holds epochs. Give the continuous recording.") from None

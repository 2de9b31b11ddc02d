"""MNE's FIF files, with their later parts."""

from bisect import bisect_right
from dataclasses import replace
from pathlib import Path

import mne

from intraop.datamodel.eeg import SampleRun
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.io.eeg.mne_raw import annotated_samples, mne_source, opened
from intraop.io.eeg.source import Source, check_shape, runs_from

_JOINS = {"edge boundary", "bad boundary"}
_SKIP = "bad_acq_skip"


def read_fif(path: Path, accept_truncated: bool) -> Source:
    if path.name.lower().removesuffix(".gz").endswith(("epo.fif", "ave.fif")):
        raise InputError("this FIF file holds epochs or averages. Give the continuous recording.")
    raw, warned = opened(mne.io.read_raw_fif, path, on_split_missing="warn")
    rate_hz, n_samples = raw.info["sfreq"], int(raw.n_times)
    check_shape(len(raw.ch_names), rate_hz)
    notes = []
    if "Split raw file" in warned or "Invalid tag" in warned:
        found = f"ends after {n_samples} samples, and the rest or its next part is missing"
        if not accept_truncated:
            raise InputError(
                f"the FIF file {found}. Copy every part again, or read what is there with "
                "accept_truncated = true under [eeg]."
            )
        notes.append(f"The recording {found}.")
        n_samples = _readable_samples(raw)
    marks = annotated_samples(raw, raw.annotations)
    joins = sorted({round(at) for at, _, name in marks if name.lower() in _JOINS})
    runs = runs_from([(at, None) for at in joins], n_samples, rate_hz, notes)
    # MNE fills a pause in acquisition with zeros.
    skips = Intervals(
        [(round(at), round(at + n)) for at, n, name in marks if name.lower() == _SKIP]
    )
    runs = [
        SampleRun(int(first), int(stop), first / rate_hz, stop / rate_hz)
        for run in runs
        for first, stop in Intervals([(run.first, run.stop)]) - skips
    ]
    parts = [bisect_right(joins, run.first) for run in runs]
    runs = [replace(run, adrift=n > 0 and parts[n] != parts[n - 1]) for n, run in enumerate(runs)]
    named = [(at, name) for at, _, name in marks if name.lower() not in {*_JOINS, _SKIP}]
    return mne_source(raw, runs, named, notes)


def _readable_samples(raw: mne.io.BaseRaw) -> int:
    """MNE counts a last buffer that was only partly written."""
    try:
        raw.get_data([0], raw.n_times - 1, verbose="error")
    except (ValueError, OSError, RuntimeError, AssertionError):
        return int(raw.n_times) - round(raw.buffer_size_sec * raw.info["sfreq"])
    return int(raw.n_times)

"""Electrode names from the labels that vendors write."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import mne

from intraop.datamodel.errors import InputError
from intraop.io.eeg.source import Channel

MONTAGE = "colin27_1005"
_OLD_NAMES = {"t3": "T7", "t4": "T8", "t5": "P7", "t6": "P8"}
_OFF_SCALP = {"A1", "A2", "M1", "M2"}
_LABEL = re.compile(r"(?:eeg[ ._:-]*)?([a-z0-9]+)\.*(?: ?[-:/_] ?([a-z][a-z0-9+]*))?[. ]*")
_OTHER_SENSOR = re.compile(r"eog|ecg|ekg|emg|acc|gyr|_dir|gsr|resp", re.IGNORECASE)


@cache
def _standard_names() -> dict[str, str]:
    names = mne.channels.make_standard_montage(MONTAGE).ch_names
    return {name.lower(): name for name in names if name not in _OFF_SCALP} | _OLD_NAMES


def standard_name(label: str) -> str | None:
    """The 10-05 scalp electrode that has just this name, in any letter case."""
    return _standard_names().get(label.strip().lower())


def _parts(channel: Channel) -> tuple[str | None, str]:
    """The electrode's standard name, and its reference in lower case."""
    match = _LABEL.fullmatch(channel.label.strip().lower())
    if not match or not channel.may_be_eeg:
        return None, ""
    reference = match[2] or channel.reference.strip().lower()
    return _standard_names().get(match[1]), "" if reference in {"ref", "eeg"} else reference


def has_standard_names(channels: Sequence[Channel]) -> bool:
    """False too for BioSemi's A1 to H32, among which C3 and F4 are not the 10-20 electrodes."""
    lettered = sum(bool(re.fullmatch(r"(\d-)?[A-H]\d\d", one.label.strip())) for one in channels)
    return lettered < 16 and any(_parts(channel)[0] for channel in channels)


def standard_electrodes(channels: Sequence[Channel]) -> tuple[dict[int, str], str | None]:
    """The scalp electrodes by channel number, and their reference if that is on the scalp too."""
    found = {
        number: (name, reference)
        for number, (name, reference) in enumerate(map(_parts, channels))
        if name and not _OTHER_SENSOR.search(reference)
    }
    references = Counter(reference for _, reference in found.values())
    common, count = references.most_common(1)[0]
    if count < 0.7 * len(found):
        examples = ", ".join(f"{n}-{r.upper() or 'REF'}" for n, r in list(found.values())[:4])
        raise InputError(
            f"its channels have different references ({examples}), as in a bipolar montage. "
            "Export every electrode against one reference."
        )
    names = {number: name for number, (name, reference) in found.items() if reference == common}
    name, times = Counter(names.values()).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} channels are all electrode {name}. Correct their labels.")
    return names, _standard_names().get(common)


def placed_electrodes(channels: Sequence[Channel]) -> dict[int, str]:
    """Electrodes that the file gives a position, whatever it calls them."""
    return {
        number: channel.label
        for number, channel in enumerate(channels)
        if channel.may_be_eeg and channel.position_m and not _OTHER_SENSOR.search(channel.label)
    }

"""From a file's channels to an MNE object with the scalp EEG in volts, and nothing personal."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np

from intraop.datamodel.eeg import Eeg
from intraop.datamodel.errors import InputError
from intraop.io.eeg import labels
from intraop.io.eeg.files import location_files
from intraop.io.eeg.source import BLOCK_SAMPLES, Channel, Source, marker_table
from intraop.io.limits import check_duration, check_size
from intraop.io.tables import read_text

PLAUSIBLE_UV = (0.2, 3000.0)
_PROBES = 9
_LABELS_SHOWN = 12


class ScalpRaw(mne.io.BaseRaw):
    """Reads the picked channels from their source when they are asked for."""

    def __init__(self, info: mne.Info, source: Source, picks: list[int], volts: np.ndarray) -> None:
        extras = {"source": source, "picks": np.array(picks), "volts": volts}
        super().__init__(
            info, last_samps=[source.n_samples - 1], raw_extras=[extras], verbose="error"
        )

    def _read_segment_file(
        self,
        data: np.ndarray,
        idx: slice | np.ndarray,
        fi: int,
        start: int,
        stop: int,
        cals: np.ndarray | None,
        mult: np.ndarray | None,
    ) -> None:
        extras = self._raw_extras[fi]
        volts = extras["volts"][idx, None]
        for first in range(start, stop, BLOCK_SAMPLES):
            last = min(first + BLOCK_SAMPLES, stop)
            block = extras["source"].read(extras["picks"][idx], first, last)
            into = data[:, first - start : last - start]
            if mult is None:
                np.multiply(block, volts, out=into)
            else:
                into[:] = mult @ (block * volts)


def scalp_eeg(source: Source, header: Path) -> Eeg:
    check_duration(source.runs[-1].end_s, header)
    notes = list(source.notes)
    channels = named_channels(source.channels, header, notes)
    names, reference, montage = electrodes(channels)
    picks = list(names)
    if others := [one.label for n, one in enumerate(channels) if n not in names]:
        notes.append(f"Left out as not scalp EEG: {_listed(others)}.")
    info = mne.create_info(list(names.values()), source.rate_hz, "eeg")
    info.set_montage(montage, verbose="error")
    info["bads"] = [name for number, name in names.items() if channels[number].bad]
    volts = _volts(source, picks, notes)
    raw = ScalpRaw(info, source, picks, volts)
    steps_uv = tuple((volts / 1e-6 * [channels[number].step or 1 for number in picks]).tolist())
    if len(source.runs) > 1:
        paused_s = source.runs[-1].end_s - sum(run.end_s - run.start_s for run in source.runs)
        notes.append(f"The EEG has {len(source.runs)} parts, with {paused_s:.1f} s between them.")
    markers = marker_table(source.markers)
    return Eeg(
        raw, tuple(source.runs), markers, reference, source.shared_zero_s, tuple(notes), steps_uv
    )


def named_channels(channels: list[Channel], header: Path, notes: list[str]) -> list[Channel]:
    """The channels, under the names in a .locs file if the recording gives no standard ones."""
    if labels.has_standard_names(channels):
        return channels
    listings = set()
    for file in location_files(header):
        check_size(file)
        rows = [line.split() for line in read_text(file).splitlines() if line.strip()]
        if len(rows) == len(channels):
            listings.add(tuple(row[-1] for row in rows))
    if len(listings) != 1:
        return channels
    notes.append("The channels' names come from the .locs file beside the recording.")
    return [replace(one, label=name) for one, name in zip(channels, listings.pop(), strict=True)]


def electrodes(
    channels: list[Channel],
) -> tuple[dict[int, str], str | None, mne.channels.DigMontage]:
    """The scalp electrodes by channel number, their reference, and where they are."""
    voltages = [
        one if one.volts or not one.unit_stated else replace(one, may_be_eeg=False)
        for one in channels
    ]
    placed = labels.placed_electrodes(voltages)
    if labels.has_standard_names(voltages):
        names, reference = labels.standard_electrodes(voltages)
        if 2 * len(names) >= len(placed):
            return names, reference, mne.channels.make_standard_montage(labels.MONTAGE)
    if placed:
        positions = {name: np.array(channels[n].position_m) for n, name in placed.items()}
        return placed, None, mne.channels.make_dig_montage(positions, coord_frame="head")
    if labels.has_standard_names(channels):
        units = _listed(list(dict.fromkeys(one.unit for one in channels)))
        raise InputError(f"its electrodes are not in a unit of voltage ({units}). Export µV.")
    named = [one.label for one in channels if one.label]
    found = f"its channels ({_listed(named)}) lack" if named else "its channels have no labels, so"
    raise InputError(
        f"{found} 10-20 names such as Fz and Pz{'' if named else ' are not known'}. Label them, "
        f"or put a .locs file that lists all {len(channels)} beside the recording."
    )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LABELS_SHOWN} more" if len(names) > _LABELS_SHOWN else ""
    return ", ".join(name[:20] for name in names[:_LABELS_SHOWN]) + more


def _volts(source: Source, picks: list[int], notes: list[str]) -> np.ndarray:
    """Volts per unit of each pick. The amplitude must be that of EEG in the unit that is used."""
    stated = any(source.channels[number].volts for number in picks)
    volts = np.array([source.channels[number].volts or 1e-6 for number in picks])
    low_uv, high_uv = PLAUSIBLE_UV
    quietest_uv, loudest_uv = _amplitudes_uv(source, picks, volts)
    if not loudest_uv:
        return volts
    for unit, factor in ({"µV": 1.0} if stated else {"µV": 1.0, "V": 1e6}).items():
        if loudest_uv * factor >= low_uv and quietest_uv * factor <= high_uv:
            if not stated:
                notes.append(f"The EEG states no unit. Its amplitude is that of {unit}.")
            return volts * factor
    raise InputError(
        f"its typical amplitude is {loudest_uv if loudest_uv < low_uv else quietest_uv:.3g} "
        f"{'µV in the unit that it states' if stated else 'with no unit stated'}, which is "
        f"implausible for EEG ({low_uv:g} to {high_uv:g} µV). Correct the unit or the gain."
    )


def _amplitudes_uv(source: Source, picks: list[int], volts: np.ndarray) -> tuple[float, float]:
    """The median live channel's SD in the quietest and the loudest of a few seconds."""
    length = min(max(round(source.rate_hz), 2), source.n_samples)
    quietest_uv, loudest_uv = np.inf, 0.0
    for first in np.linspace(0, source.n_samples - length, _PROBES).astype(int):
        with np.errstate(all="ignore"):
            block_uv = source.read(picks, first, first + length) * volts[:, None] * 1e6
            block_uv = block_uv[np.isfinite(block_uv).all(axis=1) & (np.ptp(block_uv, axis=1) > 0)]
            if len(block_uv):
                # Unreferenced amplifiers carry large mains hum that all channels share.
                common_uv = block_uv.mean(axis=0) if len(block_uv) > 2 else 0
                quietest_uv = min(quietest_uv, np.median((block_uv - common_uv).std(axis=1)))
                loudest_uv = max(loudest_uv, np.median(block_uv.std(axis=1)))
    return quietest_uv, loudest_uv

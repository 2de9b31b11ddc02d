"""The electrodes: their names and places, interpolation and the average reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import mne
import numpy as np
from numpy.polynomial.legendre import legval

from intraop.datamodel.eeg import Eeg
from intraop.datamodel.errors import InputError
from intraop.datamodel.names import name_key

MIN_TO_INTERPOLATE = 15
"""With fewer electrodes than this, neighbours are too far apart to stand in for one another."""
_STIFF_SPLINE = 24
_OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
_OFF_THE_SCALP = {"a1", "a2", "m1", "m2"}


def electrode_key(name: str) -> str:
    key = name_key(name.replace("_", " "))  # as a stored map spells a space
    return _OLD_NAMES.get(key, key)


def find_electrodes(wanted: Iterable[str], names: Sequence[str]) -> list[int]:
    """Where those of the wanted electrodes that are among `names` lie, in any letter case."""
    places = {electrode_key(name): place for place, name in enumerate(names)}
    return [places[key] for key in map(electrode_key, wanted) if key in places]


@dataclass(frozen=True)
class Cap:
    """The recording's channels, followed by its reference if the file leaves that out."""

    names: tuple[str, ...]
    positions_m: np.ndarray
    reference: int | None
    """The electrode that is zero by definition."""

    @property
    def placed(self) -> np.ndarray:
        return np.isfinite(self.positions_m).all(axis=1)

    def rebuilding(self, good: list[int], *, interpolate: bool) -> tuple[list[int], np.ndarray]:
        """The electrodes of the cleaned recording, and the matrix from good channels to them.

        The matrix restores the reference, interpolates and takes the average reference.
        """
        matrix = np.eye(len(self.names))[:, good]
        known = np.zeros(len(self.names), bool)
        known[good if self.reference is None else [*good, self.reference]] = True
        lost = self.placed & ~known
        sources = self.placed & known
        if interpolate and lost.any() and sources.sum() >= MIN_TO_INTERPOLATE:
            weights = _spline(self.positions_m[sources], self.positions_m[lost])
            matrix[lost] = weights @ matrix[sources]
            known |= lost
        return np.flatnonzero(known).tolist(), matrix[known] - matrix[known].mean(axis=0)


def _spline(known_m: np.ndarray, wanted_m: np.ndarray) -> np.ndarray:
    """The weights of Perrin's spherical spline from the known electrodes to the wanted ones."""
    positions_m = np.vstack([known_m, wanted_m])
    ones = np.ones((len(positions_m), 1))
    sphere = np.linalg.lstsq(np.hstack([2 * positions_m, ones]), np.square(positions_m).sum(1))[0]
    directions = positions_m - sphere[:3]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # The usual order of 4 overshoots between electrodes as far apart as those of a 10-20 cap.
    count, degrees = len(known_m), np.arange(1.0, 51)
    order = 4 if count >= _STIFF_SPLINE else 2
    series = np.r_[0, (2 * degrees + 1) / (degrees * (degrees + 1)) ** order / (4 * np.pi)]
    basis = np.hstack([legval(directions @ directions[:count].T, series), ones])
    system = np.vstack([basis[:count] + 1e-5 * np.eye(count, count + 1), [1] * count + [0]])
    return basis[count:] @ np.linalg.pinv(system)[:, :count]


def eeg_info(names: Sequence[str], positions_m: np.ndarray, sfreq: float) -> mne.Info:
    info = mne.create_info(list(names), sfreq, "eeg")
    places = {n: p for n, p in zip(names, positions_m, strict=True) if np.isfinite(p).all()}
    if places:
        montage = mne.channels.make_dig_montage(places, coord_frame="head")
        info.set_montage(montage, on_missing="ignore", verbose="error")
    return info


def read_cap(eeg: Eeg, typed_reference: str | None) -> Cap:
    names = tuple(eeg.raw.ch_names)
    positions_m = np.array([channel["loc"][:3] for channel in eeg.raw.info["chs"]])
    positions_m[~positions_m.any(axis=1)] = np.nan
    reference = typed_reference or eeg.reference
    if not reference or name_key(reference) in _OFF_THE_SCALP:
        return Cap(names, positions_m, None)
    if listed := find_electrodes([reference], names):
        return Cap(names, positions_m, listed[0])
    standard = standard_positions()
    known = find_electrodes([electrode_key(reference)], list(standard))
    if not known:
        if typed_reference:
            raise InputError(
                f"eeg.reference is '{typed_reference}', which is not a 10-05 electrode. "
                "Give a name such as FCz, or leave it out if the reference was not on the scalp."
            )
        return Cap(names, positions_m, None)
    name = next(name for name in standard if name_key(name) == electrode_key(reference))
    # The file may have positions of its own, so the standard cap is moved onto them.
    shared = [i for i, n in enumerate(names) if n in standard and np.isfinite(positions_m[i]).all()]
    position_m = np.full(3, np.nan)
    if len(shared) >= 4:
        design = np.array([[*standard[names[i]], 1] for i in shared])
        position_m = np.r_[standard[name], 1] @ np.linalg.lstsq(design, positions_m[shared])[0]
    return Cap((*names, name), np.vstack([positions_m, position_m]), len(names))


def standard_positions() -> dict[str, np.ndarray]:
    return dict(mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"])

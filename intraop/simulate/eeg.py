"""EEG with known band power and artefacts, written as a LiveAmp writes BrainVision files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft

from intraop.datamodel.intervals import Intervals
from intraop.io.atomic import replacing
from intraop.workload.cap import standard_positions

Gain = float | Callable[[np.ndarray], ArrayLike] | Sequence[tuple[float, float, float]]
"""A factor on a band's power: a number, a function of time, or (start_s, end_s, factor) rows."""

_ROWS_19 = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2"
_ROWS_32 = "FT9 FC5 FC1 FC2 FC6 FT10 TP9 CP5 CP1 CP2 CP6 TP10 Oz"
_ROWS_64 = (
    "AF7 AF3 AFz AF4 AF8 F5 F1 F2 F6 FT7 FC3 FC4 FT8 C5 C1 C2 C6 TP7 CP3 CPz CP4 TP8 "
    "P5 P1 P2 P6 PO7 PO3 POz PO4 PO8 Iz"
)
CAP_19 = tuple(_ROWS_19.split())
CAP_32 = CAP_19 + tuple(_ROWS_32.split())
CAP_64 = CAP_32 + tuple(_ROWS_64.split())
REFERENCE = "FCz"

_RESOLUTION_UV = 0.1
_ACCELEROMETER = ("x_dir", "y_dir", "z_dir")
_CHUNK_S, _OVERLAP_S = 30, 2
_THETA_HZ, _ALPHA_HZ = (3.75, 7.75), (7.75, 11.75)  # Welch's bins, to their outer edges
# Under each electrode: the RMS in µV of its rhythm, and the rhythm's frequency.
_RHYTHMS = {
    "Fz": (7.0, 6.0),
    "AFz": (4.0, 5.7),
    "O1": (9.0, 10.0),
    "O2": (9.0, 10.0),
    "P7": (6.0, 9.8),
    "P8": (6.0, 9.8),
    "Pz": (7.0, 10.0),
    "C3": (3.0, 20.0),
    "C4": (3.0, 20.0),
}
_NEVER = Intervals()


def write_eeg(
    path_vhdr: Path | str,
    *,
    duration_s: float,
    seed: int,
    channels: Sequence[str] = CAP_19,
    sfreq: float = 250,
    theta_gain: Gain = 1.0,
    alpha_gain: Gain = 1.0,
    blink_times_s: ArrayLike = (),
    cautery: Intervals = _NEVER,
    dead_channel: str | None = None,
    markers: pd.DataFrame | None = None,
) -> Path:
    """Write the .vhdr, .vmrk and .eeg files, and return the header's path.

    The gains multiply all the brain's power in their band, so TAR changes by
    `theta_gain / alpha_gain` and OA by `alpha_gain`. Blinks peak at `blink_times_s`. `markers` has
    `time_s, marker`. The cap is referenced to FCz. One seed gives one brain signal, whatever the
    artefacts.
    """
    path = Path(path_vhdr)
    if dead_channel is not None and dead_channel not in channels:
        raise ValueError(f"The dead channel {dead_channel} is not among the channels.")
    brain_rng, noise_rng, artefact_rng = np.random.default_rng(seed).spawn(3)
    head = _Head(channels, brain_rng)
    peaks_s = np.asarray(blink_times_s, float)
    blinks = np.column_stack([peaks_s, artefact_rng.uniform(130, 220, len(peaks_s))])
    offsets_uv, line_uv = noise_rng.normal(0, [[150], [3]], (2, len(channels)))
    cautery_uv = artefact_rng.uniform(200, 700, len(channels))
    with replacing(path.with_suffix(".eeg")) as partial, partial.open("wb") as file:
        for time_s, data in head.chunks(round(duration_s * sfreq), sfreq, theta_gain, alpha_gain):
            data += noise_rng.standard_normal(data.shape, np.float32) * 0.8
            courses = [np.ones_like(time_s), np.sin(2 * np.pi * 50 * time_s), _lids(time_s, blinks)]
            data += np.transpose(courses).astype("f") @ np.array(
                [offsets_uv, line_uv, head.blink], "f"
            )
            burning = cautery.contains(time_s)
            shared = artefact_rng.standard_normal((burning.sum(), 1))
            own = artefact_rng.standard_normal((burning.sum(), len(channels)))
            data[burning] += (shared + 0.5 * own) * cautery_uv
            data[:, [name == dead_channel for name in channels]] = 0
            counts = np.empty((len(data), len(channels) + 3), "<i2")
            counts[:, :-3] = np.clip(np.rint(data / _RESOLUTION_UV), -32768, 32767)
            counts[:, -3:] = noise_rng.normal([30, -200, 980], 8, (len(data), 3))
            counts.tofile(file)
    for suffix, text in (
        (".vmrk", _marker_file(path.stem, markers, sfreq, duration_s)),
        (".vhdr", _header(path.stem, channels, sfreq)),
    ):
        with replacing(path.with_suffix(suffix)) as partial:
            partial.write_text(text, encoding="utf-8", newline="\r\n")
    return path


class _Head:
    """Dipoles under a cap: background everywhere, and rhythms under some electrodes."""

    def __init__(self, channels: Sequence[str], rng: np.random.Generator) -> None:
        self._rng = rng
        standard = standard_positions()
        centre_m = (standard["T7"] + standard["T8"]) / 2
        directions = {name: _unit(place - centre_m) for name, place in standard.items()}
        electrodes = np.array([directions[name] for name in (*channels, REFERENCE)])

        def field(place: np.ndarray, moment: np.ndarray) -> np.ndarray:
            """A dipole's potentials against the reference, scaled to 1 just above it."""
            offsets = np.vstack([electrodes, _unit(place + 0.2 * moment)]) - place
            potentials = offsets @ moment / np.linalg.norm(offsets, axis=1) ** 3
            return (potentials[:-2] - potentials[-2]) / np.abs(potentials).max()

        scattered = _unit(rng.normal([0, 0, 0.7], 1, (max(24, len(channels) - 8), 3)))
        scattered[:, 2] = np.abs(scattered[:, 2])
        places = [0.55 * directions[name] for name in _RHYTHMS] + list(0.55 * _unit(scattered))
        self._fields = np.array(
            [field(place, _unit(_unit(place) + rng.normal(0, 0.2, 3))) for place in places], "f"
        )
        self._rhythms = np.zeros((len(places), 2))
        self._rhythms[: len(_RHYTHMS)] = list(_RHYTHMS.values())
        self._rhythms[:, 0] *= rng.uniform(0.9, 1.1, len(places))
        # A blink's field falls off smoothly from the eyes: Fz gets a third of what Fp1 does.
        eyes = np.array([[side, 0.95, -0.1] for side in (-0.3, 0.3)])
        distances = np.linalg.norm(
            np.vstack([directions["Fp1"], electrodes])[:, None] - eyes, axis=2
        )
        blink = ((1 + (distances / 0.75) ** 2) ** -1.5).sum(axis=1)
        self.blink = (blink[1:-1] - blink[-1]) / blink[0]

    def chunks(
        self, n_samples: int, sfreq: float, theta_gain: Gain, alpha_gain: Gain
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Times, and samples by channels in µV. Independent stretches are cross-faded."""
        hop, overlap = round(_CHUNK_S * sfreq), round(_OVERLAP_S * sfreq)
        length = hop + overlap
        hz = fft.rfftfreq(length, 1 / sfreq)
        rms_uv, centre_hz = self._rhythms.T[..., None]
        width_hz = np.maximum(centre_hz / 14, 0.1)
        density = rms_uv**2 * np.exp(-(((hz - centre_hz) / width_hz) ** 2) / 2) / (2.5 * width_hz)
        density += 25 / (1 + hz**1.4) / (1 + (hz / 45) ** 4) * 33 / len(density)
        amplitude = np.sqrt(density * sfreq * length / 4).astype("f")
        fade = np.sin(np.linspace(0, np.pi / 2, overlap), dtype="f")
        tail = np.zeros((len(amplitude), overlap), "f")
        for first in range(0, n_samples, hop):
            time_s = (first + np.arange(length)) / sfreq
            noise = self._rng.standard_normal((len(amplitude), 2 * len(hz)), "f").view("complex64")
            # Sources wax and wane, which makes them peaked enough for ICA to tell apart.
            swell = self._rng.standard_normal((len(amplitude), 24), "f").view("complex64")
            swell[:, 0] = 0
            envelope = np.exp(0.04 * length * fft.irfft(swell, length))
            envelope /= np.sqrt(np.square(envelope).mean(axis=1, keepdims=True))
            sources = fft.irfft(noise * amplitude, length) * envelope
            spectrum = fft.rfft(sources)
            for (low_hz, high_hz), gain in ((_THETA_HZ, theta_gain), (_ALPHA_HZ, alpha_gain)):
                extra = (np.sqrt(_gain_at(gain, time_s)) - 1).astype("f")
                if extra.any():
                    sources += extra * fft.irfft(
                        spectrum * ((hz >= low_hz) & (hz < high_hz)), length
                    )
            if first:
                sources[:, :overlap] = sources[:, :overlap] * fade + tail * fade[::-1]
            tail = sources[:, hop:]
            count = min(hop, n_samples - first)
            yield time_s[:count], sources[:, :count].T @ self._fields


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _gain_at(gain: Gain, time_s: np.ndarray) -> np.ndarray:
    if callable(gain):
        return np.broadcast_to(np.asarray(gain(time_s), float), time_s.shape)
    if isinstance(gain, int | float):
        return np.full(time_s.shape, gain)
    factors = np.ones(time_s.shape)
    for start_s, end_s, factor in gain:
        factors[(time_s >= start_s) & (time_s < end_s)] = factor
    return factors


def _lids(time_s: np.ndarray, blinks: np.ndarray) -> np.ndarray:
    """The blinks' potential in µV: lids close fast and open slowly."""
    course = np.zeros_like(time_s)
    for peak_s, height_uv in blinks[
        (blinks[:, 0] > time_s[0] - 1) & (blinks[:, 0] < time_s[-1] + 1)
    ]:
        near = slice(*np.searchsorted(time_s, [peak_s - 1, peak_s + 1]))
        since_s = time_s[near] - peak_s
        course[near] += height_uv * np.exp(
            -((since_s / np.where(since_s < 0, 0.04, 0.06)) ** 2) / 2
        )
    return course


def _header(stem: str, channels: Sequence[str], sfreq: float) -> str:
    entries = [f"{name},{REFERENCE},{_RESOLUTION_UV},µV" for name in channels]
    entries += [f"{name},,1,mg" for name in _ACCELEROMETER]
    return (
        "Brain Vision Data Exchange Header File Version 1.0\n; Simulated by intraop\n\n"
        f"[Common Infos]\nCodepage=UTF-8\nDataFile={stem}.eeg\nMarkerFile={stem}.vmrk\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        f"NumberOfChannels={len(entries)}\nSamplingInterval={1e6 / sfreq:.12g}\n\n"
        "[Binary Infos]\nBinaryFormat=INT_16\n\n[Channel Infos]\n"
    ) + "".join(f"Ch{number}={entry}\n" for number, entry in enumerate(entries, 1))


def _marker_file(stem: str, markers: pd.DataFrame | None, sfreq: float, duration_s: float) -> str:
    entries = ["New Segment,,1,1,0,20200101090000000000"]
    if markers is not None:
        inside = markers[markers["time_s"].between(0, duration_s - 1 / sfreq)].sort_values("time_s")
        for time_s, marker in zip(inside["time_s"], inside["marker"], strict=True):
            kind, _, text = str(marker).replace(",", r"\1").rpartition("/")
            entries.append(f"{kind or 'Stimulus'},{text},{round(time_s * sfreq) + 1},1,0")
    return (
        "Brain Vision Data Exchange Marker File, Version 1.0\n\n"
        f"[Common Infos]\nCodepage=UTF-8\nDataFile={stem}.eeg\n\n[Marker Infos]\n"
    ) + "".join(f"Mk{number}={entry}\n" for number, entry in enumerate(entries, 1))

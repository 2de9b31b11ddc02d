"""Independent components: which are artefacts, and the user's say in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from intraop.datamodel.eeg_cleaning import Component, ComponentDecision
from intraop.datamodel.settings.eeg import EegSettings
from intraop.workload.cap import find_electrodes
from intraop.workload.iclabel import ARTEFACTS, CLASSES, classify
from intraop.workload.infomax import infomax

MATCHING_CORRELATION = 0.9
_NEAR_BELOW, _NEAR_ABOVE = 0.15, 0.05
_NOTABLE_CHANGE = 0.1
_MAX_SAMPLES = 50_000
_SAMPLES_PER_WEIGHT = 3


@dataclass(frozen=True)
class Decomposition:
    components: tuple[Component, ...]
    removal: np.ndarray
    """The matrix that takes the removed components out of the channels."""
    notes: tuple[str, ...]


def decompose(
    pieces: Sequence[np.ndarray],
    sfreq: float,
    channels: Sequence[str],
    positions_m: np.ndarray,
    *,
    rank: int,
    settings: EegSettings,
    decisions: Sequence[ComponentDecision],
    seed: int,
) -> Decomposition:
    """Fit ICA to pieces of average-referenced EEG, and choose the components to remove."""
    data = np.hstack(pieces)
    # Neighbouring samples say nearly the same, so a draw from them loses little.
    drawn = np.random.default_rng(seed).permutation(data.shape[1])[:_MAX_SAMPLES]
    rank = min(rank, int(np.sqrt(len(drawn) / _SAMPLES_PER_WEIGHT)))
    unmixing, maps_uv = infomax(data[:, np.sort(drawn)], rank)

    placed = np.isfinite(positions_m).all(axis=1)
    # ICLabel was trained on EEGLAB's scaling, in which activity carries the µV and maps have RMS 1.
    to_uv = (unmixing * np.sqrt(np.square(maps_uv).mean(axis=0))[:, None]).astype(np.float32)
    activity = [to_uv @ piece for piece in pieces]
    probabilities = classify(maps_uv[placed], positions_m[placed], activity, sfreq)
    chosen, notes = _matched(decisions, channels, maps_uv)
    components, threshold = [], settings.artefact_probability
    for index, scores in enumerate(probabilities):
        label, probability = CLASSES[scores.argmax()], float(scores.max())
        suspect = label in ARTEFACTS
        components.append(
            Component(
                index + 1,
                label,
                probability,
                maps_uv[:, index].astype(np.float32),
                removed=chosen.get(index, suspect and probability >= threshold),
                borderline=suspect and -_NEAR_BELOW <= probability - threshold < _NEAR_ABOVE,
                overruled=index in chosen,
            )
        )
    removed = [component.removed for component in components]
    removal = np.eye(len(channels)) - maps_uv[:, removed] @ unmixing[removed]
    doubtful = [
        c
        for c in components
        if not c.overruled and (c.borderline or (c.label == "eye" and not c.removed))
    ]
    tar = _tar_after(pieces, sfreq, channels, settings)
    for component in doubtful:
        index = component.number - 1
        own = np.outer(maps_uv[:, index], unmixing[index])
        change = tar(removal + (own if component.removed else -own)) / tar(removal) - 1
        if abs(change) >= _NOTABLE_CHANGE:
            components[index] = replace(component, borderline=True)
            done, other = ("removed", "keeping") if component.removed else ("kept", "removing")
            notes.append(
                f"component {component.number} ({component.label}, {component.probability:.1%}) "
                f"was {done}; {other} it would change TAR by {change:+.0%}"
            )
    return Decomposition(tuple(components), removal, tuple(notes))


def _tar_after(
    pieces: Sequence[np.ndarray], sfreq: float, channels: Sequence[str], settings: EegSettings
) -> Callable[[np.ndarray], float]:
    """A function that gives a multiple of the pieces' TAR under any spatial filter, or NaN."""
    covariances = np.zeros((2, len(channels), len(channels)))
    for piece in pieces:
        spectrum, hz = fft.rfft(piece, norm="ortho"), fft.rfftfreq(piece.shape[1], 1 / sfreq)
        for total, (low_hz, high_hz) in zip(
            covariances, (settings.bands.theta, settings.bands.alpha), strict=True
        ):
            band = spectrum[:, (hz >= low_hz) & (hz < high_hz)]
            total += (band @ band.conj().T).real

    def tar(matrix: np.ndarray) -> float:
        front = matrix[find_electrodes(settings.regions.frontal, channels)]
        side = matrix[find_electrodes(settings.regions.parietal, channels)]
        theta, alpha = np.vdot(front @ covariances[0], front), np.vdot(side @ covariances[1], side)
        return theta / alpha if theta > 0 and alpha > 0 else np.nan

    return tar


def _matched(
    decisions: Sequence[ComponentDecision], channels: Sequence[str], maps: np.ndarray
) -> tuple[dict[int, bool], list[str]]:
    """Whether to remove each component that the user decided on, and a note for each miss."""
    chosen, notes = {}, []
    for number, decision in enumerate(decisions, 1):
        shared = [pair for pair in decision.weights if find_electrodes(pair[:1], channels)]
        likeness = np.zeros(1)
        if len(shared) > len(channels) / 2:
            names, weights = zip(*shared, strict=True)
            with np.errstate(all="ignore"):
                correlations = np.corrcoef(weights, maps[find_electrodes(names, channels)].T)
            likeness = np.abs(np.nan_to_num(correlations[0, 1:]))
        if likeness.max() >= MATCHING_CORRELATION:
            chosen[int(likeness.argmax())] = decision.action == "remove"
        else:
            notes.append(
                f"component decision {number} ({decision.action}) was not applied: no component "
                f"has its map (the nearest correlates at {likeness.max():.2f})"
            )
    return chosen, notes

"""What cleaning did to an EEG recording, and how the user overrules it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from intraop.datamodel.intervals import Intervals

Action = Literal["keep", "remove"]


@dataclass(frozen=True)
class ComponentDecision:
    """Keep or remove the component whose map is like this one: (channel, weight) pairs."""

    action: Action
    weights: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class EegDecisions:
    """The user's overrides for one recording. Of two for one component, the later holds."""

    bad_channels: tuple[str, ...] = ()
    good_channels: tuple[str, ...] = ()
    components: tuple[ComponentDecision, ...] = ()


@dataclass(frozen=True)
class Component:
    """An independent component. They are numbered from 1, the largest first."""

    number: int
    label: str
    """ICLabel's likeliest class."""
    probability: float
    map_uv: np.ndarray
    """Its RMS amplitude, signed, at each of `EegQuality.channels`."""
    removed: bool
    borderline: bool
    """Another fit could decide otherwise, or it may be the eyes and TAR depends on it."""
    overruled: bool
    """The user's decision, not the probability, settled whether it was removed."""


@dataclass(frozen=True)
class Spectrum:
    """Power density under the average reference, averaged over channels."""

    frequency_hz: np.ndarray
    density_uv2_hz: np.ndarray


@dataclass(frozen=True)
class EegQuality:
    recorded_s: float
    usable_s: float
    masked: dict[str, Intervals]
    """Recorded time that is not used, by cause, in the EEG's own time. Causes do not overlap."""
    channels: tuple[str, ...]
    """The channels of the cleaned recording."""
    positions_m: np.ndarray
    """Their x (right), y (front) and z (up); NaN where unknown."""
    bad_channels: dict[str, str]
    """Each bad channel's cause."""
    interpolated: tuple[str, ...]
    """The bad channels that were rebuilt from their neighbours. The others were left out."""
    restored_reference: str | None
    line_hz: tuple[int, ...]
    """The mains frequencies that were filtered out before ICA."""
    repaired_s: float
    """Time in which ASR changed the data."""
    components: tuple[Component, ...]
    spectrum_before: Spectrum
    spectrum_after: Spectrum
    notes: tuple[str, ...]
    """What a reader of the metrics should know. Shareable."""

    @property
    def removed_components(self) -> tuple[Component, ...]:
        return tuple(component for component in self.components if component.removed)

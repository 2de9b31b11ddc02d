"""The [eeg] section."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from intraop.datamodel.names import name_key
from intraop.datamodel.settings.base import Section


def _wide_enough(band_hz: tuple[float, float]) -> tuple[float, float]:
    if band_hz[1] - band_hz[0] < 0.5:
        raise ValueError("give [low, high] in Hz, with high at least 0.5 above low")
    return band_hz


def _each_once(electrodes: tuple[str, ...]) -> tuple[str, ...]:
    if not electrodes or len(set(map(name_key, electrodes))) < len(electrodes):
        raise ValueError("name at least one electrode, and each only once")
    return electrodes


Frequency = Annotated[float, Field(ge=1, le=80)]
Band = Annotated[tuple[Frequency, Frequency], AfterValidator(_wide_enough)]
Region = Annotated[tuple[str, ...], AfterValidator(_each_once)]


class Bands(Section):
    """Each band holds the frequencies with low <= f < high."""

    theta: Band = Field(default=(4, 8), description="The theta band in Hz.")
    alpha: Band = Field(default=(8, 12), description="The alpha band in Hz.")
    beta: Band = Field(default=(12, 30), description="The beta band in Hz.")

    @property
    def pass_band_hz(self) -> tuple[float, float]:
        """From the lowest band edge to the highest."""
        edges_hz = (*self.theta, *self.alpha, *self.beta)
        return min(edges_hz), max(edges_hz)


class Regions(Section):
    frontal: Region = Field(default=("F3", "F4", "Fz"), description="Electrodes of TAR's theta.")
    parietal: Region = Field(
        default=("P7", "P8"), description="Electrodes of EI and of TAR's alpha."
    )
    occipital: Region = Field(default=("O1", "O2"), description="Electrodes of OA.")


class EegSettings(Section):
    clean: bool = Field(default=True, description="False: band-pass and average reference only.")
    bands: Bands = Field(default=Bands(), description="The frequency bands.")
    regions: Regions = Field(default=Regions(), description="The electrodes of each region.")
    reference: str | None = Field(
        default=None,
        description="The electrode that the cap was referenced to, such as FCz. It is added back "
        "before the average reference. By default, the one that the file names.",
    )
    line_hz: Literal[50, 60] | None = Field(
        default=None, description="The mains frequency. By default it is found from the data."
    )
    burst_ratio: float = Field(
        default=5,
        ge=2,
        le=1000,
        description="Time is masked as electrocautery when a third of the channels have this many "
        "times their quiet high-frequency amplitude.",
    )
    asr_cutoff: float = Field(
        default=20, ge=3, le=1000, description="ASR's burst criterion, in standard deviations."
    )
    artefact_probability: float = Field(
        default=0.9,
        ge=0.5,
        le=1,
        description="A component is removed when ICLabel gives an artefact class this probability.",
    )
    max_bad_share: float = Field(
        default=0.3,
        ge=0,
        le=0.75,
        description="A recording is refused when more than this share of its channels is bad.",
    )
    accept_truncated: bool = Field(
        default=False, description="Use what there is of a data file that was cut short."
    )

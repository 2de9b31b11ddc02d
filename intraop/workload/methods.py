"""The methods text of the EEG analysis."""

from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.eeg import EegSettings


def eeg_methods(settings: EegSettings, protocol: Protocol) -> str:
    """One Markdown paragraph on the cleaning and the metrics, from the settings that ran."""
    bands = ", ".join(f"{name} {_span(band_hz)}" for name, band_hz in settings.bands)
    regions = "; ".join(f"{name}: {', '.join(names)}" for name, names in settings.regions)
    return (
        f"{_cleaning(settings, protocol)} Power spectra were estimated per phase by Welch's method "
        "(Hann windows of 2 s, half overlapping, none across a gap), summed over each band "
        f"({bands}; lower edge included, upper excluded) and averaged over each region's "
        f"electrodes ({regions}). The theta-alpha ratio (TAR) was frontal theta over parietal "
        "alpha, the engagement index (EI) was parietal beta over the sum of parietal alpha and "
        "theta, and occipital alpha (OA) was absolute power in µV²."
    )


def _span(band_hz: tuple[float, float]) -> str:
    return f"{band_hz[0]:g}–{band_hz[1]:g} Hz"


def _cleaning(settings: EegSettings, protocol: Protocol) -> str:
    pass_band = f"band-pass filtered at {_span(settings.bands.pass_band_hz)} (zero-phase FIR)"
    restored = f"({settings.reference}) restored" if settings.reference else "restored where known"
    average = f"re-referenced to the average, with the recording reference {restored}"
    if not settings.clean:
        return (
            f"EEG was {pass_band} and {average}. Flat channels and time without signal were left "
            "out; no artefacts were removed."
        )
    if protocol == "published":
        first, criteria, limit_sd, last = pass_band, "amplitude and correlation", 7, ""
    else:
        line = f"at {settings.line_hz} Hz" if settings.line_hz else "at any mains frequency found"
        first = f"filtered at 1–100 Hz (or up to the Nyquist frequency), notched {line}"
        criteria, limit_sd = "amplitude, high-frequency noise and correlation", 20
        last = f" The data were then {pass_band}."
    return (
        "Time with electrocautery or other bursts (high-frequency amplitude over "
        f"{settings.burst_ratio:g} times its quiet level on a third of the channels), saturation "
        f"or no signal was masked in the unfiltered EEG. The rest was {first} and resampled to "
        f"250 Hz if recorded faster. Bad channels were found by PREP's {criteria} criteria "
        "(pyprep; Bigdely-Shamlo et al., 2015), with RANSAC on caps of 48 channels or more, "
        "relaxed so that slight deviations did not count. "
        "Bursts were repaired by Artifact Subspace "
        f"Reconstruction (Mullen et al., 2015) at a cutoff of {settings.asr_cutoff:g}, and 1 s "
        f"windows in which over a quarter of the channels stayed {limit_sd} standard deviations "
        "above their quiet level were masked. Bad channels were interpolated by spherical splines "
        f"and the data were {average}. Extended Infomax ICA (Lee et al., 1999) was fitted, and "
        "components that ICLabel (Pion-Tonachini et al., 2019) classed as eye, muscle, heart, line "
        f"noise or channel noise with a probability of at least {settings.artefact_probability:g} "
        "were removed. All models were fitted on up to 8 minutes spread evenly over each "
        f"recording.{last}"
    )

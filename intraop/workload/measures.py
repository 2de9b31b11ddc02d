"""The theta-alpha ratio (TAR), engagement index (EI) and occipital alpha (OA)."""

from collections.abc import Sequence

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.settings.eeg import EegSettings
from intraop.workload.cap import find_electrodes
from intraop.workload.cleaned import CleanedEeg
from intraop.workload.signals import WINDOW_S, mean_density
from intraop.workload.stretches import stretches

MIN_USABLE_S = 6.0
_UNITS = {"tar": "ratio", "ei": "ratio", "oa": "µV²"}
_REGIONS = {"tar": ("frontal", "parietal"), "ei": ("parietal",), "oa": ("occipital",)}


def eeg_measures(cleaned: CleanedEeg, within: Intervals, settings: EegSettings) -> list[Measure]:
    """TAR, EI and OA over the usable time `within`, which is in the EEG's own time.

    TAR is frontal theta over parietal alpha, EI is parietal beta over parietal alpha plus theta,
    and OA is occipital alpha in µV². Band power is Welch's (Hann, 2 s, half overlap) over
    low <= f < high, averaged over a region's electrodes before any ratio. No window crosses a
    gap. A metric is empty, with the reason, under 6 s of usable time or when over half of a
    region's electrodes are missing.
    """
    low_hz, high_hz = settings.bands.pass_band_hz
    if low_hz < cleaned.pass_band_hz[0] or high_hz > cleaned.pass_band_hz[1]:
        raise ValueError(
            "The bands reach outside this EEG's pass band. Clean it with these settings."
        )
    length = round(WINDOW_S * cleaned.sfreq)
    runs = [
        r for r in stretches(cleaned.runs, cleaned.valid & within) if r.stop - r.first >= length
    ]
    valid_s = sum((run.end_s - run.start_s for run in runs), 0.0)
    if round(valid_s, 6) < MIN_USABLE_S:
        reason = _too_little(cleaned, within, valid_s)
        return [Measure.empty(metric, unit, reason, valid_s) for metric, unit in _UNITS.items()]

    pieces = [cleaned.data_uv[:, run.first : run.stop] for run in runs]
    frequency_hz, density = mean_density(pieces, cleaned.sfreq)
    quality = cleaned.quality

    def power(region: str, band: str) -> float:
        rows = find_electrodes(getattr(settings.regions, region), quality.channels)
        low_hz, high_hz = getattr(settings.bands, band)
        in_band = (frequency_hz >= low_hz) & (frequency_hz < high_hz)
        return density[rows][:, in_band].sum(axis=1).mean() / WINDOW_S

    formulas = {
        "tar": lambda: power("frontal", "theta") / power("parietal", "alpha"),
        "ei": lambda: (
            power("parietal", "beta") / (power("parietal", "alpha") + power("parietal", "theta"))
        ),
        "oa": lambda: power("occipital", "alpha"),
    }
    general = list(quality.notes)
    recorded_s = (cleaned.recorded & within).total_s
    if valid_s < recorded_s / 2:
        general.insert(0, f"only {valid_s / recorded_s:.0%} of the recorded EEG is usable")
    reasons = missing_regions(quality.channels, settings, list(quality.bad_channels))
    return [
        Measure.empty(metric, unit, reasons[metric])
        if metric in reasons
        else Measure(
            metric,
            float(formulas[metric]()),
            unit,
            valid_s,
            "; ".join(_electrode_notes(cleaned, metric, settings) + general),
        )
        for metric, unit in _UNITS.items()
    ]


def missing_regions(
    channels: Sequence[str], settings: EegSettings, bad: Sequence[str] = ()
) -> dict[str, str]:
    """For each metric that these channels cannot give, the reason."""
    lacking = {}
    for region, wanted in settings.regions:
        absent = [name for name in wanted if not find_electrodes([name], channels)]
        if len(absent) > len(wanted) / 2:
            kind = "usable " if find_electrodes(absent, bad) else ""
            amount = "no" if len(absent) == len(wanted) else "too few"
            lacking[region] = f"{amount} {kind}{region} electrodes ({', '.join(absent)} missing)"
    return {
        metric: "; ".join(lacking[region] for region in regions if region in lacking)
        for metric, regions in _REGIONS.items()
        if lacking.keys() & regions
    }


def _electrode_notes(cleaned: CleanedEeg, metric: str, settings: EegSettings) -> list[str]:
    quality, notes = cleaned.quality, []
    for name in (name for region in _REGIONS[metric] for name in getattr(settings.regions, region)):
        if find_electrodes([name], quality.interpolated):
            notes.append(f"{name} was interpolated")
        elif find_electrodes([name], list(quality.bad_channels)):
            notes.append(f"without {name}, which was bad")
        elif not find_electrodes([name], quality.channels):
            hint = (
                ""
                if quality.restored_reference
                else " (if it was the reference, set eeg.reference)"
            )
            notes.append(f"without {name}, which was not recorded{hint}")
    return notes


def _too_little(cleaned: CleanedEeg, within: Intervals, valid_s: float) -> str:
    if not cleaned.recorded & within:
        return "no EEG was recorded in this time"
    lost_s = {cause: (times & within).total_s for cause, times in cleaned.quality.masked.items()}
    causes = "".join(f"; {cause}: {s:.1f} s" for cause, s in lost_s.items() if s > 0)
    return f"only {valid_s:.1f} s of usable EEG, where {MIN_USABLE_S:g} s are needed{causes}"

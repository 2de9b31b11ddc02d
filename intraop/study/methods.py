"""The methods text, from what ran."""

from pathlib import Path

import pandas as pd

from intraop import affordance, alignment, gaze, stats, workload
from intraop.affordance.hotspot import hotspot_methods
from intraop.datamodel.sessions import STREAM_NAMES
from intraop.datamodel.settings.study import Settings
from intraop.study.hotspot import load_hotspot_models
from intraop.study.versions import library_versions
from intraop.workload.surg_tlx import surg_tlx_methods

_EVIDENCE = {
    "video": "matching the scene video with the laparoscopic video",
    "pulses": "the glasses' sync pulses, recorded as EEG markers",
    "blinks": "blinks seen by both the glasses and the EEG",
    "xdf": "a shared Lab Streaming Layer clock",
    "sync_points": "moments identified on both devices by the researchers",
}
_LIBRARIES = ("mne", "mne-icalabel", "pyprep", "numpy", "scipy", "pandas")


def methods(folder: Path, settings: Settings, tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    """A paragraph for each analysis that gave a value, by heading."""
    measured = set(tables["metrics"].dropna(subset="value")["metric"])
    candidates = set(tables["lag_summary"]["candidate"]) if "lag_summary" in tables else set()
    text = {"Data": _data(tables), "Software": _software(settings)}
    if measured & {"tar", "ei", "oa"}:
        text["EEG"] = workload.eeg_methods(settings.eeg, settings.protocol)
    if measured & {"ipa", "sge", "gte", "pupil_mm", "blink_rate"}:
        text["Eye tracking"] = gaze.gaze_methods(settings.gaze, settings.protocol)
    text["Clocks"] = _clocks(tables["sync"])
    if "monitors" in tables:
        text["Gaze on the video"] = alignment.alignment_methods(settings.alignment)
    if candidates & set(settings.prediction.predictors):
        text["Predictors"] = affordance.prediction_methods(settings.prediction)
    if "hotspot" in candidates and settings.hotspot.model:
        text["Hotspot"] = hotspot_methods(load_hotspot_models(folder / settings.hotspot.model))
    if candidates:
        tested_against = list(tables["lag_tests"].dropna(subset="p")["comparator"])
        text["Lag profiles"] = gaze.lag_methods(settings.lag, tested_against)
    if "surg_tlx_unweighted" in measured:
        text["SURG-TLX"] = surg_tlx_methods(settings.surg_tlx)
    if "instructions" in measured:
        text["Verbal instructions"] = (
            "Verbal instructions to the camera assistant were counted in each phase, and divided "
            "by the phase's length to give a rate."
        )
    if len(tables["comparisons"]):
        text["Statistics"] = stats.stats_methods(settings.design, settings.protocol)
    return {heading: paragraph for heading, paragraph in text.items() if paragraph}


def _data(tables: dict[str, pd.DataFrame]) -> str:
    metrics, quality = tables["metrics"], tables["quality"].dropna(subset="usable_s")
    if metrics.empty:
        return ""
    sessions = metrics.drop_duplicates("session")
    sentences = [f"Operations analysed: {len(sessions)}."]
    counts = {
        "By condition": sessions["condition"][sessions["condition"] != ""],
        "Usable recordings": quality["stream"].map(STREAM_NAMES).str.removeprefix("the "),
    }
    for heading, labels in counts.items():
        listed = ", ".join(f"{name} {n}" for name, n in labels.value_counts(sort=False).items())
        sentences += [f"{heading}: {listed}."] if listed else []
    values = metrics.groupby("metric", sort=False)["value"].count()
    never = [name for name in values.index[values == 0] if not name.startswith("surg_tlx_")]
    if never:
        sentences.append(f"No operation gave a value of: {', '.join(never)}.")
    return " ".join(sentences)


def _software(settings: Settings) -> str:
    versions = library_versions()
    libraries = ", ".join(f"{name} {versions[name]}" for name in _LIBRARIES)
    return (
        f"Recordings were analysed with intraop {versions['intraop']} under its "
        f"{settings.protocol} protocol, with seed {settings.seed} (Python {versions['python']}, "
        f"{libraries})."
    )


def _clocks(sync: pd.DataFrame) -> str:
    used = sync.assign(method=sync["method"].astype(str).str.split("+")).explode("method")
    counts = used.groupby("method")["session"].nunique()
    ways = [
        f"{phrase} ({counts[method]} session{'s' if counts[method] > 1 else ''})"
        for method, phrase in _EVIDENCE.items()
        if method in counts
    ]
    if not ways:
        return ""
    errors_s = sync.loc[sync["method"] != "reference", "error_s"].dropna()
    sentence = f"The devices were put on one clock by {'; '.join(ways)}."
    if len(errors_s) == 1:
        sentence += f" The error, estimated on held-out matches, was {1e3 * errors_s.max():.1f} ms."
    elif len(errors_s):
        sentence += (
            f" Where it could be estimated on held-out matches, the error had a median of "
            f"{1e3 * errors_s.median():.1f} ms and was at most {1e3 * errors_s.max():.1f} ms."
        )
    return sentence

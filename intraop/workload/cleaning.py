"""From a recording to cleaned EEG: screening, the fitted steps, then one pass over the data."""

import math
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from intraop.datamodel.eeg import Eeg, SampleRun
from intraop.datamodel.eeg_cleaning import Component, EegDecisions, EegQuality, Spectrum
from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.eeg import EegSettings
from intraop.workload import chain
from intraop.workload.bad_channels import noisy_channels
from intraop.workload.cap import MIN_TO_INTERPOLATE, Cap, find_electrodes, read_cap
from intraop.workload.cleaned import CleanedEeg
from intraop.workload.components import decompose
from intraop.workload.measures import missing_regions
from intraop.workload.screening import Screening, screen
from intraop.workload.signals import WINDOW_S, Filter, Signal, mean_density, mixed
from intraop.workload.subspace import calibrate
from intraop.workload.usable import BY_USER, MIN_CHANNELS, Usable, decided_channels, usable

_PLAUSIBLE_UV = (1, 60)
_DEFAULTS, _NO_DECISIONS = EegSettings(), EegDecisions()


@dataclass(frozen=True)
class _Plan:
    """How to compute the cleaned recording, up to its pass band."""

    use: Usable
    electrodes: list[int]
    signals: list[Signal]
    repairers: tuple[chain.Repairer, ...] = ()
    line_hz: tuple[int, ...] = ()
    components: tuple[Component, ...] = ()
    notes: tuple[str, ...] = ()


def clean_eeg(
    eeg: Eeg,
    settings: EegSettings = _DEFAULTS,
    *,
    protocol: Protocol = "default",
    seed: int = 0,
    decisions: EegDecisions = _NO_DECISIONS,
    progress: Progress = no_progress,
) -> CleanedEeg:
    """Clean a recording for band power. The same input and seed give the same result.

    Bursts, saturation and lost signal are masked; then come bad channels, ASR, interpolation,
    the average reference, ICA with ICLabel, and the pass band (first, if `protocol` is
    "published"). With `settings.clean` off, only lost signal is left out before the pass band and
    the average reference. Raises InputError, with the cause, if no metric could be trusted.
    """
    cap = read_cap(eeg, settings.reference)
    _check(eeg, cap, settings)
    rejected, kept = decided_channels(cap, decisions)
    # One thread: sums then come in the same order on every run, and the matrices are small.
    with threadpool_limits(1):
        screening = screen(eeg, list(range(len(eeg.raw.ch_names))), settings.burst_ratio, progress)
        faulty = screening.faulty_channels(cleaning=settings.clean)
        live = [row for row in range(len(eeg.raw.ch_names)) if faulty.get(row) != "flat"]
        # A reference that holds a signal is an ordinary channel: the file was re-referenced.
        if cap.reference in live + rejected:
            cap = replace(cap, reference=None)
        faulty |= dict.fromkeys(
            find_electrodes(eeg.raw.info["bads"], cap.names), "marked in the file"
        )
        bad = {row: cause for row, cause in faulty.items() if row not in [*kept, cap.reference]}
        use = usable(eeg, cap, screening, bad | dict.fromkeys(rejected, BY_USER), settings)
        if settings.clean:
            plan = _fitted(eeg, cap, screening, use, settings, protocol, seed, decisions, progress)
        else:
            plan = _plain(cap, screening, use, decisions)
        return _computed(eeg, cap, plan, settings, protocol, progress)


def _check(eeg: Eeg, cap: Cap, settings: EegSettings) -> None:
    reasons = missing_regions(cap.names, settings)
    if len(reasons) == 3:
        causes = dict.fromkeys("; ".join(reasons.values()).split("; "))
        raise InputError(f"the EEG has {'; '.join(causes)}. Name others under [eeg.regions].")
    if len(cap.names) < MIN_CHANNELS:
        raise InputError(
            f"the EEG has {len(cap.names)} scalp channels, and an average reference "
            f"needs at least {MIN_CHANNELS}."
        )
    sfreq, top_hz = eeg.raw.info["sfreq"], settings.bands.pass_band_hz[1]
    if sfreq < max(2 * top_hz + 4, 60):
        raise InputError(
            f"the EEG's rate of {sfreq:g} Hz is too low for bands up to {top_hz:g} Hz."
        )
    if eeg.valid.total_s < WINDOW_S:
        raise InputError(f"the EEG lasts only {eeg.valid.total_s:.1f} s, too short for a spectrum.")


def _plain(cap: Cap, screening: Screening, use: Usable, decisions: EegDecisions) -> _Plan:
    electrodes, matrix = cap.rebuilding(use.good, interpolate=False)
    notes = []
    if bursts := screening.bursts(use.good):
        notes.append(f"not cleaned, though the recording has {bursts.total_s:.0f} s of bursts")
    if decisions.components:
        notes.append("component decisions were not applied, since cleaning is off")
    signals = [mixed(signal, matrix) for signal in use.signals]
    return _Plan(use, electrodes, signals, notes=tuple(notes))


def _fitted(
    eeg: Eeg,
    cap: Cap,
    screening: Screening,
    use: Usable,
    settings: EegSettings,
    protocol: Protocol,
    seed: int,
    decisions: EegDecisions,
    progress: Progress,
) -> _Plan:
    progress("Finding bad EEG channels", 0)
    line_hz = chain.mains_hz(use, settings) if protocol == "default" else ()
    first = chain.first_filter(eeg.raw.info["sfreq"], settings, protocol, line_hz)
    data = np.hstack(chain.sample(list(map(first, use.signals)), use.runs, chain.SAMPLE_S))
    kept = decided_channels(cap, decisions)[1]
    noisy = noisy_channels(
        data, first.sfreq, cap.positions_m[use.good], seed, wide_band=protocol == "default"
    )
    if found := {use.good[row]: cause for row, cause in noisy.items() if use.good[row] not in kept}:
        use = usable(eeg, cap, screening, use.bad | found, settings)
        data = np.hstack(chain.sample(list(map(first, use.signals)), use.runs, chain.SAMPLE_S))

    progress("Calibrating ASR", 0)
    model = calibrate(data, first.sfreq, settings.asr_cutoff)
    repairers = tuple(chain.Repairer(first(signal), model) for signal in use.signals)
    electrodes, matrix = cap.rebuilding(use.good, interpolate=True)
    if cap.placed[electrodes].sum() < MIN_CHANNELS:
        raise InputError(
            "too few EEG channels have known positions for ICLabel to recognise artefacts. "
            "Give the channels their 10-05 names, or turn cleaning off."
        )

    progress("Fitting ICA", 0)
    signals = [mixed(repairer.signal, matrix) for repairer in repairers]
    found_sources = decompose(
        chain.sample(signals, use.runs, chain.SAMPLE_S),
        first.sfreq,
        [cap.names[row] for row in electrodes],
        cap.positions_m[electrodes],
        rank=len(use.good) - (cap.reference is None),
        settings=settings,
        decisions=decisions.components,
        seed=seed,
    )
    signals = [mixed(repairer.signal, found_sources.removal @ matrix) for repairer in repairers]
    return _Plan(
        use, electrodes, signals, repairers, line_hz, found_sources.components, found_sources.notes
    )


def _computed(
    eeg: Eeg, cap: Cap, plan: _Plan, settings: EegSettings, protocol: Protocol, progress: Progress
) -> CleanedEeg:
    use, band_hz = plan.use, settings.bands.pass_band_hz
    # The filter's upper slope ends a quarter above the band, and at least 2 Hz above it.
    rate_hz = 5 * math.ceil(max(2.5 * band_hz[1], 2 * band_hz[1] + 4) / 5)
    filtered = settings.clean and protocol == "published"
    last = Filter(plan.signals[0].sfreq, None if filtered else band_hz, rate_hz)
    signals = list(map(last, plan.signals))
    data_uv = np.empty((len(plan.electrodes), sum(s.n_samples for s in signals)), np.float32)
    runs, done = [], 0
    for signal, run in zip(signals, use.runs, strict=True):
        for first, stop in signal.chunks():
            progress("Cleaning the EEG", (done + first) / data_uv.shape[1])
            data_uv[:, done + first : done + stop] = signal.read(first, stop)
        runs.append(SampleRun(done, done + signal.n_samples, run.start_s, run.end_s))
        done += signal.n_samples
    progress("Cleaning the EEG", 1)

    valid, masked = Intervals([(run.start_s, run.end_s) for run in runs]), dict(use.masked)
    if plan.repairers and (loud := chain.unrepaired(plan.repairers, runs, protocol)):
        valid, masked["still noisy after ASR"] = valid - loud, loud
    referenced = cap.rebuilding(use.good, interpolate=False)[1]
    before = _spectrum([mixed(signal, referenced) for signal in use.signals], runs, (1, 100))
    stored = [_stored(data_uv[:, run.first : run.stop], last.sfreq) for run in runs]
    quality = EegQuality(
        recorded_s=eeg.valid.total_s,
        usable_s=valid.total_s,
        masked=masked,
        channels=tuple(cap.names[row] for row in plan.electrodes),
        positions_m=cap.positions_m[plan.electrodes],
        bad_channels={cap.names[row]: use.bad[row] for row in sorted(use.bad)},
        interpolated=tuple(cap.names[row] for row in plan.electrodes if row in use.bad),
        restored_reference=None if cap.reference is None else cap.names[cap.reference],
        line_hz=plan.line_hz,
        repaired_s=sum((repairer.repaired_s for repairer in plan.repairers), 0.0),
        components=plan.components,
        spectrum_before=before,
        spectrum_after=_spectrum(stored, runs, band_hz),
        notes=plan.notes + _doubts(len(plan.electrodes), before),
    )
    return CleanedEeg(data_uv, last.sfreq, band_hz, tuple(runs), valid, eeg.valid, quality)


def _doubts(n_electrodes: int, spectrum: Spectrum) -> tuple[str, ...]:
    doubts = []
    if n_electrodes < MIN_TO_INTERPOLATE:
        doubts.append(f"the average reference has only {n_electrodes} electrodes")
    hz, density = spectrum.frequency_hz, spectrum.density_uv2_hz
    if density[hz < 13].mean() < 1.5 * density[(hz >= 20) & (hz < 40)].mean():
        doubts.append("the spectrum does not fall with frequency, so this may be noise and not EEG")
    rms_uv = math.sqrt(density[(hz >= 4) & (hz < 30)].sum() / WINDOW_S)
    if not _PLAUSIBLE_UV[0] < rms_uv < _PLAUSIBLE_UV[1]:
        doubts.append(f"the amplitude at 4–30 Hz is {rms_uv:.1f} µV, which is unlike scalp EEG")
    return tuple(doubts)


def _stored(data_uv: np.ndarray, sfreq: float) -> Signal:
    return Signal(lambda first, stop: data_uv[:, first:stop], data_uv.shape[1], sfreq)


def _spectrum(
    signals: list[Signal], runs: list[SampleRun], band_hz: tuple[float, float]
) -> Spectrum:
    pieces = chain.sample(signals, runs, chain.SHORT_SAMPLE_S)
    frequency_hz, density = mean_density(pieces, signals[0].sfreq)
    shown = (frequency_hz >= band_hz[0]) & (frequency_hz <= band_hz[1])
    return Spectrum(frequency_hz[shown], density.mean(axis=0)[shown])

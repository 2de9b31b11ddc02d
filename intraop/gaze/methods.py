"""The sentences that a paper's methods need, from the settings that ran."""

from collections.abc import Sequence

from intraop.datamodel.candidates import ASSISTANT, CENTRE
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze.fixations import MAX_WOBBLE_S, NOISE_FACTOR, SMOOTH_WINDOW_S, VELOCITY_WINDOW_S
from intraop.gaze.grid import GRID_HZ
from intraop.gaze.lag_summary import CHANCE_SDS, SHUFFLES
from intraop.gaze.pupil import GAP_MARGIN_S, IPA_RATE_HZ
from intraop.gaze.tracking import MIN_BLINK_S


def gaze_methods(settings: GazeSettings, protocol: Protocol = "default") -> str:
    """One Markdown paragraph on blinks, fixations, IPA and entropy."""
    if protocol == "published":
        ipa = (
            "It was computed for the left eye (the right, if the left was mostly lost) at the "
            "recorded rate, with gaps filled linearly and one threshold over the whole phase."
        )
        entropy = "as plug-in estimates over each whole phase"
    else:
        ipa = (
            f"It was computed for each eye at {IPA_RATE_HZ} Hz, in windows that each held "
            f"{settings.ipa_window_s:g} s of signal outside the widened gaps, and averaged over "
            "windows, the four sample shifts and both eyes."
        )
        entropy = (
            "with the Chao–Shen estimator, averaged over overlapping blocks of "
            f"{settings.entropy_block} fixations or transitions; a fixation that a blink "
            "interrupted counted once"
        )
    return (
        f"A loss of both eyes for {1000 * MIN_BLINK_S:.0f} to "
        f"{1000 * settings.max_blink_s:.0f} ms "
        "was a blink, and a longer one was tracking loss, which was left out. Fixations were "
        f"found with a velocity threshold (I-VT) of {settings.saccade_deg_s:g}°/s over "
        f"{1000 * VELOCITY_WINDOW_S:.0f} ms (raised, where the tracker was noisy, to "
        f"{NOISE_FACTOR:g} times the local median speed) and lasted at least "
        f"{1000 * settings.min_fixation_s:.0f} ms, not counting up to "
        f"{1000 * MAX_WOBBLE_S:.0f} ms of post-saccadic oscillation. "
        "Head rotation (from the gyroscope, where "
        f"recorded) and smooth motion (a running median of velocity over "
        f"{1000 * SMOOTH_WINDOW_S:.0f} ms) were removed first, so following a moving target "
        f"counted as fixating it. Gaps in pupil diameter were widened by {1000 * GAP_MARGIN_S:.0f} "
        "ms. The index of pupillary activity (IPA; Duchowski et al., 2018) is the rate of modulus "
        f"maxima of the level-2 sym16 wavelet detail that reach SD × √(2 log₂ n). {ipa} "
        "Stationary (SGE) and transition (GTE) gaze entropy were computed in bits from fixations "
        f"in {settings.entropy_bins} × {settings.entropy_bins} bins of the scene image, {entropy}. "
        "No transition crossed tracking loss or joined two segments of a phase."
    )


def lag_methods(settings: LagSettings, tested_against: Sequence[str] = ()) -> str:
    """One Markdown paragraph on cross-recurrence, distances, and their tests against these."""
    stated = f", or else {settings.px_per_deg:g} px per degree" if settings.px_per_deg else ""
    tests = {
        ASSISTANT: "centroid lags and distances were compared with those of the assistant's gaze",
        CENTRE: "distances were compared with those of the image centre",
    }
    tested = ", and ".join(test for name, test in tests.items() if name in tested_against)
    if tested:
        tested = f" Across sessions, {tested}, by exact two-sided Wilcoxon signed-rank tests "
        tested += "under one Holm correction for each condition."
    return (
        f"The surgeon's gaze and each candidate track were put on a {GRID_HZ} Hz grid by nearest "
        "sample, without smoothing. The diagonal cross-recurrence profile gives, for lags of "
        f"±{settings.max_lag_s:g} s, the share of valid pairs in which gaze at time t and the "
        f"candidate at t + lag were at most {settings.radius_deg:g}° apart (using each gaze "
        f"sample's own scale{stated}). A negative lag means that the candidate leads. No pair "
        "joined two segments of a phase. Each profile was summarised by its peak, its centroid "
        "(the mean lag weighted by recurrence) and the centroid of the part of its peak above half "
        f"height over the background. Chance was estimated from {SHUFFLES} rotations of the "
        "candidate in time, and the two lags of the peak were given only for a distinct one over "
        f"{CHANCE_SDS:g} SD above chance (on the square-root scale) or over halfway from chance "
        "to 1. Distances from gaze are medians over the samples at which gaze, the candidate and "
        "the comparator were all valid. Within each condition, profiles were averaged over "
        "sessions with equal weight (± 1.96 SEM)."
        f"{tested}"
    )

"""What a user should know about an alignment, and its paragraph for the methods."""

import math
from collections.abc import Sequence

import numpy as np

from intraop.alignment.gaze_delay import FIRM_ERROR_S
from intraop.datamodel.alignment import Alignment
from intraop.datamodel.gaze import Gaze
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.alignment import AlignmentSettings

_NOTABLE_LATENCY_S = 0.03
_NOTABLE_UNMAPPED = 0.1
_POINT_TOLERANCE_S = 0.5


def alignment_notes(
    alignment: Alignment,
    gaze: Gaze,
    parts: Sequence[tuple[float, float]],
    sync_points: np.ndarray,
    *,
    given_delay: bool,
) -> tuple[str, ...]:
    notes = [_delay_note(alignment, given_delay), *_clock_notes(alignment, gaze, parts)]
    misses_s = np.abs(alignment.clock.convert(sync_points[0]) - sync_points[1])
    for time_s, miss_s in zip(sync_points[0], misses_s, strict=True):
        if miss_s > _POINT_TOLERANCE_S:
            notes.append(
                f"The sync point at {time_s:g} s is {miss_s:.1f} s from where the pictures match. "
                "The pictures were used."
            )
    for row in alignment.monitors.itertuples():
        if math.isnan(row.latency_s):
            notes.append(f"Monitor {row.monitor} was seen too little beside the others to time it.")
        elif row.latency_s > _NOTABLE_LATENCY_S:
            notes.append(
                f"Monitor {row.monitor} shows the picture {1000 * row.latency_s:.0f} ms late, "
                "which adds to the lag of gaze on it."
            )
    if (alignment.monitors["magnification"] > 1.1).all():
        notes.append("No monitor showed the whole frame, so the clock includes the crop's latency.")
    if gaze.camera is None:
        notes.append("The scene camera has no calibration, so lens distortion was not undone.")
    unmapped = (alignment.track["status"] == "unmapped").mean()
    if unmapped > _NOTABLE_UNMAPPED:
        notes.append(f"{unmapped:.0%} of the gaze samples are unmapped.")
    return tuple(notes)


def alignment_methods(settings: AlignmentSettings) -> str:
    """One Markdown paragraph."""
    given = [
        f"{1000 * delay_s:g} ms for the {wearer}"
        for wearer, delay_s in settings.gaze_to_scene_s
        if delay_s is not None
    ]
    estimated = (
        "estimated as the shift that left gaze stillest in the room while the head turned, and "
        f"applied when its bootstrap standard error was at most {1000 * FIRM_ERROR_S:g} ms"
    )
    delay = [f"set to {' and '.join(given)}"] * bool(given) + [estimated] * (len(given) < 2)
    return (
        "Gaze was mapped onto the laparoscopic video without markers. Monitors were found in the "
        "undistorted scene video by SIFT keypoints, and registered to the video frame on screen by "
        "a homography several times a second; between registrations, head rotation was followed "
        "from the surrounding room. Samples whose possible mapping error exceeded "
        f"{settings.max_error_deg:g}° were left unmapped. Each segment of the glasses was located "
        "in each video file by correlating the picture's changes, and its offset and drift were "
        "fitted to individually matched frames, with a latency for each monitor relative to the "
        "promptest. Clock error was estimated on held-out matches, and leaves out that monitor's "
        "own display latency. The delay of gaze relative to the scene video was "
        f"{', and otherwise '.join(delay)}."
    )


def _delay_note(alignment: Alignment, given: bool) -> str:
    delay = alignment.gaze_to_scene
    estimate = f"{1000 * delay.estimated_s:z.0f} ± {1000 * delay.standard_error_s:.0f} ms"
    if given:
        check = "" if math.isnan(delay.estimated_s) else f" (head turns suggest {estimate})"
        used = f"gaze_to_scene_s is set to {1000 * delay.applied_s:g} ms{check}."
    elif delay.standard_error_s <= FIRM_ERROR_S:
        used = f"Gaze is stamped {estimate} after the scene video, which was corrected."
    else:
        found = "" if math.isnan(delay.estimated_s) else f" ({estimate})"
        used = (
            f"The delay of gaze after the scene video could not be estimated firmly{found}, so "
            "none was applied. It can be 40 to 90 ms: set gaze_to_scene_s if you know it."
        )
    return (
        f"{used} error_s leaves out any error in this delay, and the promptest monitor's latency."
    )


def _clock_notes(
    alignment: Alignment, gaze: Gaze, parts: Sequence[tuple[float, float]]
) -> list[str]:
    notes = []
    pieces = [Intervals([(each.start_s, each.end_s)]) for each in alignment.clock.segments]
    shown = [alignment.clock.convert_intervals(piece) for piece in pieces]
    in_segment = [
        {
            n
            for n, piece in enumerate(pieces)
            if (piece & Intervals([(s.start_s, s.end_s)])).total_s > 0.5
        }
        for s in gaze.segments
    ]
    in_part = [
        {n for n, piece in enumerate(shown) if (piece & Intervals([part])).total_s > 0.5}
        for part in parts
    ]
    for name, found in (
        ("Segment {} of the glasses", in_segment),
        ("Part {} of the video", in_part),
    ):
        notes += [
            f"{name.format(n)} was not matched." for n, any_ in enumerate(found, 1) if not any_
        ]
    if any(len(segment & part) > 1 for segment in in_segment for part in in_part):
        notes.append(
            "The offset jumps within one file, as when a recorder pauses or drops frames. Each "
            "side has its own clock, and session time does not count what the file leaves out."
        )
    if any(each.method != "video" for each in alignment.clock.segments):
        notes.append(
            "The pictures could not confirm a sync point, so its clock is only as good as it is."
        )
    return notes

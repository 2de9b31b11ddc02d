"""The laparoscope's video with gaze drawn on it. It shows the patient, so it is never shared."""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd

from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.video import Frame, FrameSource

_WIDTH_PX = 960
_TRAIL_S = 0.3
_STALE_S = 0.1
_GREEN, _BLACK = (0, 255, 120), (0, 0, 0)


def overlay_frames(
    video: FrameSource, track: pd.DataFrame, progress: Progress = no_progress
) -> Iterator[Frame]:
    """The frames that a track spans, with a ring of 1° round gaze, its trail and its status."""
    track = track.dropna(subset="time_s")
    width_px = min(video.size_px[0], _WIDTH_PX)
    scale = width_px / video.size_px[0]
    time_s, status = track["time_s"].to_numpy(), track["status"].to_numpy()
    points_px = track[["x_px", "y_px"]].to_numpy() * scale
    radius_px = (track["px_per_deg"] * scale).fillna(width_px / 30).to_numpy()
    monitor = track["monitor"].to_numpy()
    for frame in video.frames(time_s[0], time_s[-1], width_px=width_px):
        progress("Drawing gaze on the video", (frame.time_s - time_s[0]) / np.ptp(time_s))
        image = frame.image.copy()
        first, stop = np.searchsorted(time_s, [frame.time_s - _TRAIL_S, frame.time_s], side="right")
        now = stop - 1
        label = status[now] if frame.time_s - time_s[now] < _STALE_S else "not recorded"
        if label == "on_screen":
            label = f"monitor {monitor[now]:g}"
            trail = points_px[first:stop]
            trail = trail[np.isfinite(trail).all(axis=1)].round().astype(np.int32)
            for colour, thickness in ((_BLACK, 4), (_GREEN, 2)):
                cv2.polylines(image, [trail], False, colour, thickness // 2, cv2.LINE_AA)
                cv2.circle(
                    image, trail[-1].tolist(), round(radius_px[now]), colour, thickness, cv2.LINE_AA
                )
        cv2.rectangle(image, (0, 0), (230, 28), _BLACK, -1)
        text = f"{frame.time_s:.2f} s  {label}"
        cv2.putText(image, text, (6, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.55, _GREEN, 1, cv2.LINE_AA)
        yield Frame(frame.time_s - max(time_s[0], 0), image)

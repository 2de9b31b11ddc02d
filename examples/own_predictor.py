"""A predictor of your own: anything with a `name` and `predict(video) -> track`.

    python examples/own_predictor.py VIDEO TRACK.csv

The file can be a session's `prediction` in sessions.csv, or go to `intraop lag`. In Python,
`study["op07"].lag_profiles(Motion())` runs the predictor and compares it with gaze.
"""

import sys

import cv2
import numpy as np
import pandas as pd

from intraop.datamodel.video import TRACK_COLUMNS
from intraop.io.tables import write_csv
from intraop.io.video import open_video


class Motion:
    """The centre of whatever moves."""

    name = "motion"

    def predict(self, video):
        width_px = 160
        scale = video.size_px[0] / width_px  # tracks are in the video's own pixels
        rows, before, now = [], None, None
        for after in video.frames(width_px=width_px, grey=True, max_rate_hz=25):
            if now:
                rows.append((now.time_s, *(scale * self._centre(before, after))))
            before, now = now, after
        rows.append((now.time_s, np.nan, np.nan))
        return pd.DataFrame(rows, columns=TRACK_COLUMNS)

    @staticmethod
    def _centre(before, after):
        # The frames on both sides are compared. This one and the last would lag by half a frame.
        if before:
            moved = cv2.moments((cv2.absdiff(before.image, after.image) > 25).astype(np.uint8))
            if moved["m00"] >= 10:
                return np.array([moved["m10"], moved["m01"]]) / moved["m00"] + 0.5
        return np.full(2, np.nan)  # unknown stays unknown: never zero, nor the last value


if __name__ == "__main__":
    write_csv(Motion().predict(open_video(sys.argv[1])), sys.argv[2])

"""Auto-framing at 1080p: steadiness on a noisy target."""

import numpy as np
from timing import print_table

from intraop.affordance.framing import Framer

SIZE_PX = (1920, 1080)
RATE_HZ = 25


def steadiness():
    """Random reachable targets with 25 px of noise, for 30 s each, starting from the full view."""
    rng = np.random.default_rng(7)
    for zoom, with_tips in (("centred", False), ("close", True)):
        settled_s, errors_px, moves_px, corners_px = [], [], [], []
        for target_px in rng.uniform(0.3, 0.7, (20, 2)) * SIZE_PX:
            framer = Framer(SIZE_PX)
            points = enumerate(rng.normal(target_px, 25, (30 * RATE_HZ, 2)))
            crops = np.array(
                [framer.update(n / RATE_HZ, p, p if with_tips else ()) for n, p in points]
            )
            centres_px = crops[:, :2] + crops[:, 2:] / 2
            error_px = np.hypot(*(centres_px - target_px).T)
            settled_s.append((np.flatnonzero(error_px > 60).max(initial=-1) + 1) / RATE_HZ)
            errors_px.append(error_px[5 * RATE_HZ :])
            moves_px.append(np.hypot(*np.diff(centres_px[5 * RATE_HZ :], axis=0).T))
            corners_px.append(np.hypot(*np.diff(crops[5 * RATE_HZ :, :2], axis=0).T))
        yield {
            "zoom": zoom,
            "within 60 px by (s)": max(settled_s),
            "largest error after 5 s (px)": np.max(errors_px),
            "centre, mean move (px/frame)": np.mean(moves_px),
            "centre, largest": np.max(moves_px),
            "corner, largest": np.max(corners_px),
        }


if __name__ == "__main__":
    print_table(list(steadiness()))

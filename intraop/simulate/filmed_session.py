"""One of the demo's sessions with a laparoscope and two pairs of glasses, each on its own clock."""

from pathlib import Path

import numpy as np

from intraop.io.video import open_video
from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.room import one_monitor, two_monitors
from intraop.simulate.wearer import Behaviour, Glasses, simulate_wearer

PREDICTION_LEAD_S = 0.2
ASSISTANT_TRAIL_S = 0.48
_GLASSES_S = 20.0


def write_filmed_session(folder: Path, number: int) -> dict[str, object]:
    """Write the recordings below `folder`, and return the session's row of sessions.csv."""
    name, rng = f"video{number + 1}", np.random.default_rng([3, number])
    own = Path("recordings") / name
    video = simulate_laparoscope(_GLASSES_S + 4, seed=100 + number, size_px=(640, 360))
    write_video(folder / own / "laparoscope.mp4", video.frames())
    # Decoding the file is cheaper than drawing each frame again for both wearers.
    recorded = open_video(folder / own / "laparoscope.mp4")

    row: dict[str, object] = {"session": name, "video": (own / "laparoscope.mp4").as_posix()}
    room, behaviour = one_monitor(1.3 + 0.2 * number), Behaviour()
    if number == 1:
        room, behaviour = two_monitors(), Behaviour(monitors=[(_GLASSES_S / 2 + 2, 2)])
        row["assistive_monitor"] = 2
    delays_s = {"gaze": PREDICTION_LEAD_S, "assistant_gaze": PREDICTION_LEAD_S + ASSISTANT_TRAIL_S}
    for wearer, delay_s in delays_s.items():
        simulate_wearer(
            folder / own / wearer,
            recorded,
            video.target.assign(time_s=video.target["time_s"] + delay_s),
            _GLASSES_S,
            seed=int(rng.integers(1000)),
            room=room,
            glasses=Glasses(offset_s=rng.uniform(1, 3.5), drift_ppm=rng.uniform(-50, 50)),
            behaviour=behaviour,
        )
        row[wearer] = (own / wearer).as_posix()
    return row

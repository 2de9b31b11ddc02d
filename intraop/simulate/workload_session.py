"""One operation of the demo's paired study: EEG, gaze, phases and events, on two clocks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from intraop.datamodel.clocks import Clock, ClockSegment
from intraop.datamodel.intervals import Intervals
from intraop.io.tables import write_csv
from intraop.simulate.eeg import write_eeg
from intraop.simulate.eyes import GLASSES2_CAMERA, GLASSES3_CAMERA, EyeState, simulate_eyes
from intraop.simulate.glasses import write_glasses2, write_glasses3

PHASES = ("preparation", "calot", "dissection")
_PHASE_S = (95, 110)  # long enough for the 200 fixations that entropy needs
_SURGEONS = 4


def write_workload_session(folder: Path, number: int) -> dict[str, object]:
    """Write the recordings below `folder`, and return the session's row of sessions.csv."""
    pair, assisted = divmod(number, 2)
    name, rng = f"op{number + 1:02}", np.random.default_rng([1, number])
    own = Path("recordings") / name
    person = np.random.default_rng([2, pair % _SURGEONS])

    edges_s = np.cumsum([20, *rng.uniform(*_PHASE_S, len(PHASES))]).round(1)  # in EEG time
    spans_s = np.column_stack([edges_s[:-1], edges_s[1:]])
    phases = pd.DataFrame({"phase": PHASES, "start_s": edges_s[:-1], "end_s": edges_s[1:]})
    write_csv(phases, folder / own / "phases.csv")
    counts = rng.poisson([2, 1, 1] if assisted else [2, 9, 8])
    said_s = np.concatenate(
        [rng.uniform(span[0], span[1], n) for span, n in zip(spans_s, counts, strict=True)]
    )
    events = pd.DataFrame({"time_s": np.sort(said_s).round(1), "event": "instruction"})
    write_csv(events, folder / own / "events.csv")

    to_eeg = Clock((ClockSegment(rng.uniform(3, 15), rng.uniform(-80, 80), "planted"),))
    usual = EyeState(pupil_mm=person.uniform(3.4, 4.4), pupil_activity_hz=0.6, blinks_per_min=15)
    usual = replace(usual, pupil_mm=usual.pupil_mm + rng.normal(0, 0.05))
    calm = replace(usual, pupil_mm=usual.pupil_mm - 0.3, pupil_activity_hz=0.2)
    focused = replace(usual, spread_deg=4.5)
    calot, dissection = (to_eeg.inverse().convert_intervals(Intervals(s)) for s in spans_s[1:])
    glasses2 = pair == 1
    eyes = simulate_eyes(
        edges_s[-1] + 2,
        number,
        state=usual,
        changes=[(calot, calm), (dissection, focused)] if assisted else [],
        camera=GLASSES2_CAMERA if glasses2 else GLASSES3_CAMERA,
    )
    (write_glasses2 if glasses2 else write_glasses3)(eyes.gaze, folder / own / "glasses")

    row: dict[str, object] = {
        "session": name,
        "pair": f"pair{pair + 1}",
        "condition": "assisted" if assisted else "control",
        "order": 1 + (pair + assisted) % 2,
        "surgeon": f"S{pair % _SURGEONS + 1}",
        "eeg": (own / "eeg.vhdr").as_posix(),
        "gaze": (own / "glasses").as_posix(),
        "phases": (own / "phases.csv").as_posix(),
        "events": (own / "events.csv").as_posix(),
    }
    # Most sessions have a sync cable. The others are matched by blinks, or by a typed point.
    rising_s = eyes.gaze.sync_edges.query("level == 1")["time_s"]
    markers = pd.DataFrame({"time_s": to_eeg.convert(rising_s), "marker": "S  1"})
    if pair == 2:
        moment = {"stream": "gaze", "time_s": 60.0, "other_stream": "eeg"}
        row["sync_point"] = {"session": name, **moment, "other_time_s": to_eeg.convert(60).round(2)}
    theta, alpha = person.uniform(0.7, 1.4, 2) * rng.lognormal(0, 0.04, 2)
    burst_s = rng.uniform(*spans_s[2] - [0, 10])
    write_eeg(
        folder / own / "eeg.vhdr",
        duration_s=edges_s[-1] + 10,
        seed=number,
        theta_gain=lambda t: (
            theta * np.where(assisted & Intervals(spans_s[1]).contains(t), 0.55, 1)
        ),
        alpha_gain=lambda t: alpha * np.where(assisted & Intervals(spans_s[2]).contains(t), 1.6, 1),
        blink_times_s=to_eeg.convert(eyes.blinks.bounds_s.mean(axis=1)),
        cautery=Intervals([(burst_s, burst_s + 3)]),
        dead_channel="C3" if number == 4 else None,
        markers=None if pair in (2, 3) else markers,
    )
    return row

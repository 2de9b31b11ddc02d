"""Accuracy of the gaze measures, the lags and the EEG-to-glasses clock.

python benchmarks/gaze_validity.py [real] [invariance] [changes] [clocks] [lags] [--runs 200]

`real` needs the public recordings in INTRAOP_TEST_DATA; the rest is simulated.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table

from intraop.datamodel import Intervals, NoMatchError
from intraop.datamodel.settings.gaze import GazeSettings
from intraop.datamodel.settings.lag import LagSettings
from intraop.gaze import analyse_gaze, compare_tracks, gaze_measures
from intraop.simulate.eyes import EyeState, simulate_eyes
from intraop.stats import sign_flip

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from gaze_truth import follower, gaze_track, lund_kappa, make_gaze, tobii_kappa, values
from two_clocks import operation

METRICS = ["ipa", "sge", "gte"]


def real(runs):
    if "INTRAOP_TEST_DATA" not in os.environ:
        print("Set INTRAOP_TEST_DATA for the figures on real recordings.\n")
        return
    data = Path(os.environ["INTRAOP_TEST_DATA"])
    cases = [("img", hz, (1,)) for hz in (100, 500, 50)]
    cases += [(kind, 100, (1, 4)) for kind in ("video", "dots")]
    rows = []
    for kind, rate_hz, labels in cases:
        kappas = {coder: lund_kappa(data, kind, coder, rate_hz, labels) for coder in ("MN", "RA")}
        mean = np.mean(list(kappas.values()))
        rows.append({"fixations": f"Lund {kind}, {rate_hz} Hz", "kappa": mean} | kappas)
    print_table([*rows, {"fixations": "Tobii I-VT, 300 Hz", "kappa": tobii_kappa(data)}])
    pupil_workload(data)


def pupil_workload(data):
    """Hard less easy arithmetic. The trials last 10 s, so the default IPA gets 5 s windows."""
    table = pd.read_csv(data / "gaze/pupil-workload/pupil_data.csv").replace(-1, np.nan)
    settings, rows = GazeSettings(ipa_window_s=5), []
    for (person, kind, _), trial in table.groupby(["ID", "Type", "Trial"]):
        gaze = make_gaze(trial.Time / 1000, pupil_left_mm=trial.LPupil, pupil_right_mm=trial.RPupil)
        for protocol in ("default", "published"):
            analysis = analyse_gaze(gaze, settings, protocol=protocol)
            found = gaze_measures(analysis, Intervals.always(), settings, protocol)
            rows.append((f"ipa, {protocol}", person, kind, found[0].value))
        rows.append(("pupil_mm", person, kind, found[3].value))
    means = pd.DataFrame(rows).pivot_table(3, [0, 1], 2).dropna()
    tests = {name: sign_flip(part.Hard, part.Easy) for name, part in means.groupby(level=0)}
    print_table(
        [
            {
                "hard - easy": name,
                "n": t.n,
                "difference": t.difference,
                "dz": t.effect_size,
                "p": t.p,
            }
            for name, t in tests.items()
        ]
    )


def invariance(runs):
    """The same eyes over 5 minutes with 48 blinks a minute, less over 10 minutes with 12."""
    differences = {"default": [], "published": []}
    for seed in range(runs):
        long = simulate_eyes(600, seed).gaze
        short = simulate_eyes(300, seed, state=EyeState(blinks_per_min=48)).gaze
        for protocol, found in differences.items():
            found.append(values(short, None, protocol) - values(long, None, protocol))
    print_table(
        [
            {f"false difference, {runs} runs": name} | pd.DataFrame(found)[METRICS].mean().to_dict()
            for name, found in differences.items()
        ]
    )


def changes(runs):
    """Five minutes of changed eyes, less five of the default ones with another seed."""
    runs //= 4
    before = pd.DataFrame([values(simulate_eyes(300, seed).gaze) for seed in range(runs)])
    rows = []
    for name, value, metric, sign in [
        ("pupil_activity_hz", 0.6, "ipa", 1),
        ("spread_deg", 10, "sge", 1),
        ("memory", 0.85, "gte", -1),
    ]:
        state = EyeState(**{name: value})
        after = [values(simulate_eyes(300, runs + seed, state=state).gaze) for seed in range(runs)]
        difference = (pd.DataFrame(after) - before)[metric]
        rows.append(
            {
                "real change": f"{name} {getattr(EyeState(), name)} to {value}",
                "metric": metric,
                "difference": difference.mean(),
                "true sign": f"{(np.sign(difference) == sign).sum()} of {runs}",
            }
        )
    print_table(rows)


def clocks(runs):
    runs //= 2
    pauses = {"gaze_pause": (600, 700, 0.7), "eeg_pause": (1300, 1360, -0.9)}
    rows = []
    for name, options in {
        "pulses, one edge": {"edges": "rising"},
        "pulses, opening missed": {"edges": "rising", "offset_s": -33.0},
        "pulses, two pauses": {"edges": "both"} | pauses,
        "blinks": {},
        "blinks, 4 a minute": {"blinks_per_min": 4},
        "blinks, two pauses": pauses,
        "blinks, 5 minutes": {"duration_s": 300},
    }.items():
        sessions = [operation(seed, **options) for seed in range(runs)]
        errors_ms, reported_ms, wrong = [], [], 0
        for place, session in enumerate(sessions):
            if match := attempt(session):
                errors_ms.append(1000 * session.worst_error_s(match.clock))
                reported_ms.append(1000 * np.max([part.error_s for part in match.clock.segments]))
            wrong += attempt(session, sessions[place - 1]) is not None
        rows.append(
            {
                "evidence": name,
                "matched": f"{len(errors_ms)} of {runs}",
                "largest error, median run (ms)": np.median(errors_ms),
                "worst run (ms)": np.max(errors_ms),
                "median error_s (ms)": np.median(reported_ms),
                "wrong pairings accepted": wrong,
            }
        )
    print_table(rows)


def attempt(session, eeg_of=None):
    try:
        return session.sync(eeg_of=eeg_of)
    except NoMatchError:
        return None


def lags(runs):
    """A 25 Hz candidate that leads by 0.2 s with 1° of noise, and one that is unrelated."""
    runs //= 2
    rows = []
    for duration_s in (15, 60, 300):
        tracks = [gaze_track(duration_s, seed) for seed in range(runs)]
        summaries = []
        for place, gaze in enumerate(tracks):
            candidates = {
                "leading": follower(gaze, -0.2, 25, noise_px=40, seed=place),
                "unrelated": follower(tracks[place - 1], 0, 25),
            }
            phases, settings = {"all": Intervals.always()}, LagSettings(other_radii_deg=())
            summaries.append(compare_tracks(gaze, candidates, phases, None, settings).summary)
        found = pd.concat(summaries).set_index("candidate")
        leading = found.loc["leading"]
        rows.append(
            {
                "length (s)": duration_s,
                "lead found": f"{leading.peak_lag_s.count()} of {runs}",
                "peak, worst error (ms)": 1000 * (leading.peak_lag_s + 0.2).abs().max(),
                "corrected, worst error (ms)": 1000 * (leading.corrected_lag_s + 0.2).abs().max(),
                "mean centroid (s)": leading.centroid_lag_s.mean(),
                "unrelated given a lag": found.loc["unrelated"].peak_lag_s.count(),
            }
        )
    print_table(rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, invariance, changes, clocks, lags)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.runs)

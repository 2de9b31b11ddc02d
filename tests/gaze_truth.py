"""Gaze whose truth is known: public recordings with labels, and recordings on two clocks."""

import numpy as np
import pandas as pd
from scipy.io import loadmat

from intraop.datamodel import Gaze, GazeSegment, Intervals
from intraop.gaze import analyse_gaze, gaze_measures
from intraop.io.gaze import read_gaze
from intraop.simulate.eyes import EyeState, simulate_eyes

COLUMNS = ["x", "y", "pupil_left_mm", "pupil_right_mm", "azimuth_deg", "elevation_deg"]


def make_gaze(time_s, **columns):
    samples = pd.DataFrame({"time_s": time_s} | columns).reindex(columns=["time_s", *COLUMNS])
    end_s = samples.time_s.iloc[-1] + samples.time_s.diff().median()
    return Gaze(samples, (GazeSegment(samples.time_s.iloc[0], end_s),), "test")


def fixating(gaze):
    """For each sample, whether we call it part of a fixation."""
    return Intervals(analyse_gaze(gaze).fixations[["start_s", "end_s"]]).contains(
        gaze.samples.time_s
    )


def kappa(ours, theirs):
    chance = ours.mean() * theirs.mean() + (1 - ours.mean()) * (1 - theirs.mean())
    return ((ours == theirs).mean() - chance) / (1 - chance)


def lund_trials(data, kind, coder, rate_hz):
    """Each trial of Lund 2013, thinned to `rate_hz`, with the coder's label of each sample."""
    for path in sorted((data / "gaze/lund2013" / kind).glob(f"*_{coder}.mat")):
        trial = loadmat(path, simplify_cells=True)["ETdata"]
        step_us = np.median(np.diff(trial["pos"][:, 0]))
        recorded_hz = 200 if step_us > 4000 else 500  # the files' own rate is wrong for some
        thinning = max(1, round(recorded_hz / rate_hz))
        rows = trial["pos"][::thinning]
        place = np.where((rows[:, 3:5] == 0).all(axis=1, keepdims=True), np.nan, rows[:, 3:5])
        place = place / trial["screenRes"]
        angles = np.degrees(np.arctan((place - 0.5) * trial["screenDim"] / trial["viewDist"]))
        gaze = make_gaze(
            np.arange(len(rows)) * thinning / recorded_hz,
            x=place[:, 0],
            y=place[:, 1],
            azimuth_deg=angles[:, 0],
            elevation_deg=-angles[:, 1],
        )
        yield gaze, rows[:, 5]


def lund_kappa(data, kind, coder, rate_hz, labels=(1,)):
    """Sample-wise kappa over all trials. Label 1 is fixation, and 4 smooth pursuit."""
    trials = list(lund_trials(data, kind, coder, rate_hz))
    ours = np.concatenate([fixating(gaze) for gaze, _ in trials])
    return kappa(ours, np.concatenate([np.isin(coded, labels) for _, coded in trials]))


def tobii_kappa(data):
    """Against the labels of Tobii's own I-VT filter in a Pro Lab export."""
    path = data / "gaze/prolab/ivt_fixation_300hz.tsv"
    rows = pd.read_csv(path, sep="\t", usecols=["Sensor", "Eye movement type"])
    labels = rows.loc[rows["Sensor"] == "Eye Tracker", "Eye movement type"]
    return kappa(fixating(read_gaze(path)), (labels == "Fixation").to_numpy())


def values(gaze, within=None, protocol="default"):
    """Each metric's value, by name."""
    within = Intervals.always() if within is None else within
    measures = gaze_measures(analyse_gaze(gaze, protocol=protocol), within, protocol=protocol)
    return pd.Series({measure.metric: measure.value for measure in measures})


def gaze_track(duration_s, seed, rate_hz=99.82, memory=0.8):
    """Simulated eyes on a video of 1920 x 1080 pixels, at 40 to the degree."""
    state = EyeState(spread_deg=4, memory=memory)
    seen = simulate_eyes(duration_s, seed, state=state, head_deg=0, rate_hz=rate_hz).gaze.samples
    place = {"x_px": 960 + 40 * seen.azimuth_deg, "y_px": 540 - 40 * seen.elevation_deg}
    return pd.DataFrame({"time_s": seen.time_s} | place | {"px_per_deg": 40.0})


def follower(track, lag_s, rate_hz, start_s=0.0, noise_px=20, seed=0):
    """A track that is where `track` was `lag_s` earlier, sampled on a clock of its own."""
    known = track.dropna()
    time_s = np.arange(start_s, known.time_s.iloc[-1], 1 / rate_hz)
    noise = np.random.default_rng(seed).normal(0, noise_px, (2, len(time_s)))
    x_px, y_px = (np.interp(time_s - lag_s, known.time_s, known[c]) for c in ("x_px", "y_px"))
    return pd.DataFrame({"time_s": time_s, "x_px": x_px + noise[0], "y_px": y_px + noise[1]})

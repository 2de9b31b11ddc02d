import numpy as np
import pandas as pd
import pytest

from intraop.affordance import directional_consistency, find_camera_moves, targets_before_moves
from intraop.datamodel.errors import InputError
from intraop.io.camera_moves import read_camera_moves
from intraop.io.tables import write_csv
from intraop.report.camera_motion import camera_motion_figure
from intraop.simulate.dissection import SimulatedDissection
from intraop.study.camera_motion import evaluate_camera_motion

TIMES_S = np.arange(250) / 25


def track(x_px, y_px):
    return pd.DataFrame({"time_s": TIMES_S, "x_px": x_px, "y_px": y_px})


def test_the_moves_of_a_drawn_camera_are_found_and_the_site_foretells_them():
    scene = SimulatedDissection(32, 3, (428, 240), 6, manoeuvre_s=8)
    moves = find_camera_moves(scene)
    assert moves["direction"].tolist() == scene.camera_moves["direction"].tolist()
    np.testing.assert_allclose(moves["time_s"], scene.camera_moves["time_s"], atol=0.35)
    targets = targets_before_moves(moves, {"site": scene.hotspot}, scene.size_px)
    assert targets[targets["lead_s"] <= 1.5]["consistent"].tolist() == [1] * 16


def test_only_the_half_second_before_each_lead_counts():
    moves = pd.DataFrame({"time_s": [5.0], "direction": ["up"]})
    y_px = np.select([TIMES_S < 1, TIMES_S < 3, TIMES_S < 5], [np.nan, 75, 25], 100)
    tracks = {"late": track(150, y_px), "centre": track(100, 50)}
    targets = targets_before_moves(moves, tracks, (200, 100))
    assert targets.loc[0, ["x", "y"]].tolist() == [0.5, -0.5]
    table = directional_consistency(targets).set_index("candidate")
    np.testing.assert_array_equal(table.consistency["late"], [1] * 4 + [0] * 4 + [np.nan] * 2)
    assert table.n_known["late"].tolist() == [1] * 8 + [0] * 2
    assert not table.consistency["centre"].any()


def test_a_random_track_scores_chance():
    rng = np.random.default_rng(0)
    times_s = np.arange(40_000) / 5
    noise = pd.DataFrame(rng.uniform(0, 100, (len(times_s), 2)), columns=["x_px", "y_px"])
    moves = pd.DataFrame({"time_s": times_s[50::50]})
    moves["direction"] = rng.choice(["up", "down", "left", "right"], len(moves))
    targets = targets_before_moves(moves, {"noise": noise.assign(time_s=times_s)}, (100, 100))
    assert directional_consistency(targets)["consistency"].between(0.44, 0.56).all()


def test_the_published_count_gives_the_published_share():
    targets = pd.DataFrame({"candidate": "a", "lead_s": 0.0, "consistent": [1] * 118 + [0] * 6})
    assert directional_consistency(targets)["consistency"][0] == pytest.approx(0.9516, abs=5e-5)


def test_clips_are_scored_by_autolaparo_s_labels(tmp_path):
    scene = SimulatedDissection(6, 1, (214, 120), 2)
    for name in ("001", "003"):
        scene.write(tmp_path / "clips" / f"{name}.mp4")
        write_csv(track(20, 100), tmp_path / "tracks" / f"{name}.csv")
    labels = tmp_path / "labels.txt"
    labels.write_text("Clip\tLabel\tPhase\n1\t3\t2\n002\t5\t2\n003\t1\t3\n004\t0\t4\n")
    targets = evaluate_camera_motion(tmp_path / "clips", labels=labels, track=tmp_path / "tracks")
    last = targets.query("lead_s == 0 and candidate == 'track'").set_index("direction")
    assert last["consistent"].to_dict() == {"left": 1, "up": 0}
    figure = camera_motion_figure(targets, directional_consistency(targets))
    assert [text.get_text() for text in figure.axes[2].get_legend().texts] == ["track", "tips"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("clip,label\n1,7\n", "row 2: '7' is no motion"),
        ("time_s,direction\n3,lfet\n", "Did you mean 'left'"),
        ("time_s,direction\n3,left\n3,Right\n", "row 3: an earlier row"),
        ("time_s,direction\n3,Zoom-in\n", "no move up"),
        ("direction,note\nup,a\n", "needs a column 'time_s'"),
    ],
)
def test_bad_labels_are_refused(tmp_path, text, message):
    (tmp_path / "moves.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_camera_moves(tmp_path / "moves.csv")

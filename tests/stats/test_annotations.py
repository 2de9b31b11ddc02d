import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.io.annotations import read_annotations
from intraop.simulate import annotations as planted
from intraop.simulate.annotations import EXPERTS, REFERENCE, SIZE_PX, simulate_annotations
from intraop.stats import evaluate_annotations


def test_planted_scatter_is_recovered():
    simulated = simulate_annotations()
    tables = evaluate_annotations(
        simulated.annotations,
        REFERENCE,
        methods=simulated.methods,
        experts=EXPERTS,
        size_px=SIZE_PX,
    ).tables
    # Distances from a mean of three experts are Rayleigh, with median 1.18 SD.
    median_px = {
        name: 1.18 * np.sqrt(sd_px**2 + planted.GROUP_SD_PX[EXPERTS] ** 2 / 3)
        for name, sd_px in (planted.GROUP_SD_PX | planted.METHOD_SD_PX).items()
    }
    found = tables["differences"].query("scale == 'box-cox'").set_index("group")
    for name in ("junior", "novice", "good method", "poor method"):
        true_px = median_px[name] - median_px[REFERENCE]
        assert found.at[name, "difference_px"] == pytest.approx(true_px, abs=6)
    assert list(found.index[found["p_bh"] >= 0.05]) == ["good method"]
    assert list(tables["equivalence"]["equivalent"]) == [True, False, False]
    assert tables["method_comparisons"]["p_bh"][0] < 1e-6
    agreement = tables["icc"].query("axis == 'x'").sort_values("icc")
    assert list(agreement["group"]) == ["novice", "junior", REFERENCE, EXPERTS]


POINTS = pd.DataFrame(
    [
        ("a", "e1", "expert", 10, 10, 5.0),
        ("a", "e2", "expert", 30, 10, 5.0),
        ("a", "n1", "novice", 23, 14, 5.0),
        ("b", "n1", "novice", 50, 50, 60.0),
    ],
    columns=["image", "annotator", "group", "x_px", "y_px", "time_s"],
)
GAZE = pd.DataFrame(
    {"time_s": [4.5, 5.0, 5.2, 5.9, 9.0], "x_px": [21, 25, np.nan, 53, 900], "y_px": 14.0}
)


@pytest.mark.parametrize("layout", ["one video", "by video", "by image"])
def test_errors_by_hand_and_an_image_without_truth_is_listed(layout):
    points, gaze = POINTS, GAZE
    if layout == "by video":
        points = points.assign(video=["v1", "v1", "v1", "v3"])
        gaze = pd.concat([gaze.assign(video="V1"), gaze.assign(video="v2", x_px=0)])
    if layout == "by image":
        points, gaze = points.drop(columns="time_s"), gaze.assign(image="a", time_s=gaze.time_s - 5)
    tables = evaluate_annotations(
        points, "novice", experts="expert", gaze=gaze, windows_s=[0.5, 1], size_px=(80, 62)
    ).tables
    errors = tables["errors"].set_index(["group", "truth"])["error_px"].sort_index()
    assert errors["novice"].to_dict() == {"expert consensus": 5, "gaze ±0.5 s": 0, "gaze ±1 s": 10}
    assert errors["image centre", "expert consensus"].item() == 29
    assert list(tables["exclusions"]["image"]) == ["b"] * 3
    assert set(tables["differences"]["status"]) == {"not fitted"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "no truth"),
        ({"experts": "novice"}, "another group"),
        ({"experts": "exprt"}, "Did you mean 'expert'"),
        ({"gaze": GAZE.assign(time_s=GAZE["time_s"] * 1000)}, "same clock"),
        ({"gaze": GAZE.assign(video=list("vvvww"))}, "several videos"),
        ({"experts": "expert", "size_px": (20, 20)}, "outside"),
        ({"experts": "expert", "methods": POINTS.assign(method="m", image="c")}, "none of the"),
        ({"experts": "expert", "methods": POINTS[2:].assign(method="Novice")}, "Rename"),
    ],
)
def test_what_would_give_wrong_errors_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        evaluate_annotations(POINTS, "novice", **options)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("a,n1,g,5,6\nA,N1,g,7,8", "row 3: there is already"),
        ("a,n1,g,5,", "row 2: the point has only one"),
        ("a,n1,g,0.5,0.6", "fractions"),
    ],
)
def test_bad_points_are_refused(tmp_path, rows, reason):
    (tmp_path / "points.csv").write_text(f"Image,Rater,Group,X,Y\n{rows}\n")
    with pytest.raises(InputError, match=reason):
        read_annotations(tmp_path / "points.csv")


def test_the_command_writes_the_whole_evaluation_and_spares_other_folders(tmp_path):
    for name, table in vars(simulate_annotations(12)).items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    common = ["evaluate", "annotations", tmp_path / "annotations.csv", "--reference", REFERENCE]
    more = ["--methods", tmp_path / "methods.csv", "--gaze", tmp_path / "gaze.csv"]

    def run(*words):
        return CliRunner().invoke(app, [str(word) for word in (*common, *words)])

    output = tmp_path / "out"
    assert run(*more, "--size", "854x480", "-o", output).exit_code == 0
    truths = pd.read_csv(output / "equivalence.csv")["truth"].unique()
    assert list(truths) == ["gaze ±0.5 s", "gaze ±1 s", "gaze ±2 s"]
    assert len(list((output / "figures").iterdir())) == 4 + 6
    assert run("--experts", EXPERTS, "-o", output).exit_code == 0
    assert len(list((output / "figures").iterdir())) == 3 + 2
    assert "other files" in str(run("--experts", EXPERTS, "-o", tmp_path).exception)

from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.affordance import Anchor, held_out, score_grasps, spread_table, warp_adhesion
from intraop.datamodel.anchors import GraspScene
from intraop.datamodel.errors import InputError
from intraop.simulate.anchors import simulate_grasps


def heading(degrees):
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


@st.composite
def anchors(draw):
    start, sense = draw(st.floats(-360, 360)), draw(st.sampled_from([-1, 1]))
    sectors = np.cumsum(draw(st.tuples(*[st.floats(1, 100)] * 3)))
    turns = sense * 360 * np.array([0, *sectors[:2]]) / sectors[2]
    vectors = [draw(st.floats(0.1, 100)) * heading(start + turn) for turn in turns]
    origin = draw(st.tuples(st.floats(0, 1920), st.floats(0, 1080)))
    return Anchor(origin, *vectors, draw(st.sampled_from([None, 1, 2, 3])))


points = st.lists(st.tuples(st.floats(-3000, 3000), st.floats(-3000, 3000)), min_size=1)


@pytest.fixture(scope="module")
def scenes():
    return simulate_grasps(150, seed=0, size_px=(96, 72))


@given(anchors(), points)
def test_the_warp_and_its_inverse_round_trip(anchor, points):
    np.testing.assert_allclose(anchor.denormalise(anchor.normalise(points)), points, atol=1e-6)
    np.testing.assert_allclose(anchor.normalise(anchor.denormalise(points)), points, atol=1e-6)


@given(anchors(), points)
def test_the_warp_keeps_distances_and_puts_the_vectors_in_place(anchor, points):
    np.testing.assert_allclose(
        np.hypot(*anchor.normalise(points).T), np.hypot(*np.subtract(points, anchor.origin).T)
    )
    placed = anchor.normalise(anchor.origin + 50 * anchor.vectors)
    np.testing.assert_allclose(placed, [[0, 50], [-50, 0], [50, 0]], atol=1e-6)


@given(anchors(), points, st.floats(0, 360))
def test_turning_the_picture_changes_nothing(anchor, points, degrees):
    turn = np.array([heading(degrees), heading(degrees + 90)])
    moved = anchor.transformed(turn, (5, 9)).normalise(np.array(points) @ turn.T + (5, 9))
    np.testing.assert_allclose(moved, anchor.normalise(points), atol=1e-6)


def test_shares_of_angles_are_kept():
    anchor = Anchor((100, 200), heading(0), heading(120), heading(300), case=2)
    given = [anchor.origin + 10 * heading(degrees) for degrees in (40, 210, 330)]
    np.testing.assert_allclose(
        anchor.normalise(given), [10 * heading(d) for d in (120, 270, 45)], atol=1e-9
    )
    assert anchor.regions([*given, (np.nan, 0)]).tolist() == ["tissue", "mounting", "dissected", ""]
    assert anchor.normalise(anchor.origin).tolist() == [0, 0]


def test_a_triangle_is_mirrored_and_a_plane_is_not():
    vectors = (0, 1), (1, 0), (-1, 0)
    np.testing.assert_allclose(Anchor((0, 0), *vectors, case=2).normalise((3, 4)), (-3, 4))
    np.testing.assert_allclose(Anchor((0, 0), *vectors, case=3).normalise((3, 4)), (3, 4))


@pytest.mark.parametrize("adhesion", [(0, 0), (2, 0), (np.nan, 1), (0, 1, 0)])
def test_an_anchor_without_three_directions_is_refused(adhesion):
    with pytest.raises(InputError):
        Anchor((0, 0), adhesion, (-1, 0), (1, 0))


def test_the_adhesion_warp_carries_the_grasp_with_the_picture():
    anchor = Anchor((200, 100), (0, 1), (-1, 0), (1, 0), case=3)
    image = np.zeros((200, 200, 3), np.uint8)
    image[:45] = np.random.default_rng(0).integers(100, size=(45, 200, 3))
    image[148:153, 98:103] = 255
    scene = GraspScene("", image, (400, 400), (200, 100), (200.5, 300.5), anchor)
    warped = warp_adhesion(scene, np.radians(10))
    np.testing.assert_allclose(warped.anchor.adhesion, heading(100))
    np.testing.assert_allclose(warped.grasp_px, (200, 100) + 200.5 * heading(100), atol=1)
    spot_px = 2 * np.argwhere(warped.image[..., 0] > 127).mean(axis=0)[::-1] + 0.5
    np.testing.assert_allclose(spot_px, warped.grasp_px, atol=1)
    assert (warped.image[:45] == image[:45]).all()


@given(anchors(), st.floats(-3, 3))
def test_the_adhesion_never_crosses_a_mounting(anchor, angle_rad):
    turned = anchor.with_adhesion_turned(angle_rad)
    behind = anchor.denormalise((30, -40))
    np.testing.assert_allclose(turned.normalise(behind), (30, -40), atol=1e-6)


def test_normalising_narrows_the_grasps(scenes):
    table = spread_table(scenes).set_index(["frame", "case"])
    x = table.grasp_sd_x_pct
    assert (x["anchor"] < 0.75 * x["relative"]).all()
    assert x["relative", "all"] < x["absolute", "all"]
    assert (table.p["anchor"] < 0.01).all()
    assert x["anchor"].idxmax() == "plane"
    pixels = np.std([scene.grasp_px[0] for scene in scenes], ddof=1)
    assert x["absolute", "all"] == pytest.approx(100 * pixels / np.sqrt(96 * 72))


def test_anchors_that_explain_nothing_are_seldom_significant():
    rng, p = np.random.default_rng(0), []
    for _ in range(100):
        unrelated = [
            GraspScene(
                "",
                None,
                (100, 100),
                (50, 50),
                tuple(rng.normal(50, 15, 2)),
                Anchor((50, 50), heading(d), heading(d + 90), heading(d - 90), 3),
            )
            for d in rng.uniform(0, 360, 30)
        ]
        p.append(spread_table(unrelated).p.iloc[-1])
    assert np.mean(np.array(p) < 0.05) <= 0.1


def test_a_hit_covers_six_percent_of_any_picture():
    grasps = np.random.default_rng(0).uniform((0, 0), (1920, 1080), (10_000, 2))
    scenes = [GraspScene("", None, (1920, 1080), (960, 540), grasp, None) for grasp in grasps]
    scores = score_grasps(scenes, None)
    assert scores["precision_pct"] == pytest.approx(6.4, abs=0.5)
    assert scores["rmse_pct"] == pytest.approx(100 * np.hypot(1920, 1080) / 12**0.5 / 1440, abs=0.5)


@pytest.mark.parametrize("split", ["folds", "procedure", "surgeon"])
def test_each_scene_is_tested_once_and_apart_from_its_group(scenes, split):
    masks = held_out(scenes, split)
    assert (sum(masks.values()) == 1).all()
    for mask in masks.values():
        assert mask.mean() >= 0.15
        tested, trained = list(compress(scenes, mask)), list(compress(scenes, ~mask))
        group = "operation" if split == "folds" else split
        assert not {getattr(s, group) for s in tested} & {getattr(s, group) for s in trained}
        assert np.ptp(np.bincount([scene.anchor.case for scene in tested])[1:]) <= 3


def test_splits_that_could_leak_are_refused(scenes):
    with pytest.raises(InputError, match="operation is not given"):
        held_out([replace(scene, operation="") for scene in scenes])
    with pytest.raises(InputError, match="more than one procedure"):
        held_out([replace(scenes[0], procedure="other"), *scenes[1:]], "procedure")
    with pytest.raises(InputError, match="2 operations cannot make 5 folds"):
        held_out(scenes[:20])

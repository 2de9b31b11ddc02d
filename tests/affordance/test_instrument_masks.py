import numpy as np
import pytest
from drawn_instruments import SIZE_PX, bar, turn_deg
from hypothesis import given
from hypothesis import strategies as st

from intraop.affordance import instruments_in_mask, mask_accuracy
from intraop.vision.circle import PictureArea

WHOLE = PictureArea(SIZE_PX, (0, 0, *SIZE_PX))
ROUND = PictureArea(SIZE_PX, (70, 0, 570, 360), (319.5, 179.5, 250))


def found_in(labels, area=WHOLE):
    return instruments_in_mask((labels * area.mask()).astype(np.uint8), area)


@given(st.integers(220, 420), st.integers(120, 240), st.integers(-180, 180), st.booleans())
def test_a_bar_gives_its_tip_and_axis(x, y, angle, circle):
    (found,) = found_in(bar((x, y), angle), ROUND if circle else WHOLE)
    assert turn_deg(found.angle_deg, angle) < 1.5
    inset = 12 * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    assert [found.x_px, found.y_px] == pytest.approx((x, y) - inset, abs=4)


def test_length_is_what_is_in_view_in_the_frames_own_pixels():
    area = PictureArea((1920, 1080), (0, 0, 1920, 1080))
    (found,) = instruments_in_mask(bar((199, 100), 0).astype(np.uint8), area)
    assert found.length_px == pytest.approx(600, abs=3)
    assert found.y_px == pytest.approx(301, abs=1)


def test_a_stub_wider_than_it_is_long_points_inwards():
    (found,) = found_in(bar((300, 45), 90, width=70))
    assert turn_deg(found.angle_deg, 90) < 3


@pytest.mark.parametrize("angles", [(20, 150), (-30, 100), (10, 60)])
def test_touching_instruments_in_a_binary_mask_are_parted(angles):
    found = found_in(bar((200, 200), angles[0]) | bar((200, 200), angles[1]))
    assert sorted(one.angle_deg for one in found) == pytest.approx(angles, abs=4)
    assert all(np.hypot(one.x_px - 200, one.y_px - 200) < 35 for one in found)


def test_parts_and_pieces_of_one_instrument_are_joined():
    labels = bar((400, 180), 0).astype(np.uint8)
    labels[:, 350:] *= 2  # the jaws have a class of their own
    labels[:, 200:230] = 0  # tissue lies across the shaft
    labels[20:22, 500:502] = 1  # a speck
    (found,) = found_in(labels)
    assert found.x_px == pytest.approx(389, abs=3)


def test_an_instrument_right_across_the_picture_gets_no_tip_in_the_middle():
    (found,) = found_in(bar((900, 180), 0))
    assert abs(found.x_px - 320) > 280


def test_average_precision_by_hand():
    first, second, stray = bar((200, 60), 0), bar((400, 300), 180), bar((300, 180), 0)
    truth = (first + 2 * second).astype(np.uint8)
    ranked = [
        type(one)(**vars(one) | {"score": score})
        for score, mask in ((0.9, first), (0.8, stray), (0.7, second))
        for one in found_in(mask)
    ]
    scores = mask_accuracy([(ranked, truth)])
    assert scores["ap50_mask"] == scores["ap50_box"] == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert scores["iou"] == pytest.approx((first | second).sum() / (first | second | stray).sum())
    assert mask_accuracy([([], truth)]) == {"ap50_mask": 0, "ap50_box": 0, "iou": 0}
    assert np.isnan(mask_accuracy([(ranked, 0 * truth)])["ap50_mask"])

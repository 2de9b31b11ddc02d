import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.io.images import image_files, read_image
from intraop.vision.circle import find_picture_area


def circular(x, y, radius, black=0):
    image = np.full((360, 640, 3), black, np.uint8)
    return cv2.circle(image, (x, y), radius, (170, 80, 70), -1)


@given(st.integers(290, 350), st.integers(160, 200), st.integers(150, 330), st.integers(0, 25))
def test_circle_is_found_to_two_pixels(x, y, radius, black):
    area = find_picture_area(circular(x, y, radius, black))
    assert area.circle_px == pytest.approx((x, y, radius), abs=2)


def test_dark_tissue_an_instrument_and_a_caption_do_not_move_it():
    image = circular(320, 180, 250)
    cv2.circle(image, (90, 150), 90, (4, 2, 2), -1)
    cv2.line(image, (640, 300), (330, 170), (0, 0, 0), 40)
    cv2.putText(image, "12:04", (575, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    area = find_picture_area(image)
    assert area.circle_px == pytest.approx((320, 180, 250), abs=3)
    assert area.box_px == pytest.approx((70, 0, 570, 360), abs=4)


def test_black_bars_are_cut_off():
    image = np.zeros((360, 640), np.uint8)
    image[:, 80:560] = 120
    area = find_picture_area(image, (1920, 1080))
    assert (area.box_px, area.circle_px) == ((240, 0, 1680, 1080), None)


@pytest.mark.parametrize("level", [0, 128])
def test_a_frame_without_a_border_is_all_picture(level):
    area = find_picture_area(np.full((90, 160, 3), level, np.uint8))
    assert area.mask().all()


def test_several_frames_light_the_whole_rim():
    left, right = circular(320, 180, 250), circular(320, 180, 250)
    left[:, 300:], right[:, :340] = 0, 0
    area = find_picture_area([left, right])
    truth = circular(320, 180, 250)[..., 0] > 0
    assert (area.mask() != truth).mean() < 0.01
    assert area.mask((320, 180), margin=0.05).mean() < truth.mean() - 0.05


def test_circle_of_a_real_operation_holds_still(data):
    files = image_files(data / "surgery/cholect50_val/frames/VID74")[::20]
    circles = np.array([find_picture_area(read_image(file)).circle_px for file in files])
    assert np.ptp(circles, axis=0).max() < 8

"""Grounding on scenes that are drawn here, apart from the package's own simulator."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest

from intraop.affordance.grounding import ground
from intraop.affordance.grounding.labelling import inliers
from intraop.affordance.masks import instruments_in_mask
from intraop.datamodel.intervals import Intervals
from intraop.datamodel.settings.grounding import GroundingSettings
from intraop.datamodel.video import Frame
from intraop.io.images import read_image

SHORT = {"min_clip_s": 3, "max_clip_s": 12, "max_hidden_s": 1.5}
SITE = 430 + 250j


def noise_texture():
    noise = np.random.default_rng(0).normal(size=(2, 700, 1100)).astype("f4")
    fine, coarse = (s * cv2.GaussianBlur(n, (0, 0), s) for n, s in zip(noise, (3, 9), strict=True))
    return (
        (np.dstack([130 + 60 * (fine + coarse)] * 3) * [1.2, 0.8, 0.7]).clip(20, 240).astype("u1")
    )


def working(time_s, site=SITE):
    """The tip's place on the tissue: it comes in for 1.5 s, then circles the site."""
    return site + 14 * np.exp(5j * time_s) + (250 + 90j) * max(0, 1 - time_s / 1.5)


@dataclass
class Scene:
    duration_s: float
    texture: np.ndarray
    hook: object = working
    holder: str = ""
    blank: tuple = (0, 0)
    rate_hz: float = 5
    shaft_px: int = 28
    size_px = (854, 480)

    def on_tissue(self, z, time_s):
        pull = 24 * np.sin(1.3 * time_s) + 18j * np.cos(0.9 * time_s)
        camera = np.exp(0.04 * np.sin(0.5 * time_s) * (1 + 1j)) * (z - SITE) + SITE
        return camera + 25 * np.sin(0.7 * time_s) + pull * np.exp(-0.5 * (abs(z - SITE) / 95) ** 2)

    def in_picture(self, place, time_s):
        z = place
        for _ in range(25):
            z = z + place - self.on_tissue(z, time_s)
        return z

    def mask(self, time_s):
        mask = np.zeros((480, 854), "u1")
        tips = {
            1000 + 420j: (place := self.hook(time_s)) and self.in_picture(place, time_s),
            -150 + 60j: {"tissue": self.in_picture(290 + 170j, time_s), "picture": 290 + 170j}.get(
                self.holder
            ),
        }
        for port, tip in tips.items():
            if tip:
                cv2.line(
                    mask, *((round(z.real), round(z.imag)) for z in (port, tip)), 1, self.shaft_px
                )
        return mask

    def frames(self, start_s=0.0, end_s=np.inf, *, width_px=854, **_):
        y, x = (np.indices((60, 107)) + 0.5) * np.reshape([8, 854 / 107], (2, 1, 1)) - 0.5
        size_px = (width_px, round(width_px * 480 / 854))
        for time_s in np.arange(round(self.duration_s * self.rate_hz)) / self.rate_hz:
            if start_s <= time_s < end_s:
                z = self.on_tissue(x + 1j * y, time_s) + 120 + 110j
                maps = (cv2.resize(part.astype("f4"), self.size_px) for part in (z.real, z.imag))
                image = cv2.remap(self.texture, *maps, cv2.INTER_LINEAR)
                if self.blank[0] <= time_s < self.blank[1]:
                    image[:] = 170
                image[self.mask(time_s) > 0] = 70
                yield Frame(time_s, cv2.resize(image, size_px, interpolation=cv2.INTER_AREA))

    def find(self, number, image, area):
        return instruments_in_mask(self.mask(number / self.rate_hz), area)

    def ground(self, within=None, **settings):
        return ground(self, self.find, GroundingSettings(**SHORT | settings), within)

    def errors_px(self, hotspots, site=SITE):
        return abs(hotspots.x_px + 1j * hotspots.y_px - self.in_picture(site, hotspots.time_s))


@pytest.fixture(scope="module")
def texture():
    return noise_texture()


@pytest.mark.parametrize("holder", ["", "tissue"])
def test_on_a_real_frame_the_error_is_under_8_px_and_half_the_homography_s(data, holder):
    frame = read_image(data / "surgery/cholecinstanceseg_vid03/images/t80_VID03_000210.jpg")
    scene = Scene(10, cv2.resize(frame[30:-30, 150:-150], (1100, 700)), holder=holder)
    ours, baseline = (
        scene.errors_px(scene.ground(motion=motion).hotspots).median()
        for motion in ("diffeomorphic", "homography")
    )
    assert ours < min(8, baseline / 2)


@pytest.mark.parametrize("holder", ["tissue", "picture"])
def test_the_hook_is_followed_and_not_the_instrument_that_holds(texture, holder):
    scene = Scene(6, texture, holder=holder)
    labels = scene.ground()
    assert labels.clips["enters_from"].tolist() == ["right"]
    assert scene.errors_px(labels.hotspots).max() < 8


def test_the_user_overrules_the_choice(texture):
    scene = Scene(4, texture, holder="tissue")
    assert scene.errors_px(scene.ground(instrument="left").hotspots, 290 + 170j).median() < 8


def test_a_holder_is_not_labelled_once_the_hook_has_left(texture):
    labels = Scene(8, texture, lambda t: t < 4 and working(t), "tissue").ground()
    assert labels.clips["clip"].isna().tolist() == [False, True]
    assert labels.hotspots["time_s"].max() < 4


def test_every_frame_is_labelled_though_only_every_other_is_examined(texture):
    scene = Scene(3.2, texture, lambda t: working(t + 2), rate_hz=25)
    hotspots = scene.ground().hotspots
    np.testing.assert_allclose(hotspots["time_s"], np.arange(80) / 25)
    assert scene.errors_px(hotspots).max() < 5
    # A circle of radius r has a variance of r² / 2 each way.
    assert hotspots[["var_x_px2", "var_y_px2"]].mean().between(60, 160).all()


def test_work_at_two_sites_makes_two_clips(texture):
    def hook(time_s):
        return working(time_s + 2, SITE + (170 - 60j) * np.clip(time_s - 5, 0, 1))

    scene = Scene(11, texture, hook)
    first, second = (rows for _, rows in scene.ground().hotspots.groupby("clip"))
    assert 4 < second["time_s"].min() < 5.7
    assert scene.errors_px(first).median() < 8
    assert scene.errors_px(second, SITE + 170 - 60j).median() < 8


def test_blocks_join_into_clips_of_the_allowed_lengths(texture):
    scene = Scene(20, texture, lambda t: working(t + 2))
    labels = scene.ground(min_clip_s=2, max_clip_s=4)
    assert (labels.clips["end_s"] - labels.clips["start_s"]).between(1.999, 4.001).all()
    assert labels.clips["clip"].tolist() == list(range(1, len(labels.clips) + 1))
    np.testing.assert_allclose(labels.hotspots["time_s"], np.arange(100) / 5)
    assert scene.errors_px(labels.hotspots).quantile(0.9) < 8


def test_no_label_is_made_up_where_the_tissue_cannot_be_seen(texture):
    scene = Scene(11, texture, lambda t: working(t + 2), blank=(4, 6.5))
    hotspots = scene.ground().hotspots
    assert hotspots["clip"].nunique() == 2
    assert not hotspots["time_s"].between(4, 6.45).any()
    assert scene.errors_px(hotspots).max() < 8


def test_a_clip_ends_where_a_shaft_hides_the_hotspot_for_long(texture):
    def hook(time_s):
        return working(time_s + 2, SITE - (190 + 57j) * np.clip(3 * (time_s - 6), 0, 1))

    clips = Scene(8.6, texture, hook, shaft_px=64).ground().clips
    assert clips["clip"].isna().tolist() == [False, True]
    assert clips["end_s"][0] == pytest.approx(6.2, abs=0.5)


def test_only_the_chosen_time_is_labelled_with_its_own_masks(texture):
    scene = Scene(9, texture)
    hotspots = scene.ground(Intervals([(0, 1), (4.5, 8)])).hotspots
    assert hotspots["time_s"].agg(["min", "max"]).tolist() == pytest.approx([4.6, 7.8])
    tips = scene.in_picture(hotspots["time_s"].map(working), hotspots["time_s"])
    assert abs(hotspots.active_x_px + 1j * hotspots.active_y_px - tips).max() < 5


def test_no_instrument_gives_no_labels(texture):
    labels = Scene(1, texture, lambda t: None).ground()
    assert labels.hotspots.empty
    assert labels.clips.empty


def test_the_way_in_does_not_drag_the_hotspot():
    work = np.random.default_rng(0).normal(0, 8, (120, 2))
    points = np.vstack([np.linspace((300, 100), (0, 0), 80), work])
    kept = inliers(points)
    assert np.hypot(*points[kept].mean(axis=0)) < 3
    assert kept[80:].mean() == pytest.approx(1 - np.exp(-2), abs=0.08)

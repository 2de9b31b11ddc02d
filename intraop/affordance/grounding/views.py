"""What grounding keeps of each frame that it examines: a small grey picture, masks, tips, flow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from intraop.affordance.geometry import label_image
from intraop.affordance.grounding.contact import contact_px
from intraop.affordance.instruments import Finder, InstrumentFrame, follow_instruments
from intraop.datamodel.instruments import Instrument
from intraop.datamodel.video import Frame, FrameSource
from intraop.vision.circle import PictureArea
from intraop.vision.tracking import Flow, measure_flow, track_points

WIDTH_PX = 427
RATE_HZ = 12.5
BORDER = 255
_END_PX = 50
_MARGIN = np.ones((7, 7), np.uint8)


@dataclass(frozen=True)
class Tip:
    place_px: np.ndarray
    """Where it meets the tissue."""
    centre_px: np.ndarray
    """The centre of its working end, which the `tips` predictor uses."""
    direction: np.ndarray
    length_px: float
    label: int
    """Its instrument's value in `View.cover`."""


@dataclass(frozen=True)
class View:
    """One examined frame, `WIDTH_PX` wide. All its lengths are in those pixels."""

    time_s: float
    grey: np.ndarray
    cover: np.ndarray
    """uint8: 0 on tissue, `BORDER` outside the picture, and a tip's label on its instrument."""
    tips: dict[int, Tip]
    """By the number under which each instrument is followed."""
    flow: Flow | None
    """From the view before."""
    slips_px: dict[int, np.ndarray]
    """How far each instrument's own pixels have moved over the tissue, where that is known."""

    @property
    def size_px(self) -> tuple[int, int]:
        return self.grey.shape[1], self.grey.shape[0]

    @property
    def tissue(self) -> np.ndarray:
        """True on tissue, with a margin for the masks' errors."""
        return cv2.dilate(self.cover, _MARGIN) == 0


@dataclass
class _Thinned:
    """A stretch of a video at `RATE_HZ`, which notes the frames that it passes over."""

    video: FrameSource
    start_s: float
    end_s: float
    times_s: list[float] = field(default_factory=list)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.video.size_px

    @property
    def duration_s(self) -> float:
        return self.video.duration_s

    def frames(self, *_: float, width_px: int | None = None, **__: Any) -> Iterator[Frame]:
        due_s = -np.inf
        for frame in self.video.frames(self.start_s, self.end_s, width_px=width_px):
            self.times_s.append(frame.time_s)
            if frame.time_s >= due_s:
                due_s = frame.time_s + 0.8 / RATE_HZ  # every other frame at 25 and at 30 Hz
                yield frame


def observe(
    video: FrameSource,
    find: Finder,
    start_s: float,
    end_s: float,
    first_frame: int,
    reached: Callable[[float], None],
) -> tuple[list[View], np.ndarray]:
    """The views of a stretch whose first frame has this number, and the time of its every frame.

    `reached` is told each view's time.
    """
    stretch = _Thinned(video, start_s, end_s)
    size_px = (WIDTH_PX, round(WIDTH_PX * video.size_px[1] / video.size_px[0]))
    borders: dict[PictureArea, np.ndarray] = {}

    def find_and_note(_: int, image: np.ndarray, area: PictureArea) -> list[Instrument]:
        if area not in borders:
            borders.clear()
            borders[area] = np.where(area.mask(size_px, 0.01), 0, BORDER).astype(np.uint8)
        return find(first_frame + len(stretch.times_s) - 1, image, area)

    views: list[View] = []
    for frame in follow_instruments(stretch, find_and_note):
        reached(frame.time_s)
        grey = cv2.resize(cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), size_px)
        flow = measure_flow(views[-1].grey, grey, views[-1].tissue) if views else None
        cover, tips = _instruments(frame, *borders.values())
        slips_px = _slips(views[-1], grey, flow) if flow else {}
        views.append(View(frame.time_s, grey, cover, tips, flow, slips_px))
    return views, np.array(stretch.times_s)


def _instruments(frame: InstrumentFrame, border: np.ndarray) -> tuple[np.ndarray, dict[int, Tip]]:
    labelled = dict(enumerate(frame.instruments.values(), 1))
    cover = np.maximum(border, label_image(labelled, frame.size_px, border.shape[::-1]))
    scale, tips = WIDTH_PX / frame.size_px[0], {}
    for label, (number, found) in enumerate(frame.instruments.items(), 1):
        ends_px = np.array([contact_px(found, frame.size_px), (found.x_px, found.y_px)])
        place_px, centre_px = (ends_px + 0.5) * scale - 0.5
        tips[number] = Tip(place_px, centre_px, found.direction, found.length_px * scale, label)
    return cover, tips


def _slips(before: View, grey: np.ndarray, flow: Flow) -> dict[int, np.ndarray]:
    """From corners on each working end. Unlike a detected tip, they do not jitter at rest."""
    slips_px = {}
    for number, tip in before.tips.items():
        left, top = np.rint(tip.place_px - _END_PX).clip(0).astype(int)
        near = np.s_[top : top + 2 * _END_PX, left : left + 2 * _END_PX]
        own = (before.cover[near] == tip.label).view(np.uint8)
        corners = cv2.goodFeaturesToTrack(before.grey[near], 12, 0.1, 4, mask=own)
        if corners is not None:
            starts = corners.reshape(-1, 2) + np.array([left, top], np.float32)
            ends, good = track_points(before.grey, grey, starts)
            if good.any():
                slips_px[number] = np.median((ends - flow.forward(starts))[good], axis=0)
    return slips_px

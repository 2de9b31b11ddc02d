"""Where an instrument meets the tissue."""

import numpy as np

from intraop.affordance.geometry import mask_points
from intraop.datamodel.instruments import Instrument
from intraop.vision.circle import PictureArea


def contact_px(instrument: Instrument, size_px: tuple[int, int]) -> np.ndarray:
    """The centre of the end piece that is as long as it is wide, in a frame of `size_px`.

    That is the point of a hook and the centre of a rounded end. The usual tip, the centre of the
    last shaft's width, lies well behind a fine point, and would put every hotspot there.
    """
    points_px, pixel_px = mask_points(instrument.mask, PictureArea(size_px, instrument.mask_box_px))
    along_px = points_px @ instrument.direction
    behind_px = along_px.max() - along_px + pixel_px / 2
    depth_px = len(points_px) * pixel_px**2 / instrument.length_px
    for _ in range(8):
        width_px = np.count_nonzero(behind_px <= depth_px) * pixel_px**2 / depth_px
        depth_px = np.clip(width_px, 3 * pixel_px, max(depth_px, 3 * pixel_px))
    return points_px[behind_px <= depth_px].mean(axis=0)

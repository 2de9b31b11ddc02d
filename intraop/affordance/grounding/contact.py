"""Where an instrument meets the tissue, for masks that are sharp enough to show it."""

from dataclasses import replace

import numpy as np

from intraop.affordance.geometry import mask_points
from intraop.datamodel.instruments import Instrument
from intraop.vision.circle import PictureArea


def at_contact(instrument: Instrument, area: PictureArea) -> Instrument:
    """The instrument with its tip at the centre of the end piece that is as long as it is wide.

    That is the point of a hook and the centre of a rounded end. The usual tip, the centre of the
    last shaft's width, lies well behind a fine point, and would put every hotspot there.
    """
    points_px, pixel_px = mask_points(instrument.mask, area)
    along_px = points_px @ instrument.direction
    behind_px = along_px.max() - along_px + pixel_px / 2
    depth_px = len(points_px) * pixel_px**2 / instrument.length_px
    for _ in range(8):
        width_px = np.count_nonzero(behind_px <= depth_px) * pixel_px**2 / depth_px
        depth_px = np.clip(width_px, 3 * pixel_px, max(depth_px, 3 * pixel_px))
    x_px, y_px = points_px[behind_px <= depth_px].mean(axis=0).tolist()
    return replace(instrument, x_px=x_px, y_px=y_px)

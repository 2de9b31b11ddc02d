"""Draw detected instruments over their frame."""

from collections.abc import Mapping

import cv2
import numpy as np

from intraop.datamodel.instruments import Instrument

# Far from the colours of tissue.
_COLOURS = ((0, 230, 255), (110, 255, 60), (255, 255, 255), (90, 130, 255), (255, 90, 255))


def draw_instruments(
    image: np.ndarray,
    labels: np.ndarray,
    instruments: Mapping[int, Instrument],
    frame_width_px: int,
) -> np.ndarray:
    """An RGB copy of `image` with each instrument's outline, axis, tip, number and score.

    `labels` is the image's own `label_image`. The image may be smaller than the frame.
    """
    drawn = image.copy()
    scale, line = image.shape[1] / frame_width_px, max(1, round(image.shape[0] / 360))
    for number, instrument in instruments.items():
        colour = _COLOURS[(number - 1) % len(_COLOURS)]
        own = (labels == (number - 1) % 255 + 1).view(np.uint8)
        outlines, _ = cv2.findContours(own, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(drawn, outlines, -1, colour, line, cv2.LINE_AA)
        tip = scale * np.array([instrument.x_px, instrument.y_px])
        back = tip - scale * instrument.length_px * instrument.direction
        x, y = np.rint(tip).astype(int).tolist()
        cv2.line(drawn, (x, y), np.rint(back).astype(int).tolist(), colour, line, cv2.LINE_AA)
        cv2.circle(drawn, (x, y), 4 * line, colour, -1, cv2.LINE_AA)
        corner = (x + 6 * line, max(y - 8 * line, 14 * line))
        text = f"{number}: {instrument.score:.2f}"
        cv2.putText(
            drawn, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * line, colour, line, cv2.LINE_AA
        )
    return drawn

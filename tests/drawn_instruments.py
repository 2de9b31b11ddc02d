"""Masks of plain bars, whose tips and axes are known without the product's geometry."""

import cv2
import numpy as np

SIZE_PX = (640, 360)


def bar(end, angle_deg, width=24, size_px=SIZE_PX):
    """A bar that points along `angle_deg`, ends at `end`, and comes from outside the frame."""
    y, x = np.indices(size_px[::-1])
    turned = (x - end[0] + 1j * (y - end[1])) * np.exp(-1j * np.radians(angle_deg))
    return (turned.real <= 0) & (np.abs(turned.imag) <= width / 2)


def turn_deg(first, second):
    return abs((first - second + 180) % 360 - 180)


def outline(mask):
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return max(contours, key=len).reshape(-1, 2).astype(float).tolist()

"""Drawings of attachment anchors and grasps."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from intraop.datamodel.anchors import CASES, GraspScene
from intraop.report.style import GREY, colour, new_figure

_VECTOR_COLOURS = {"adhesion": colour(2), "mounting 1": colour(0), "mounting 2": colour(5)}
_FRAME_TITLES = {
    "absolute": "From the picture's centre",
    "relative": "From the dissection point",
    "anchor": "In the anchor's frame",
}


def grasp_figure(scene: GraspScene) -> Figure:
    """The picture with its dissection point, its grasp point and its anchor, if it has one."""
    width, height = scene.size_px
    figure, axes = new_figure(size_in=(7, 0.8 + 7 * min(height / width, 2)))
    axis = axes[0, 0]
    axis.imshow(scene.image, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    axis.set_autoscale_on(False)
    axis.set_axis_off()
    if anchor := scene.anchor:
        outline = [withStroke(linewidth=5, foreground="white")]
        ends_px = anchor.origin + 0.18 * scene.side_px * anchor.vectors
        for end_px, (label, ink) in zip(ends_px, _VECTOR_COLOURS.items(), strict=True):
            x, y = np.transpose([anchor.origin, end_px])
            axis.plot(x, y, color=ink, linewidth=3, label=label, path_effects=outline)
        if anchor.case:
            axis.set_title(f"Case {anchor.case}: {CASES[anchor.case]}", loc="left", fontsize=11)
    axis.plot(*scene.dissection_px, "X", ms=11, mfc="black", mec="white", label="dissection")
    axis.plot(*scene.grasp_px, "o", ms=12, mfc="white", mec="black", label="grasp")
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def spread_figure(frames: Mapping[str, np.ndarray], cases: Sequence[int | None]) -> Figure:
    """Grasp and dissection points by case and frame, from `affordance.frames_of_reference`."""
    figure, axes = new_figure(len(CASES), len(frames), size_in=(8, 8), sharex=True, sharey=True)
    for row, (case, name) in zip(axes, CASES.items(), strict=True):
        row[0].set_ylabel(f"{name.capitalize()}: y (%)")
        for axis, points in zip(row, frames.values(), strict=True):
            grasp, dissection = points[np.array(cases) == case].transpose(1, 2, 0)
            axis.plot(*grasp, ".", ms=3, color=colour(0), label="grasp")
            axis.plot(*dissection, "x", ms=3, color=colour(1), label="dissection")
            axis.axhline(0, color=GREY, linewidth=0.5)
            axis.axvline(0, color=GREY, linewidth=0.5)
            axis.set_aspect("equal")
    for top, bottom, frame in zip(axes[0], axes[-1], frames, strict=True):
        top.set_title(_FRAME_TITLES[frame], fontsize=11)
        bottom.set_xlabel("x (% of the image size)")
    axes[0, 0].invert_yaxis()
    figure.legend(handles=axes[0, 0].lines[:2], loc="outside lower center", ncols=2, markerscale=2)
    return figure

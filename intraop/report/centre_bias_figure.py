"""Where on the video gaze falls."""

import math

import numpy as np
from matplotlib.figure import Figure

from intraop.datamodel.centre_bias import CentreBias
from intraop.report.style import GREY, colour, new_figure, plain


def centre_bias_figure(bias: CentreBias, title: str = "") -> Figure:
    """A heat map with ellipses at Mahalanobis distances 1 and 2, and the density by radius."""
    figure, ((frame, radial),) = new_figure(1, 2, size_in=(9, 3.3), width_ratios=[3, 2])
    width_px, height_px = bias.size_px
    extent = (0, width_px, height_px, 0)
    frame.imshow(bias.heat_map, cmap="Blues", vmin=0, extent=extent, interpolation="nearest")
    centre_px = np.array(bias.size_px) / 2
    frame.plot(*centre_px, "+", color="black", markersize=10)
    verdict = "too few points"
    if math.isfinite(bias.mahalanobis):
        turn = np.linspace(0, 2 * np.pi, 120)
        ellipse = np.linalg.cholesky(bias.covariance_px2) @ [np.cos(turn), np.sin(turn)]
        for distance in (1, 2):
            frame.plot(*(bias.mean_px[:, None] + distance * ellipse), color=GREY, linewidth=1)
        frame.plot(*np.column_stack([centre_px, bias.mean_px]), color=colour(1))
        frame.plot(*bias.mean_px, "o", color=colour(1), markersize=4)
        verdict = f"mean to centre {bias.mahalanobis:.2f} (Mahalanobis)"
    frame.set(xlim=extent[:2], ylim=extent[2:], xlabel="x (px)", ylabel="y (px)")
    frame.spines[:].set_visible(True)
    heading = f"{plain(title)}: " if title else ""
    frame.set_title(f"{heading}n = {bias.n_points}, {verdict}", loc="left", fontsize=10)

    radial.axhline(1, color=GREY, linewidth=0.7, dashes=(4, 4))
    radial.plot(bias.radial["radius_px"], bias.radial["density"], color=colour(0))
    radial.set(xlabel="Distance from the centre (px)", ylabel="Density (1 = evenly spread)")
    radial.set(xlim=(0, None), ylim=(0, None))
    return figure

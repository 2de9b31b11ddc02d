"""What cleaning did to one session's EEG."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from intraop.datamodel.eeg_cleaning import Component, EegQuality
from intraop.datamodel.scalp import flattened, spline_weights
from intraop.report.style import GREY, colour, new_figure

_COLUMNS = 6
_PIXELS = 48
_CELL = (1.25, 1.6)


def spectra_figure(quality: EegQuality) -> Figure:
    """The mean spectrum of the usable time, as recorded and as cleaned."""
    figure, axes = new_figure(size_in=(5, 2.8))
    figure.set_layout_engine(None)  # fixed margins draw in half the time
    figure.subplots_adjust(left=0.14, right=0.97, bottom=0.18, top=0.96)
    axis = axes[0, 0]
    for spectrum, name, shade in (
        (quality.spectrum_before, "Recorded", GREY),
        (quality.spectrum_after, "Cleaned", colour(0)),
    ):
        axis.plot(spectrum.frequency_hz, spectrum.density_uv2_hz, color=shade, lw=1.4, label=name)
    axis.set(xscale="log", yscale="log", xlabel="Frequency (Hz)", ylabel="Power (µV²/Hz)")
    axis.set_xticks([1, 2, 4, 8, 12, 20, 30, 50, 100])
    axis.set_xlim(1, quality.spectrum_before.frequency_hz[-1])
    for side in (axis.xaxis, axis.yaxis):
        side.set_major_formatter(StrMethodFormatter("{x:g}"))
        side.set_minor_locator(NullLocator())
    axis.legend(frameon=False, fontsize=9, loc="lower left")
    return figure


def components_figure(quality: EegQuality) -> Figure | None:
    """Numbered maps of the removed, borderline and overruled components; None if there are none."""
    shown = [c for c in quality.components if c.removed or c.borderline or c.overruled]
    if not shown:
        return None
    columns, rows = min(len(shown), _COLUMNS), math.ceil(len(shown) / _COLUMNS)
    width, height = columns * _CELL[0], rows * _CELL[1]
    # One axes for all the maps: each further one would cost more than its drawing.
    figure, axes = new_figure(size_in=(1.1 * width, 1.1 * height))
    figure.set_layout_engine(None)
    figure.subplots_adjust(0, 0, 1, 1)
    axis = axes[0, 0]
    placed = np.isfinite(quality.positions_m).all(axis=1)
    places = flattened(quality.positions_m[placed])
    steps = np.linspace(-0.52, 0.52, _PIXELS)
    to_image = spline_weights(places, (steps[None, :] + 1j * steps[:, None]).ravel())
    head = 0.5 * np.exp(1j * (np.pi / 2 + np.linspace(0.14, 2 * np.pi - 0.14, 48)))
    outline = np.r_[head, 0.58j, head[0]]
    for place, component in enumerate(shown):
        x = (place % columns + 0.5) * _CELL[0]
        y = height - place // columns * _CELL[1] - 0.65
        weights = component.map_uv[placed] / np.abs(component.map_uv).max()
        (border,) = axis.fill(x + outline.real, y + outline.imag, fc="none", ec="black", lw=0.8)
        axis.imshow(
            (to_image @ weights).reshape(_PIXELS, _PIXELS),
            extent=(x + steps[0], x + steps[-1], y + steps[0], y + steps[-1]),
            origin="lower",
            cmap="RdBu_r",
            clim=(-1, 1),
            interpolation="bilinear",
        ).set_clip_path(border)
        axis.plot(x + places.real, y + places.imag, ".", color="black", ms=1)
        shade = colour(1) if component.removed else "black"
        axis.text(x, y - 0.56, _caption(component), ha="center", va="top", size=8, color=shade)
    axis.set(xlim=(0, width), ylim=(0, height))
    axis.set_axis_off()
    return figure


def _caption(component: Component) -> str:
    fate = "removed" if component.removed else "kept"
    why = " by the user" if component.overruled else ", borderline" * component.borderline
    percent = math.floor(100 * component.probability)  # 89.6% must not read as the threshold
    return f"{component.number}: {component.label} {percent}%\n{fate}{why}"

"""The look that all figures share."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#767676"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def plain(text: object) -> str:
    """Text that Matplotlib draws as typed: not as mathematics, and not hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def new_figure(
    rows: int = 1, columns: int = 1, *, size_in: tuple[float, float], **subplots: Any
) -> tuple[Figure, np.ndarray]:
    """A figure outside pyplot, and its axes as a rows-by-columns array."""
    figure = Figure(figsize=size_in, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **subplots)
    for axis in axes.flat:
        axis.tick_params(labelsize=9)
        if axis.name == "rectilinear":
            axis.spines[["top", "right"]].set_visible(False)
    return figure, axes

"""Stationary gaze entropy (SGE) and gaze transition entropy (GTE), in bits."""

import math

import numpy as np
import pandas as pd

from intraop.datamodel.intervals import Intervals
from intraop.datamodel.measure import Measure
from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.gaze import GazeSettings

# Blocks overlap, so that the result hardly depends on where they start.
_BLOCK_OVERLAP = 4


def plug_in(symbols: np.ndarray) -> float:
    """-Σ p log2 p of the observed shares."""
    shares = np.unique(symbols, return_counts=True)[1] / len(symbols)
    return float(np.sum(shares * np.log2(1 / shares)))


def chao_shen(symbols: np.ndarray) -> float:
    """Entropy in bits, allowing for the symbols that were not observed (Chao and Shen, 2003)."""
    counts = np.unique(symbols, return_counts=True)[1]
    singletons = min(np.sum(counts == 1), len(symbols) - 1)
    shares = (1 - singletons / len(symbols)) * counts / len(symbols)
    return float(np.sum(shares * np.log2(1 / shares) / (1 - (1 - shares) ** len(symbols))))


def entropy_measures(
    fixations: pd.DataFrame,
    usable: Intervals,
    settings: GazeSettings,
    protocol: Protocol,
    metrics: tuple[str, str],
) -> list[Measure]:
    """SGE and GTE of the fixations whose middles lie in `usable`, named as in `metrics`.

    SGE is the entropy of the fixations' bins, and GTE that of the next bin given the present one.
    Fixations off the image (`x, y` outside 0 to 1, or NaN) are left out with their transitions,
    and no transition joins two intervals of `usable`.
    """
    piece = usable.index_of((fixations["start_s"] + fixations["end_s"]) / 2)
    place = fixations[["x", "y"]].to_numpy()
    counted = (piece >= 0) & ((place >= 0) & (place <= 1)).all(axis=1)
    follows = np.r_[False, counted[:-1] & (np.diff(piece) == 0)][: len(piece)]
    if protocol == "default":
        counted &= ~(fixations["resumed"].to_numpy() & follows)
    side = settings.entropy_bins
    bins = np.minimum(place[counted] * side, side - 1).astype(int) @ [1, side]
    pairs = (bins[:-1] * side**2 + bins[1:])[follows[counted][1:]]
    estimate = plug_in if protocol == "published" else chao_shen

    def conditional(block: np.ndarray) -> float:
        return estimate(block) - estimate(block // side**2)

    measures = []
    for metric, symbols, entropy, noun in [
        (metrics[0], bins, estimate, "fixations"),
        (metrics[1], pairs, conditional, "transitions"),
    ]:
        size = max(len(symbols), 2) if protocol == "published" else settings.entropy_block
        if len(symbols) < size:
            reason = f"{len(symbols)} {noun} in the image; at least {size} are needed"
            measures.append(Measure.empty(metric, "bit", reason, usable.total_s))
            continue
        blocks = math.ceil(_BLOCK_OVERLAP * (len(symbols) - size) / size) + 1
        starts = np.linspace(0, len(symbols) - size, blocks).astype(int)
        bits = np.mean([entropy(symbols[start : start + size]) for start in starts])
        measures.append(Measure(metric, float(bits), "bit", usable.total_s))
    return measures

"""How much later the glasses stamp gaze than their scene video.

While the eyes fixate and the head turns, gaze slides across the scene image exactly as the room
does. The delay is the shift that leaves gaze stillest in the room.
"""

import math

import numpy as np

from intraop.alignment.head_motion import SEEN_DOUBT_DEG_S, HeadPath
from intraop.alignment.scene_tracking import GazeRays
from intraop.datamodel.alignment import GazeDelay

FIRM_ERROR_S = 0.01
_DELAYS_S = np.arange(-0.15, 0.301, 0.01)
_SPAN_S = 0.12
_STILL_DEG = 0.15
_MAX_PAIRS = 20_000
_BLOCK_S = 2.0
_MIN_BLOCKS = 5
_RESAMPLES = 200


def gaze_delay(gaze: GazeRays, heads: list[HeadPath], given_s: float | None) -> GazeDelay:
    """The estimate, with its error from a bootstrap over 2 s blocks, and the delay to apply."""
    stride = max(1, len(gaze.time_s) // _MAX_PAIRS)
    blocks = np.vstack([_block_costs(gaze, head, stride) for head in heads])
    estimated_s = error_s = math.nan
    if len(blocks) >= _MIN_BLOCKS:
        shares = np.full(len(blocks), 1 / len(blocks))
        draws = np.random.default_rng(0).multinomial(len(blocks), shares, _RESAMPLES)
        total = blocks.sum(axis=0)
        # A head that hardly turns leaves the cost flat, with a minimum that only noise has made.
        if 0 < total.argmin() < len(total) - 1 and total.min() < 0.97 * total.max():
            estimated_s = _lowest(total)
            error_s = float(np.std([_lowest(costs) for costs in draws @ blocks]))
    fallback_s = estimated_s if error_s <= FIRM_ERROR_S else 0.0
    return GazeDelay(estimated_s, error_s, fallback_s if given_s is None else given_s)


def _block_costs(gaze: GazeRays, head: HeadPath, stride: int) -> np.ndarray:
    """Blocks x delays: how much gaze moves in the room, with saccades counting little."""
    inner_s = [head.time_s[0] + _DELAYS_S[-1], head.time_s[-1] + _DELAYS_S[0] - 2 * _SPAN_S]
    start, stop = np.searchsorted(gaze.time_s, inner_s)
    first = np.arange(start, stop, stride)
    second = np.minimum(
        np.searchsorted(gaze.time_s, gaze.time_s[first] + _SPAN_S), len(gaze.time_s) - 1
    )
    from_s, to_s = gaze.time_s[first] - _DELAYS_S[-1], gaze.time_s[second] - _DELAYS_S[0]
    followed = head.doubt_at(to_s) - head.doubt_at(from_s) < 1.01 * SEEN_DOUBT_DEG_S * (
        to_s - from_s
    )
    kept = followed & (gaze.time_s[second] - gaze.time_s[first] < 1.5 * _SPAN_S)
    first, second = first[kept], second[kept]
    blocks, block = np.unique(gaze.time_s[first] // _BLOCK_S, return_inverse=True)
    costs = np.empty((len(blocks), len(_DELAYS_S)))
    for column, delay_s in enumerate(_DELAYS_S):
        before, after = (
            head.to_room(gaze.time_s[at] - delay_s, gaze.rays[at]) for at in (first, second)
        )
        moves_deg = np.degrees(np.linalg.norm(after - before, axis=1))
        costs[:, column] = np.bincount(block, moves_deg**2 / (moves_deg**2 + 4 * _STILL_DEG**2))
    return costs


def _lowest(costs: np.ndarray) -> float:
    """The delay at the bottom of a parabola through the lowest cost and its neighbours."""
    best = int(np.clip(costs.argmin(), 1, len(costs) - 2))
    before, at, after = costs[best - 1 : best + 2]
    shift = np.clip((before - after) / (2 * max(before - 2 * at + after, 1e-12)), -1, 1)
    return float(_DELAYS_S[best] + shift * (_DELAYS_S[1] - _DELAYS_S[0]))

"""Where a screen ends, from a rectified scene and the video frame that is fitted to it."""

import numpy as np

_EDGE_PX = 4


def screen_edges(
    scene: np.ndarray,
    picture: np.ndarray,
    unlike: np.ndarray,
    unseen: np.ndarray,
    expected_edges: np.ndarray,
    max_aspect: float,
) -> np.ndarray:
    """Left, top, right and bottom of the rectangle in which the two images agree best.

    `unlike` marks pixels whose texture differs, and `unseen` those out of the camera's view.
    Black margins do not take the rectangle beyond `max_aspect`, since a dark room looks like them.
    """
    left, top, right, bottom = expected_edges.tolist()
    core = np.s_[top + 2 : bottom - 2 : 3, left + 2 : right - 2 : 3]
    gain, black = _robust_line(picture[core].ravel(), scene[core].ravel())
    signal = gain * picture
    level = float(signal[core].mean())
    lit = signal > 0.25 * level
    as_bright = np.abs(scene - black - signal) < 0.3 * signal + 0.15 * level + 3
    # Black agrees with a bezel too, so it counts for little.
    as_dark = scene < 0.6 * (black + level)
    by_light = np.where(lit, np.where(as_bright, 1, -1.5), np.where(as_dark, 0.1, -1.5))
    # A wall can be as bright as tissue, but it has not the same texture.
    by_texture = np.where(lit & unlike, -1, by_light)
    if unseen.any():  # which stays as it was thought to be
        kept = np.full(scene.shape, -0.01)
        kept[top:bottom, left:right] = 0.01
        by_light[unseen] = by_texture[unseen] = kept[unseen]
    for _ in range(2):
        left, right = _best_run(by_texture[top:bottom].sum(axis=0))
        top, bottom = _best_run(by_texture[:, left:right].sum(axis=1))
    # The bezel spoils the texture beside it, so brightness places the edges exactly.
    (left, right), (top, bottom) = (
        _best_run(by_light[top:bottom].sum(axis=0), left - _EDGE_PX, right + _EDGE_PX),
        _best_run(by_light[:, left:right].sum(axis=1), top - _EDGE_PX, bottom + _EDGE_PX),
    )
    columns = lit[top:bottom, left:right].any(axis=0)
    margins = np.array([columns.argmax(), columns[::-1].argmax()])
    excess = right - left - max_aspect * (bottom - top)
    trims = margins * np.clip(excess / max(margins.sum(), 1), 0, 1)
    return np.array([left + trims[0], top, right - trims[1], bottom])


def _robust_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    weights = np.ones_like(x)
    for _ in range(3):
        mean_x, mean_y = weights @ x / weights.sum(), weights @ y / weights.sum()
        spread = weights * (x - mean_x)
        gain = spread @ (y - mean_y) / (spread @ (x - mean_x) + 1e-6)
        miss = y - mean_y - gain * (x - mean_x)
        weights = 1 / (25 + miss * miss)
    return float(gain), float(mean_y - gain * mean_x)


def _best_run(scores: np.ndarray, first: int = 0, last: int | None = None) -> tuple[int, int]:
    """The start and stop of the run with the largest sum, between `first` and `last`."""
    first = max(first, 0)
    total = np.concatenate([[0], np.cumsum(scores[first:last])])
    stop = int((total - np.minimum.accumulate(total))[1:].argmax()) + 1
    return first + int(total[:stop].argmin()), first + stop

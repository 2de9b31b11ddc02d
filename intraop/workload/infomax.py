"""Extended Infomax ICA (Lee, Girolami and Sejnowski, 1999).

The likelihood is maximised by L-BFGS with the preconditioner of Ablin, Cardoso and Gramfort
(2018), which needs far fewer passes over the data than the natural gradient does.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

_MAX_STEPS = 200
_TOLERANCE = 1e-3
_MEMORY = 10
_MIN_CURVATURE = 0.02
_BATCH = 2048  # samples whose intermediate values stay in the processor's cache
_MIN_VARIANCE_SHARE = 1e-7


@dataclass(frozen=True)
class _Moments:
    """Means over the samples, for sources y."""

    log_cosh: np.ndarray
    tanh_y: np.ndarray
    """tanh(y_i) y_j"""
    tanh2: np.ndarray
    tanh2_y2: np.ndarray
    """tanh(y_i)² y_j²"""


def infomax(data: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Unmixing rows and mixing columns of at most `rank` unit-variance sources, largest first."""
    centred = data - data.mean(axis=1, keepdims=True, dtype=float)
    covariance = centred @ centred.T / centred.shape[1]
    variances, axes = np.linalg.eigh(covariance)
    rank = min(rank, int((variances > variances[-1] * _MIN_VARIANCE_SHARE).sum()))
    whitening = (axes[:, -rank:] / np.sqrt(variances[-rank:])).T
    unmixing = _maximise((centred.T @ whitening.T).astype(np.float32)) @ whitening
    unmixing /= np.sqrt(np.einsum("sc,sc->s", unmixing @ covariance, unmixing))[:, None]
    mixing = np.linalg.pinv(unmixing)
    order = np.argsort(-np.square(mixing).sum(axis=0))
    signs = np.sign(mixing[np.abs(mixing).argmax(axis=0), np.arange(rank)])
    return (unmixing * signs[:, None])[order], (mixing * signs)[:, order]


def _maximise(white: np.ndarray) -> np.ndarray:
    """The unmixing matrix of white samples-by-channels data."""
    identity = np.eye(white.shape[1])
    weights, signs = identity, np.ones(len(identity))
    moments = _moments(white, weights)
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    step = last_gradient = None
    for _ in range(_MAX_STEPS):
        covariance = weights @ weights.T
        variances = np.diag(covariance)
        # +1 for a peaked source and -1 for a flat one, such as line noise.
        new_signs = np.where((1 - moments.tanh2) * variances >= np.diag(moments.tanh_y), 1.0, -1.0)
        gradient = covariance + new_signs[:, None] * moments.tanh_y - identity
        if np.abs(gradient).max() < _TOLERANCE:
            break
        if (new_signs != signs).any():
            history.clear()
        elif step is not None and np.vdot(step, gradient - last_gradient) > 0:
            history.append((step, gradient - last_gradient))
        signs, last_gradient = new_signs, gradient
        curvature = variances + signs[:, None] * (variances - moments.tanh2_y2)
        step = -_newton_step(gradient, curvature, history)
        loss = _loss(weights, moments, signs)
        for _ in range(8):
            tried = weights + step @ weights
            tried_moments = _moments(white, tried)
            if _loss(tried, tried_moments, signs) < loss:
                weights, moments = tried, tried_moments
                break
            step = step / 2
        else:
            if not history:
                break  # float32 can resolve no further gain
            history.clear()
            step = None
    return weights


def _moments(white: np.ndarray, weights: np.ndarray) -> _Moments:
    n_samples, n_sources = white.shape
    unmixing = weights.T.astype(np.float32)
    log_cosh, tanh2 = np.zeros((2, n_sources))
    tanh_y, tanh2_y2 = np.zeros((2, n_sources, n_sources))
    for first in range(0, n_samples, _BATCH):
        sources = white[first : first + _BATCH] @ unmixing
        ones = np.ones(len(sources), np.float32)
        tanh = np.tanh(sources)
        tanh_y += tanh.T @ sources
        np.abs(tanh, out=tanh)
        np.abs(sources, out=sources)
        log_cosh += ones @ (sources - np.log(1 + tanh))
        tanh *= tanh
        sources *= sources
        tanh2 += ones @ tanh
        tanh2_y2 += tanh.T @ sources
    return _Moments(*(total / n_samples for total in (log_cosh, tanh_y, tanh2, tanh2_y2)))


def _loss(weights: np.ndarray, moments: _Moments, signs: np.ndarray) -> float:
    return np.square(weights).sum() / 2 + signs @ moments.log_cosh - np.linalg.slogdet(weights)[1]


def _newton_step(
    gradient: np.ndarray, curvature: np.ndarray, history: deque[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """L-BFGS's two loops, around a Hessian of one 2 x 2 block for each pair of sources."""
    step, amounts = gradient.copy(), []
    for moved, change in reversed(history):
        amounts.append(np.vdot(moved, step) / np.vdot(moved, change))
        step -= amounts[-1] * change
    lowest = (curvature + curvature.T - np.sqrt((curvature - curvature.T) ** 2 + 4)) / 2
    blocks = curvature + np.maximum(_MIN_CURVATURE - lowest, 0)
    step = (blocks.T * step - step.T) / (blocks * blocks.T - 1)
    for (moved, change), amount in zip(history, reversed(amounts), strict=True):
        step += moved * (amount - np.vdot(change, step) / np.vdot(moved, change))
    return step

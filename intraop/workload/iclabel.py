"""ICLabel (Pion-Tonachini and others, 2019): mne-icalabel's network, on vectorised features."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution

import numpy as np
import onnxruntime
from scipy import fft, signal

from intraop.datamodel.scalp import flattened, spline_weights

CLASSES = ("brain", "muscle", "eye", "heart", "line noise", "channel noise", "other")
ARTEFACTS = CLASSES[1:-1]
_PIXELS = 32


def classify(
    maps: np.ndarray, positions_m: np.ndarray, sources_uv: Sequence[np.ndarray], sfreq: float
) -> np.ndarray:
    """Each component's probability of each class.

    `maps` is channels by components. `sources_uv` holds stretches of activity, of 2 s or more.
    """
    images = _images(maps, positions_m)
    rate = round(sfreq)
    spectra, correlations = _spectra(sources_uv, rate), _autocorrelations(sources_uv, rate)
    # A map's sign and side say nothing of its class, so the network sees all four.
    features = {
        "topo": np.concatenate([images, -images, images[..., ::-1], -images[..., ::-1]])[:, None],
        "psds": np.tile(spectra, (4, 1))[:, None, None],
        "autocorr": np.tile(correlations, (4, 1))[:, None, None],
    }
    inputs = {name: (0.99 * values).astype(np.float32) for name, values in features.items()}
    return _network().run(None, inputs)[0]


@cache
def _network() -> onnxruntime.InferenceSession:
    # Importing mne_icalabel would load scikit-learn and Matplotlib, for a second, to no purpose.
    file = "mne_icalabel/iclabel/network/assets/ICLabelNet.onnx"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(
        str(distribution("mne-icalabel").locate_file(file)),
        options,
        providers=["CPUExecutionProvider"],
    )


def _images(maps: np.ndarray, positions_m: np.ndarray) -> np.ndarray:
    places = flattened(positions_m)
    axis = np.linspace(-0.5, 0.5, _PIXELS)
    pixels = axis[None, :] + 1j * axis[:, None]
    images = (spline_weights(places, pixels.ravel()) @ maps).T.reshape(-1, _PIXELS, _PIXELS)
    images *= np.abs(pixels) <= 0.5
    return images / np.abs(images).max(axis=(1, 2), keepdims=True)


def _windows(pieces: Sequence[np.ndarray], length: int) -> list[np.ndarray]:
    view = np.lib.stride_tricks.sliding_window_view
    return [
        view(piece, length, 1)[:, :: length // 2] for piece in pieces if piece.shape[1] >= length
    ]


def _spectra(sources_uv: Sequence[np.ndarray], rate: int) -> np.ndarray:
    """The median spectrum at 1 to 100 Hz, in scaled decibels."""
    taper = np.hamming(rate).astype(np.float32)
    power = [np.abs(fft.rfft(part * taper)[..., 1:101]) ** 2 for part in _windows(sources_uv, rate)]
    density = np.median(np.concatenate(power, axis=1), axis=1) * 2 / (rate * (taper @ taper))
    if density.shape[1] == rate // 2:
        density[:, -1] /= 2
    levels = np.pad(20 * np.log10(density + 1e-30), [(0, 0), (0, 100 - density.shape[1])], "edge")
    for line in (49, 59):
        beside = levels[:, [line - 1, line + 1]]
        notched = beside.min(axis=1) > levels[:, line] + 5
        levels[notched, line] = beside[notched].mean(axis=1)
    return levels / np.abs(levels).max(axis=1, keepdims=True)


def _autocorrelations(sources_uv: Sequence[np.ndarray], rate: int) -> np.ndarray:
    """At lags of 10 ms to 1 s."""
    length = min(3 * rate, max(piece.shape[1] for piece in sources_uv))
    n_fft = fft.next_fast_len(length + rate + 1, real=True)
    power = sum(
        (np.abs(fft.rfft(part, n_fft)) ** 2).sum(axis=1) for part in _windows(sources_uv, length)
    )
    products = fft.irfft(power, n_fft)[:, : rate + 1]
    correlations = products / products[:, :1] * length / (length - np.arange(rate + 1))
    return signal.resample_poly(correlations, 100, rate, axis=1)[:, 1:101]

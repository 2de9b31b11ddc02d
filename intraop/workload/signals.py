"""Signals that are computed a span at a time, so that memory does not grow with their length."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import mne
import numpy as np
from scipy import fft

CHUNK_S = 60.0
WINDOW_S = 2.0


@dataclass(frozen=True)
class Signal:
    """Channels by samples in µV, with no gap. `read(first, stop)` computes those samples."""

    read: Callable[[int, int], np.ndarray]
    n_samples: int
    sfreq: float

    def chunks(self, chunk_s: float = CHUNK_S) -> Iterator[tuple[int, int]]:
        length = max(1, round(chunk_s * self.sfreq))
        for first in range(0, self.n_samples, length):
            yield first, min(first + length, self.n_samples)


def recorded(raw: mne.io.BaseRaw, picks: Sequence[int], first: int, stop: int) -> Signal:
    """Samples `first` up to `stop` of some of a recording's channels."""
    indices = np.asarray(picks)

    def read(start: int, end: int) -> np.ndarray:
        volts = raw.get_data(indices, first + start, first + end, verbose="error")
        return np.multiply(volts, 1e6, out=np.empty(volts.shape, np.float32))

    return Signal(read, stop - first, raw.info["sfreq"])


def mixed(signal: Signal, matrix: np.ndarray) -> Signal:
    weights = matrix.astype(np.float32)
    return Signal(lambda *span: weights @ signal.read(*span), signal.n_samples, signal.sfreq)


class Filter:
    """MNE's zero-phase FIR band-pass, with notches, and a change of rate in the same FFT."""

    def __init__(
        self,
        sfreq: float,
        band_hz: tuple[float, float] | None,
        new_sfreq: float,
        notches_hz: Sequence[float] = (),
    ) -> None:
        self.ratio = min(Fraction(round(new_sfreq), round(sfreq)), Fraction(1))
        self.sfreq = sfreq * self.ratio
        # Without a band, the signal has been filtered already, and only the rate changes.
        low_hz, high_hz = band_hz or (None, 0.4 * self.sfreq)
        self._taps = mne.filter.create_filter(
            None,
            sfreq,
            low_hz,
            high_hz if high_hz < sfreq / 2 - 1 else None,
            h_trans_bandwidth="auto",
            verbose="error",
        )
        centres_hz = np.array([hz for hz in notches_hz if hz < sfreq / 2 - 2])
        if len(centres_hz):
            notch = mne.filter.create_filter(
                None,
                sfreq,
                centres_hz + 1.25,
                centres_hz - 1.25,
                l_trans_bandwidth=1.0,
                h_trans_bandwidth=1.0,
                verbose="error",
            )
            self._taps = np.convolve(self._taps, notch)

    def __call__(self, signal: Signal) -> Signal:
        """The filtered signal. Its ends are mirrored, so nothing beyond them is read."""
        up, down = self.ratio.numerator, self.ratio.denominator
        reach = math.ceil(len(self._taps) / 2 / down)

        def read(first: int, stop: int) -> np.ndarray:
            # Counted in blocks: `down` samples in, `up` samples out.
            start, end = first // up - reach, math.ceil(stop / up) + reach
            before, after = max(0, -start * down), max(0, end * down - signal.n_samples)
            data = signal.read(start * down + before, end * down - after)
            data = data - data.mean(axis=1, keepdims=True)
            if before or after:
                data = np.pad(data, [(0, 0), (before, after)], mode="reflect")
            n_blocks = fft.next_fast_len(end - start, real=True)
            n_bins = n_blocks * up // 2 + 1
            spectrum = fft.rfft(data, n_blocks * down)[:, :n_bins]
            spectrum *= self._gains(n_blocks * down)[:n_bins]
            return fft.irfft(spectrum, n_blocks * up)[:, first - start * up : stop - start * up]

        return Signal(read, math.ceil(signal.n_samples * self.ratio), self.sfreq)

    def _gains(self, n_fft: int) -> np.ndarray:
        centred = np.roll(np.pad(self._taps, (0, n_fft - len(self._taps))), -(len(self._taps) // 2))
        return (fft.rfft(centred).real * float(self.ratio)).astype(np.float32)


def mean_density(pieces: Sequence[np.ndarray], sfreq: float) -> tuple[np.ndarray, np.ndarray]:
    """Welch's power density per channel over all pieces: Hann windows of 2 s, half overlapping.

    Returns the frequencies and the density. No window spans two pieces.
    """
    length = round(WINDOW_S * sfreq)
    taper = (np.sin(np.pi * np.arange(length) / length) ** 2).astype(np.float32)
    total = np.zeros((len(pieces[0]), length // 2 + 1))
    count = 0
    for piece in pieces:
        if piece.shape[1] < length:
            continue
        windows = np.lib.stride_tricks.sliding_window_view(piece, length, 1)[:, :: length // 2]
        for first in range(0, windows.shape[1], 256):
            batch = windows[:, first : first + 256]
            spectra = fft.rfft((batch - batch.mean(axis=2, keepdims=True)) * taper)
            total += (spectra.real**2 + spectra.imag**2).sum(axis=1)
        count += windows.shape[1]
    # Nominal frequencies: a clock that runs 0.01% slow must not move a bin across a band's edge.
    frequency_hz = np.arange(total.shape[1]) / WINDOW_S
    return frequency_hz, total * 2 / (count * sfreq * float(taper @ taper))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from intraop.datamodel.errors import InputError
from intraop.workload import asr
from intraop.workload.shaping import shaping_filter


def with_burst(sfreq, n_channels=8, seconds=40):
    """Correlated noise, and the same with a burst from 20 to 21 s."""
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(n_channels, round(seconds * sfreq)))
    sources *= np.geomspace(60, 5, n_channels)[:, None]
    band = signal.butter(2, (4, 25), "bandpass", fs=sfreq, output="sos")
    clean = np.linalg.qr(rng.normal(size=(n_channels,) * 2))[0] @ signal.sosfilt(band, sources)
    time_s = np.arange(clean.shape[1]) / sfreq
    course = 1000 * np.sin(2 * np.pi * 20 * time_s) * (abs(time_s - 20.5) < 0.5)
    return clean, clean + np.outer(rng.normal(size=n_channels), course)


@pytest.mark.parametrize("name", ["eeglab30_128hz", "mmi64_500hz_bursts"])
@pytest.mark.parametrize("chunk_s", [0.77, 1000])
def test_equals_eeglab(data, name, chunk_s):
    stored = np.load(data / "eeg" / "asr-reference" / f"{name}.npz")
    expected = stored["input_uv"].copy()
    expected[:, stored["changed_index_unsplit"]] = stored["changed_values_unsplit"]
    found = asr(stored["input_uv"], float(stored["sfreq"]), chunk_s=chunk_s)
    assert np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected)
    coefficients = shaping_filter(float(stored["sfreq"]))
    np.testing.assert_allclose(coefficients, [stored["iir_b"], stored["iir_a"]], atol=1e-8)


@pytest.mark.parametrize("sfreq", [64, 100, 125, 160, 250, 256, 499.7, 1000, 2048])
def test_repairs_a_burst_and_nothing_else_at_any_rate(sfreq):
    clean, spoiled = with_burst(sfreq)
    repaired = asr(spoiled, sfreq)
    assert np.linalg.norm(repaired - clean) < 0.1 * np.linalg.norm(spoiled - clean)
    away = slice(round(2 * sfreq), round(19 * sfreq))
    np.testing.assert_array_equal(repaired[:, away], clean[:, away])


@settings(max_examples=15)
@given(chunk_s=st.floats(0.2, 50), seconds=st.floats(20.6, 23))
def test_chunks_change_nothing_even_with_a_burst_at_the_end(chunk_s, seconds):
    spoiled = with_burst(125, seconds=seconds)[1]
    np.testing.assert_allclose(asr(spoiled, 125, chunk_s=chunk_s), asr(spoiled, 125), atol=1e-6)


def test_average_referenced_data_with_a_flat_channel_stay_bounded():
    clean, spoiled = (x - x.mean(axis=0) for x in with_burst(250))
    clean, spoiled = (np.vstack([x, 0 * x[:1]]).astype(np.float32) for x in (clean, spoiled))
    assert np.linalg.norm(asr(spoiled, 250) - clean) < 0.1 * np.linalg.norm(spoiled - clean)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((5000, 8)), "shape"),
        (np.ones((8, 200)), "10 s"),
        (np.full((8, 5000), np.nan), "NaN"),
        (np.zeros((8, 5000)), "flat"),
    ],
)
def test_refuses_what_it_cannot_use(array, cause):
    with pytest.raises(InputError, match=cause):
        asr(array, 250)

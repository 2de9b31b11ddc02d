import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recording_files import LABELS, eeg_uv, write_xdf, xdf_stream

from intraop.datamodel.errors import InputError
from intraop.io.eeg import check_eeg, read_eeg
from intraop.io.eeg.source import times_of
from intraop.io.eeg.xdf import sample_runs
from intraop.io.gaze import read_gaze

DATA_UV = eeg_uv(3000)
STAMPS_S = 1000 + np.arange(3000) / 100


def eeg_stream(stamps_s=STAMPS_S, data=DATA_UV, unit="microvolts", **options):
    channels = [{"label": label} | ({"unit": unit} if unit else {}) for label in LABELS]
    return xdf_stream("EEG", stamps_s, data.T, rate_hz=100, channels=channels, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "op.xdf"


def test_a_dropout_is_kept_and_markers_share_the_clock(path):
    markers = xdf_stream("Markers", [525.0], ["clip"], offsets=[(500, 500), (530, 500)])
    eeg = read_eeg(write_xdf(path, eeg_stream(STAMPS_S + 2 * (STAMPS_S >= 1010)), markers))
    np.testing.assert_allclose(eeg.valid.bounds_s, [(0, 10), (12, 32)], atol=1e-6)
    assert eeg.shared_zero_s == pytest.approx(1000)
    assert eeg.markers.to_numpy().tolist() == [[pytest.approx(25), "clip"]]
    np.testing.assert_allclose(eeg.raw.get_data(None, 63, 2049) * 1e6, DATA_UV[:, 63:2049])


@given(
    rate_hz=st.sampled_from([100, 250, 500]),
    gap_s=st.sampled_from([0, 0.2, 0.5, 2, 60]),
    chunk=st.sampled_from([1, 10]),
    jitter_s=st.sampled_from([0, 0.002, 0.01]),
    drift=st.floats(-2e-3, 2e-3),
    seed=st.integers(0, 99),
)
def test_jitter_and_stalls_are_not_gaps(rate_hz, gap_s, chunk, jitter_s, drift, seed):
    rng = np.random.default_rng(seed)
    count = 60 * rate_hz
    true_s = np.arange(count) / rate_hz * (1 + drift) + gap_s * (
        np.arange(count) >= count // 3 // 10 * 10
    )
    stamps_s = true_s + np.repeat(rng.exponential(jitter_s, count // chunk), chunk)
    stall = slice(2 * count // 3, 2 * count // 3 + rate_hz // 2)
    stamps_s[stall] = stamps_s[stall.stop]
    runs, zero_s = sample_runs(stamps_s, rate_hz)
    assert len(runs) == 1 + (gap_s > 0)
    assert np.abs(zero_s + times_of(np.arange(count), runs) - true_s).max() < 0.01 + 2 * jitter_s


def test_many_small_losses_do_not_add_up():
    true_s = np.arange(150_000) / 250
    kept = (true_s < 300) | (np.arange(150_000) % 500 > 0)
    runs, zero_s = sample_runs(true_s[kept], 250)
    assert len(runs) == 2
    assert np.abs(zero_s + times_of(np.arange(kept.sum()), runs) - true_s[kept]).max() < 0.01


def test_a_clock_reset_is_repaired_or_refused(path):
    stamps_s = np.where(STAMPS_S < 1020, STAMPS_S, STAMPS_S - 1015)
    offsets = [(s, 0) for s in range(1000, 1020, 2)] + [(s, 1045) for s in range(5, 15, 2)]
    eeg = read_eeg(write_xdf(path, eeg_stream(stamps_s, offsets=offsets)))
    np.testing.assert_allclose(eeg.valid.bounds_s, [(0, 20), (50, 60)], atol=1e-3)
    with pytest.raises(InputError, match="jump back by 1015 s"):
        read_eeg(write_xdf(path, eeg_stream(stamps_s)))


def test_empty_streams_are_passed_over_or_named(path):
    empty = eeg_stream([], DATA_UV[:, :0])
    assert read_eeg(write_xdf(path, empty, eeg_stream())).raw.n_times == 3000
    assert read_eeg(path, stream="eeg").raw.n_times == 3000
    with pytest.raises(InputError, match="EEG stream is empty"):
        read_eeg(write_xdf(path, empty))


def test_the_user_picks_one_of_two_streams(path):
    write_xdf(path, eeg_stream(name="Smith"), eeg_stream(data=2 * DATA_UV, name="Jones"))
    with pytest.raises(InputError, match=r"Smith.*Jones.*eeg_stream") as refusal:
        check_eeg(path)
    assert "Smith" not in refusal.value.reason
    np.testing.assert_allclose(read_eeg(path, stream="jones").raw.get_data() * 1e6, 2 * DATA_UV)


@pytest.mark.parametrize(("unit", "factor"), [("microvolts", 1), ("V", 1e-6), ("", 1), ("", 1e-6)])
def test_units_stated_or_not(path, unit, factor):
    eeg = read_eeg(write_xdf(path, eeg_stream(data=DATA_UV * factor, unit=unit)))
    np.testing.assert_allclose(eeg.raw.get_data() * 1e6, DATA_UV, rtol=1e-6)


@pytest.mark.parametrize(
    ("unit", "factor"), [("microvolts", 1e-6), ("V", 1), ("", 1e-3), ("", 1e4)]
)
def test_an_implausible_amplitude_is_refused(path, unit, factor):
    with pytest.raises(InputError, match="implausible"):
        read_eeg(write_xdf(path, eeg_stream(data=DATA_UV * factor, unit=unit)))


def test_a_wrong_nominal_rate_gives_way_to_the_stamps(path):
    eeg = read_eeg(write_xdf(path, eeg_stream(np.arange(3000) / 128)))
    assert eeg.raw.info["sfreq"] == 128
    assert eeg.valid.total_s == pytest.approx(3000 / 128)


def test_a_file_cut_off_by_a_crash_keeps_its_whole_chunks(path):
    write_xdf(path, eeg_stream())
    path.write_bytes(path.read_bytes()[:-500])
    np.testing.assert_allclose(read_eeg(path).raw.get_data() * 1e6, DATA_UV[:, :2944])


def typed(kind, eye="both", unit="normalized"):
    return {"label": "channel", "type": kind, "eye": eye, "unit": unit}


@pytest.mark.parametrize(
    ("channels", "row", "desc"),
    [
        ([{"label": n} for n in ("x", "y", "pupil_left")], [0.25, 0.75, 3.5], ""),
        (
            [{"label": n} for n in ("left_x", "left_y", "left_pupil", "right_x", "right_y")],
            [0.125, 0.75, 3.5, 0.375, 0.75],
            "",
        ),
        (
            [typed("ScreenX"), typed("ScreenY"), typed("Diameter", "left", "mm")],
            [400, 900, 3.5],
            "<acquisition><model>Neon</model></acquisition>",
        ),
        (
            [
                *({"label": n} for n in ("confidence", "norm_pos_x", "norm_pos_y")),
                typed("Diameter", "left", "pixels") | {"label": "diameter1_2d"},
                typed("Diameter", "left", "mm") | {"label": "diameter1_3d"},
            ],
            [0.9, 0.25, 0.25, 40, 3.5],
            "",
        ),
    ],
    ids=["labelled", "two eyes", "neon", "core"],
)
def test_gaze_streams_share_the_eeg_clock(path, channels, row, desc):
    stamps_s = 1003 + np.arange(200) / 100 + 8 * (np.arange(200) >= 100)
    stream = xdf_stream("Gaze", stamps_s, [row] * 200, rate_hz=100, channels=channels, desc=desc)
    gaze = read_gaze(write_xdf(path, eeg_stream(), stream))
    assert gaze.shared_zero_s - read_eeg(path).shared_zero_s == pytest.approx(3)
    np.testing.assert_allclose(gaze.samples.loc[7, ["x", "y", "pupil_left_mm"]], [0.25, 0.75, 3.5])
    np.testing.assert_allclose(gaze.recorded.bounds_s, [(0, 1), (9, 10)], atol=1e-6)


@pytest.mark.parametrize(
    ("channels", "cause"), [([], "not described"), ([{"label": "x"}, {"label": "y"}], "in pixels")]
)
def test_gaze_that_would_need_a_guess_is_refused(path, channels, cause):
    stream = xdf_stream("Gaze", STAMPS_S[:9], [[900, 500]] * 9, rate_hz=100, channels=channels)
    with pytest.raises(InputError, match=cause):
        read_gaze(write_xdf(path, stream))

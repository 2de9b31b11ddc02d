import pickle
import shutil
import subprocess
import sys

import mne
import numpy as np
import pytest
from recording_files import LABELS, eeg_uv, write_brainvision, write_edf
from scipy.io import savemat

from intraop.datamodel.errors import InputError
from intraop.io.eeg import eeg_files, read_eeg

DATA_UV = eeg_uv()
FIRST = "New Segment,,1,1,0,20250603093000000000"


def microvolts(eeg):
    return eeg.raw.get_data() * 1e6


def spans(eeg):
    return [(run.first, run.stop, round(run.start_s, 6), round(run.end_s, 6)) for run in eeg.runs]


def marked(eeg):
    return [(round(time_s, 6), name) for time_s, name in eeg.markers.to_numpy()]


@pytest.fixture
def header(tmp_path):
    return tmp_path / "op.vhdr"


def test_a_new_segment_dated_later_moves_samples_and_markers(header):
    markers = [FIRST, "Stimulus,S  1,251,1,0", "New Segment,,501,1,0,20250603093202000000"]
    eeg = read_eeg(write_brainvision(header, DATA_UV, markers=[*markers, "Comment,a\\1b,751,1,0"]))
    assert spans(eeg) == [(0, 500, 0, 2), (500, 1000, 122, 124)]
    assert marked(eeg) == [(1, "S  1"), (123, "a,b")]
    np.testing.assert_allclose(microvolts(eeg), DATA_UV)


@pytest.mark.parametrize(
    ("marker", "start_s", "doubted"),
    [("New Segment,,501,1,0", 2, True), ("New Segment,LostSamples: 25,501,1,0", 2.1, False)],
)
def test_an_undated_join_still_breaks_the_run(header, marker, start_s, doubted):
    eeg = read_eeg(write_brainvision(header, DATA_UV, markers=[FIRST, marker]))
    assert spans(eeg)[1] == (500, 1000, start_s, start_s + 2)
    assert any("how long" in note for note in eeg.notes) == doubted


@pytest.mark.parametrize(("date", "cause"), [("0603083002", "before"), ("0703093002", "limit")])
def test_an_impossible_segment_date_is_refused(header, date, cause):
    write_brainvision(header, DATA_UV, markers=[FIRST, f"New Segment,,501,1,0,2025{date}000000"])
    with pytest.raises(InputError, match=cause):
        read_eeg(header)


def test_a_renamed_set_uses_its_own_stem_and_says_so(header):
    gone = {"DataFile": "smith.eeg", "MarkerFile": "C:\\Vision\\smith.vmrk"}
    eeg = read_eeg(write_brainvision(header, DATA_UV, common=gone, markers=["Stimulus,S 1,1,1,0"]))
    np.testing.assert_allclose(microvolts(eeg), DATA_UV)
    assert marked(eeg) == [(0, "S 1")]
    assert sum("is gone" in note for note in eeg.notes) == 2
    assert "smith" not in "".join(eeg.notes)
    assert [file.name for file in eeg_files(header)] == ["op.vhdr", "op.eeg", "op.vmrk"]


@pytest.mark.parametrize(("key", "suffix"), [("DataFile", ".eeg"), ("MarkerFile", ".vmrk")])
def test_a_header_that_names_another_recording_is_refused_naming_both(header, key, suffix):
    write_brainvision(header.with_stem("other"), eeg_uv(seed=1))
    write_brainvision(header, DATA_UV, common={key: f"other{suffix}"})
    with pytest.raises(InputError, match=f"other{suffix}.*op{suffix}") as refusal:
        read_eeg(header)
    assert f"other{suffix}" not in refusal.value.reason


def test_short_data_are_refused_with_both_counts_unless_accepted(header):
    write_brainvision(header, DATA_UV, common={"DataPoints": 1500})
    with pytest.raises(InputError, match=r"1000 .* 1500.*accept_truncated"):
        read_eeg(header)
    np.testing.assert_allclose(microvolts(read_eeg(header, accept_truncated=True)), DATA_UV)


def test_short_vectorised_data_cannot_be_accepted(header):
    common = {"DataPoints": 1000, "DataOrientation": "VECTORIZED"}
    write_brainvision(header, DATA_UV, common=common, body=DATA_UV[:3].astype("<f4").tobytes())
    with pytest.raises(InputError, match=r"vectorised .* 500 .* 1000"):
        read_eeg(header, accept_truncated=True)


def as_text(rows, names):
    lines = (
        " ".join([name, *(f"{v:.1f}" for v in row)]) for name, row in zip(names, rows, strict=False)
    )
    return "\r\n".join(lines).replace(".", ",").encode()


@pytest.mark.parametrize(
    "form",
    [
        {"common": {"DataOrientation": "VECTORIZED"}, "body": DATA_UV.astype("<f4").tobytes()},
        {
            "tail": "[Binary Infos]\nBinaryFormat=INT_16\nUseBigEndianOrder=YES",
            "body": DATA_UV.T.astype(">i2").tobytes(),
        },
        {"encoding": "latin-1", "tail": "[Comment]\nGerät: Schädel = ja\n[Comment]\nfree text"},
        {"labels": [f"{name},,0.001,mV" for name in LABELS]},
        {"labels": [f"{name},,,μV" for name in LABELS]},
        {
            "common": {"DataFormat": "ASCII"},
            "tail": "[ASCII Infos]\nDecimalSymbol=,\nSkipLines=1\nSkipColumns=0",
            "body": " ".join(LABELS).encode() + b"\r\n" + as_text(DATA_UV.T, [""] * 1000),
        },
        {
            "common": {"DataFormat": "ASCII", "DataOrientation": "VECTORIZED"},
            "tail": "[ASCII Infos]\nDecimalSymbol=,\nSkipLines=0\nSkipColumns=1",
            "body": as_text(DATA_UV, LABELS),
        },
    ],
    ids=["vectorised", "big-endian", "latin-1", "mV", "greek", "ascii", "ascii-vectorised"],
)
def test_every_export_form_gives_the_same_samples(header, form):
    eeg = read_eeg(write_brainvision(header, DATA_UV, **form))
    np.testing.assert_allclose(microvolts(eeg), DATA_UV)
    np.testing.assert_allclose(eeg.raw.get_data([4, 1], 10, 20) * 1e6, DATA_UV[[4, 1], 10:20])


@pytest.mark.parametrize(
    ("common", "cause"),
    [
        ({"SegmentationType": "MARKERBASED"}, "segmented"),
        ({"Averaged": "YES"}, "averaged"),
        ({"DataType": "FREQUENCYDOMAIN"}, "frequency-domain"),
        ({"NumberOfChannels": 2_000_000}, "1 to 1024"),
        ({"NumberOfChannels": 7}, "lists 6 channels"),
        ({"SamplingInterval": ""}, "SamplingInterval"),
        ({"SamplingInterval": 1e9}, "limit is 48"),
    ],
)
def test_other_exports_are_refused_by_name(header, common, cause):
    with pytest.raises(InputError, match=cause):
        read_eeg(write_brainvision(header, DATA_UV, common=common))


def test_vendor_labels_become_standard_names_and_other_sensors_go(header):
    scalp = ["EEG Fp1", "FZ", "Fc5.", "T5", "EEG T6-REF", "EEG.AF3"]
    others = ["x_dir,,1,", "ECG", "EOG1", "EEG A2-A1", "Fp2-F8", "A1", "F4,,1,mg", "ECG C3"]
    data_uv = eeg_uv(n_channels=14)
    eeg = read_eeg(write_brainvision(header, data_uv, labels=others + scalp))
    assert eeg.raw.ch_names == ["Fp1", "Fz", "FC5", "P7", "P8", "AF3"]
    np.testing.assert_allclose(microvolts(eeg), data_uv[8:])
    left, right = (eeg.raw.info["chs"][n]["loc"][0] for n in (3, 4))
    assert left < -0.05 < 0.05 < right


@pytest.mark.parametrize(
    ("form", "reference"),
    [
        ({"tail": "[Comment]\nReference Channel Name = FCz"}, "FCz"),
        ({"tail": "[Comment]\nReference Channel Name = Cz"}, "Cz"),
        ({"labels": [f"{name},FCZ,1,µV" for name in LABELS]}, "FCz"),
        ({"labels": [f"EEG {name}-Oz" for name in LABELS]}, "Oz"),
        ({"labels": [f"{name}-LE" for name in LABELS]}, None),
    ],
)
def test_the_reference_is_known_where_the_file_states_it(header, form, reference):
    eeg = read_eeg(write_brainvision(header, DATA_UV, **form))
    assert (eeg.reference, eeg.raw.ch_names) == (reference, LABELS)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["Fp1-F7", "F7-T3", "T3-T5", "T5-O1"], "bipolar"),
        (["Fz", "T5", "P7"], "all electrode P7"),
        ([f"{bank}{n}" for bank in "ABCD" for n in range(1, 33)], "lack 10-20 names"),
        (["Fz,,1,counts", "Pz,,1,counts"], "unit of voltage"),
    ],
)
def test_labels_that_would_be_misread_are_refused(header, labels, cause):
    with pytest.raises(InputError, match=cause):
        read_eeg(write_brainvision(header, eeg_uv(100, len(labels)), labels=labels))


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3])
def test_an_implausible_amplitude_is_refused(header, factor):
    with pytest.raises(InputError, match="implausible"):
        read_eeg(write_brainvision(header, DATA_UV * factor))


def test_offsets_and_shared_hum_are_not_implausible(header):
    hum_uv = 20_000 * np.sin(2 * np.pi * 50 * np.arange(1000) / 250)
    data_uv = DATA_UV + hum_uv + 30_000 * np.arange(6)[:, None]
    eeg = read_eeg(write_brainvision(header, data_uv))
    np.testing.assert_allclose(microvolts(eeg), data_uv, atol=0.02)


def test_a_folder_or_companion_leads_to_the_header(header):
    write_brainvision(header, DATA_UV)
    (header.parent / "._op.vhdr").write_bytes(b"\0\5")
    header.with_suffix(".eeg").rename(header.parent / "OP.EEG")
    for path in (header.parent, header.parent / "OP.EEG", header.with_suffix(".vmrk")):
        assert read_eeg(path).raw.n_times == 1000
    write_edf(header.with_suffix(".edf"), DATA_UV)
    with pytest.raises(InputError, match="holds 2 EEG recordings"):
        read_eeg(header.parent)


def test_the_raw_object_works_like_any_other(header, tmp_path):
    raw = read_eeg(write_brainvision(header, DATA_UV)).raw
    assert not raw.preload
    copy = pickle.loads(pickle.dumps(raw.copy().pick(["Pz", "Fz"]).crop(1, 2)))
    np.testing.assert_allclose(copy.load_data().get_data() * 1e6, DATA_UV[[4, 1], 250:501])
    averaged = raw.copy().set_eeg_reference(projection=True).apply_proj().get_data()
    np.testing.assert_allclose(averaged * 1e6, DATA_UV - DATA_UV.mean(axis=0), atol=1e-9)
    raw.save(tmp_path / "saved_raw.fif")
    assert "Raw" in repr(raw)


def test_listing_files_does_not_import_mne(header):
    write_brainvision(header, DATA_UV)
    code = (
        "import sys; from intraop.io.eeg import eeg_files as f; f(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, header], text=True).split()
    assert "intraop.io.eeg" in loaded and "mne" not in loaded


@pytest.mark.parametrize("suffix", [".edf", ".bdf"])
def test_edf_gaps_are_kept_and_nothing_personal_is(tmp_path, suffix):
    starts_s, texts = [0.5, 1.5, 62.5, 63.5], {3: (63.75, "clip")}
    eeg = read_eeg(write_edf(tmp_path / f"a{suffix}", DATA_UV, starts_s=starts_s, texts=texts))
    assert spans(eeg) == [(0, 500, 0, 2), (500, 1000, 62, 64)]
    assert marked(eeg) == [(63.25, "clip")]
    np.testing.assert_allclose(
        eeg.raw.get_data(None, 240, 777) * 1e6, DATA_UV[:, 240:777], atol=1e-9
    )
    assert eeg.raw.info["meas_date"] is None and eeg.raw.info["subject_info"] is None


def test_changes_on_the_status_channel_are_markers(tmp_path):
    status = np.full(1000, 1 << 20)
    status[250:300] += 7
    status[600:] += 1 << 16
    path = write_edf(tmp_path / "a.bdf", np.vstack([DATA_UV, status]), labels=[*LABELS, "Status"])
    eeg = read_eeg(path)
    assert marked(eeg) == [(1, "7"), (1.2, "0")]
    assert eeg.raw.ch_names == LABELS


@pytest.mark.parametrize("unit", ["uv", "µV", ""])
def test_edf_units_are_never_taken_for_volts(tmp_path, unit):
    eeg = read_eeg(write_edf(tmp_path / "a.edf", DATA_UV, unit=unit))
    np.testing.assert_allclose(microvolts(eeg), DATA_UV, atol=1e-9)


def test_a_cut_edf_is_refused_unless_accepted(tmp_path):
    path = write_edf(tmp_path / "a.edf", DATA_UV)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"750 .* 1000"):
        read_eeg(path)
    assert read_eeg(path, accept_truncated=True).raw.n_times == 750


def mne_raw(data_uv, labels=LABELS, kinds="eeg", first_samp=0):
    info = mne.create_info(list(labels), 250, kinds)
    return mne.io.RawArray(data_uv * 1e-6, info, first_samp, verbose="error")


@pytest.mark.parametrize("naming", ["neuromag", "bids"])
def test_fif_parts_are_joined_and_a_missing_one_is_refused(tmp_path, naming):
    data_uv = eeg_uv(30_000)
    mne_raw(data_uv).save(tmp_path / "a_eeg.fif", split_size=1_350_000, split_naming=naming)
    parts = eeg_files(tmp_path)
    assert len(parts) == len(list(tmp_path.iterdir())) > 2
    np.testing.assert_allclose(microvolts(read_eeg(tmp_path)), data_uv, atol=1e-4)
    parts[-1].unlink()
    with pytest.raises(InputError, match="next part is missing"):
        read_eeg(tmp_path)
    kept_uv = microvolts(read_eeg(tmp_path, accept_truncated=True))
    np.testing.assert_allclose(kept_uv, data_uv[:, : kept_uv.shape[1]], atol=1e-4)


def test_a_cut_fif_is_refused_unless_accepted(tmp_path):
    mne_raw(DATA_UV).save(path := tmp_path / "a_raw.fif")
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="accept_truncated"):
        read_eeg(path)
    kept_uv = microvolts(read_eeg(path, accept_truncated=True))
    np.testing.assert_allclose(kept_uv, DATA_UV[:, :750], atol=1e-4)


@pytest.mark.parametrize("date", [None, 1_700_000_000])
def test_fif_times_count_from_the_first_sample(tmp_path, date):
    trigger = 3e6 * (np.arange(1000) >= 900)
    raw = mne_raw(np.vstack([DATA_UV, trigger]), [*LABELS, "STI"], ["eeg"] * 6 + ["stim"], 5000)
    raw.set_meas_date(date)
    raw.set_annotations(mne.Annotations([0.5, 1], [0, 1], ["cut", "BAD_ACQ_SKIP"]))
    raw.save(tmp_path / "a_raw.fif")
    eeg = read_eeg(tmp_path)
    assert spans(eeg) == [(0, 250, 0, 1), (500, 1000, 2, 4)]
    assert marked(eeg) == [(0.5, "cut"), (3.6, "3")]
    assert eeg.raw.first_samp == 0 and eeg.raw.info["meas_date"] is None


def test_a_net_with_its_own_names_keeps_its_positions(tmp_path):
    montage = mne.channels.make_standard_montage("GSN-HydroCel-32")
    raw = mne_raw(eeg_uv(300, 33), montage.ch_names).set_montage(montage)
    raw.save(tmp_path / "a_raw.fif")
    read = read_eeg(tmp_path).raw
    assert read.ch_names == montage.ch_names
    np.testing.assert_allclose(read.info["chs"][5]["loc"][:3], raw.info["chs"][5]["loc"][:3], 1e-5)


def write_set(path, events=(), labels=LABELS, data_name=None, **fields):
    path.with_suffix(".fdt").write_bytes(DATA_UV.T.astype("<f4").tobytes())
    content = {
        "data": data_name or f"{path.stem}.fdt",
        "nbchan": 6,
        "pnts": 1000,
        "trials": 1,
        "srate": 250.0,
        "chanlocs": np.array([(name,) for name in labels], [("labels", "O")]),
        "event": np.array(list(events), [("type", "O"), ("latency", "O"), ("duration", "O")]),
    }
    savemat(path, {"EEG": content | fields}, appendmat=False)
    return path


def test_eeglab_boundaries_give_back_the_time_that_was_cut(tmp_path):
    events = [("boundary", 0.5, 100.0), ("boundary", 250.5, 2500.0), ("go", 501.0, 0.0)]
    eeg = read_eeg(write_set(tmp_path / "a.set", [*events, ("boundary", 750.5, np.nan)]))
    assert spans(eeg) == [(0, 250, 0, 1), (250, 750, 11, 13), (750, 1000, 13, 14)]
    assert marked(eeg) == [(12, "go")]


def test_a_nameless_set_takes_its_names_from_a_locs_file(tmp_path):
    path = write_set(tmp_path / "a.set", labels=[], data_name="old.fdt")
    with pytest.raises(InputError, match=r"\.locs file that lists all 6"):
        read_eeg(path)
    rows = (f"{n}\t0\t0.3\t{name}." for n, name in enumerate(LABELS, 1))
    (tmp_path / "cap.locs").write_text("\n".join(rows))
    eeg = read_eeg(tmp_path / "a.fdt")
    assert eeg.raw.ch_names == LABELS and "is gone" in eeg.notes[0]
    np.testing.assert_allclose(microvolts(eeg), DATA_UV)
    assert {file.name for file in eeg_files(path)} == {"a.set", "a.fdt", "cap.locs"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"trials": 4}, "epochs"),
        ({"pnts": 1200}, "1000 .* 1200"),
        ({"data_name": "b.fdt"}, "b.fdt.*a.fdt"),
    ],
)
def test_faulty_sets_are_refused(tmp_path, fields, cause):
    write_set(tmp_path / "b.set")
    with pytest.raises(InputError, match=cause):
        read_eeg(write_set(tmp_path / "a.set", **fields))


REFUSED = {
    "bv_segexport_bin.vhdr": "segmented",
    "clock_resets.xdf": "no labels",
    "minimal.xdf": "no labels",
    "empty_streams.xdf": "no EEG stream",
}


def test_every_public_recording_equals_mne_or_is_refused_with_its_cause(data):
    suffixes = {".vhdr", ".edf", ".set", ".xdf"}
    paths = [path for path in (data / "eeg").rglob("*") if path.suffix in suffixes]
    assert len(paths) > 60
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[path.name]):
                read_eeg(path)
            continue
        eeg = read_eeg(path)
        # MNE refuses this header, in which two channels share a name. Its data are the other's.
        theirs = mne.io.read_raw(str(path).replace("bv_2.", "bv."), verbose="error")
        ours_v, theirs_v = eeg.raw.get_data(), theirs.get_data()
        assert eeg.raw.info["sfreq"] == theirs.info["sfreq"] and len(ours_v) >= 19
        for name, row in zip(eeg.raw.ch_names, ours_v, strict=True):
            match = np.abs(theirs_v - row).max(axis=1).argmin()
            np.testing.assert_allclose(row, theirs_v[match], rtol=1e-6, atol=1e-12)
            old = {"P7": "T5", "P8": "T6", "T7": "T3", "T8": "T4"}.get(name, name)
            assert theirs.ch_names[match].upper().strip(".").split()[-1] in {name.upper(), old}
        if len(eeg.markers) == len(theirs.annotations):
            np.testing.assert_allclose(eeg.markers.time_s, theirs.annotations.onset, atol=1e-3)


def test_a_real_clock_reset_leaves_one_gap(data, tmp_path):
    path = shutil.copy(data / "eeg/xdf/clock_resets.xdf", tmp_path)
    (tmp_path / "cap.locs").write_text("\n".join(f"1 0 0 {n}" for n in [*LABELS, "O1", "O2"]))
    eeg = read_eeg(path)
    assert (~eeg.valid).at_least(0.2).durations_s[1:-1] == pytest.approx([273.5], abs=0.2)
    assert eeg.runs[-1].stop == 27815 and len(eeg.markers) == 175

import warnings
from dataclasses import replace

import mne
import numpy as np
import pytest
from eeg_recordings import ALWAYS, DEFAULT, PLAIN, picked, simulated

from intraop.datamodel.eeg_cleaning import ComponentDecision, EegDecisions
from intraop.datamodel.errors import InputError
from intraop.datamodel.settings.eeg import EegSettings
from intraop.io.eeg_decisions import read_eeg_decisions, record_component
from intraop.report.eeg_figures import components_figure, spectra_figure
from intraop.simulate.eeg import CAP_19
from intraop.workload import clean_eeg, eeg_measures
from intraop.workload.iclabel import classify
from intraop.workload.infomax import infomax


def test_infomax_separates_peaked_and_flat_sources():
    rng = np.random.default_rng(0)
    sources = np.vstack([rng.laplace(size=(4, 20_000)), rng.uniform(-1, 1, (3, 20_000))])
    mixing = rng.normal(size=(9, 7))
    unmixing, maps = infomax((mixing @ sources).astype(np.float32), 9)
    assert maps.shape == (9, 7)
    likeness = np.abs(np.corrcoef(unmixing @ mixing @ sources, sources)[:7, 7:])
    assert likeness.max(axis=0).min() > 0.995


def test_iclabel_equals_mne_icalabel(blinking_eeg):
    from mne_icalabel.iclabel import iclabel_label_components

    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        raw = mne.io.RawArray(blinking_eeg.raw.get_data(), blinking_eeg.raw.info)
        raw.filter(1, 100).set_eeg_reference()
        ica = mne.preprocessing.ICA(8, random_state=0, max_iter=30).fit(raw)
        expected = iclabel_label_components(raw, ica, inplace=False, backend="onnx")
    unmixing = ica.unmixing_matrix_ @ ica.pca_components_[:8]
    positions_m = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
    found = classify(np.linalg.pinv(unmixing), positions_m, [unmixing @ raw.get_data() * 1e6], 250)
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_a_component_is_remembered_by_its_map(tmp_path, blinking_eeg, blinking_cleaned):
    quality = blinking_cleaned.quality
    (eye,) = quality.removed_components
    brain = next(component for component in quality.components if component.label == "brain")
    record_component(tmp_path, "op1", quality, eye.number, "remove")
    record_component(tmp_path, "op1", quality, brain.number, "remove")
    record_component(tmp_path, "OP1", quality, eye.number, "Keep")
    assert read_eeg_decisions(tmp_path, "op2") == EegDecisions()

    refit = picked(blinking_eeg, [name for name in CAP_19[::-1] if name != "C3"])
    after = clean_eeg(refit, decisions=read_eeg_decisions(tmp_path, "op1")).quality
    fates = {c.label: c.removed for c in after.components if c.overruled}
    assert fates == {"eye": False, "brain": True}
    assert "by the user" in components_figure(after).axes[0].texts[0].get_text()
    with pytest.raises(InputError, match="1 to 19"):
        record_component(tmp_path, "op1", quality, 0, "keep")


@pytest.mark.parametrize("settings", [DEFAULT, PLAIN])
def test_a_decision_that_matches_no_component_is_reported(quiet_eeg, settings):
    weights = tuple((name, (-1.0) ** place) for place, name in enumerate(CAP_19))
    decisions = EegDecisions(components=(ComponentDecision("remove", weights),))
    cleaned = clean_eeg(quiet_eeg, settings, decisions=decisions)
    assert "not applied" in eeg_measures(cleaned, ALWAYS, settings)[0].note


def test_kept_blinks_that_carry_tar_are_noted(tmp_path):
    times_s = np.random.default_rng(0).uniform(0, 60, 30)
    eeg = simulated(tmp_path, theta_gain=0.1, blink_times_s=times_s)
    quality = clean_eeg(eeg, EegSettings(asr_cutoff=1000, artefact_probability=1)).quality
    assert "was kept; removing it would change TAR by -" in quality.notes[0]


def test_channel_decisions_as_typed(tmp_path, quiet_eeg):
    text = "Overrides\n\nSession;Electrode;Action\nOp1 ;t5, cz;Bad\nop1;O1;keep\nop2;Fz;remove\n"
    (tmp_path / "Channels.csv").write_text(text)
    decisions = read_eeg_decisions(tmp_path, "op1", ["op1", "op2"])
    marked = replace(quiet_eeg, raw=quiet_eeg.raw.copy())
    marked.raw.info["bads"] = ["O1", "C4"]
    assert clean_eeg(marked, decisions=decisions).quality.interpolated == ("Cz", "C4", "P7")
    with pytest.raises(InputError, match="no session 'op2'"):
        read_eeg_decisions(tmp_path, "op1", ["op1"])
    with pytest.raises(InputError, match="'F33', which is not in this recording"):
        clean_eeg(quiet_eeg, decisions=EegDecisions(bad_channels=("F33",)))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("channels", "session,channel,action\nop1,Cz,maybe", "row 2.*keep or remove"),
        ("channels", "session,channel,action\nop1,Cz,keep\nop1,CZ,remove", "both kept and removed"),
        ("components", "session,component,action\nop1,3,remove", "number alone"),
    ],
)
def test_unclear_decisions_are_refused(tmp_path, name, text, cause):
    (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_eeg_decisions(tmp_path, "op1")


def test_figures_show_what_was_done(quiet_eeg, blinking_cleaned):
    quality = blinking_cleaned.quality
    (eye,) = quality.removed_components
    captions = [text.get_text() for text in components_figure(quality).axes[0].texts]
    assert any(caption.startswith(f"{eye.number}: eye") for caption in captions)
    assert components_figure(clean_eeg(quiet_eeg, PLAIN).quality) is None
    recorded, cleaned = spectra_figure(quality).axes[0].lines
    assert cleaned.get_ydata()[0] < np.interp(4, *recorded.get_data())

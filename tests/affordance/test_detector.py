import pickle

import numpy as np
import pytest

from intraop.affordance import (
    InstrumentDetector,
    built_in_predictor,
    detect_instruments,
    mask_accuracy,
    prediction_methods,
    tips_track,
)
from intraop.affordance.detector import shipped_model
from intraop.affordance.identities import Identities
from intraop.datamodel.errors import InputError
from intraop.datamodel.instruments import INSTRUMENT_COLUMNS, Instrument
from intraop.datamodel.settings.prediction import PredictionSettings
from intraop.io.images import image_files, read_image, read_mask
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.simulate.tissue import paint_tissue


@pytest.fixture(scope="module", params=[3, 4])
def followed(request):
    video = simulate_laparoscope(10, seed=request.param)
    return video, detect_instruments(video)


def test_both_simulated_instruments_keep_their_numbers_and_places(followed):
    video, found = followed
    assert list(found.table) == INSTRUMENT_COLUMNS
    assert np.array_equal(found.times_s, video.times_s)
    main = found.table.instrument.value_counts()[:2]
    assert main.min() >= 0.98 * len(video.times_s)
    for number in main.index:
        own = found.table[found.table.instrument == number]
        truth = video.tips[video.tips.instrument == (1 if own.angle_deg.abs().mean() < 90 else 2)]
        both = own.merge(truth, on="time_s")
        assert np.hypot(both.x_px_x - both.x_px_y, both.y_px_x - both.y_px_y).quantile(0.9) < 25


def test_the_tips_track_neither_leads_nor_lags(followed):
    video, found = followed
    ours, true = tips_track(found), video.target

    def error_px(shift_s):
        x, y = (
            ours[c] - np.interp(true.time_s + shift_s, true.time_s, true[c])
            for c in ("x_px", "y_px")
        )
        return np.hypot(x - x.median(), y - y.median()).mean()

    assert abs(min(np.arange(-0.1, 0.1, 0.005), key=error_px)) <= 0.0101


def test_tissue_alone_and_blank_frames_hold_no_instrument():
    detector, rng = InstrumentDetector(), np.random.default_rng(11)
    assert sum(bool(detector.detect(paint_tissue(rng, (320, 240), 280))) for _ in range(20)) <= 2
    for level in (0, 128, 255):
        assert detector.detect(np.full((90, 160, 3), level, np.uint8)) == []


def test_masks_of_real_instruments(data):
    folder, detector = data / "surgery/cholecinstanceseg_vid03", InstrumentDetector()
    scores = mask_accuracy(
        (detector.detect(read_image(file)), read_mask(folder / "masks" / f"{file.stem}.png"))
        for file in image_files(folder / "images")
    )
    assert scores["iou"] > 0.5


def at(x, angle=0.0, score=0.8):
    return Instrument(x, 100, angle, 50, score, np.ones((1, 1), bool), (0, 0, 1, 1))


def test_numbers_survive_crossing_and_a_short_absence_but_not_a_long_one():
    identities = Identities(500)
    identities.update(0, [at(100), at(110, 180)])
    assert identities.update(0.04, [at(100, 180), at(110)])[1].x_px == 110
    assert list(identities.update(1.5, [at(200)])) == [1]
    assert list(identities.update(4, [at(200)])) == [3]


def test_a_faint_detection_continues_an_instrument_for_a_second_and_starts_none():
    identities = Identities(500)
    assert identities.update(0, [at(100, score=0.04)]) == {}
    identities.update(1, [at(100)])
    kept = [bool(identities.update(1 + step / 4, [at(100, score=0.04)])) for step in range(1, 6)]
    assert kept == [True, True, True, False, False]


@pytest.mark.parametrize("name", ["centre", "tips", "axes"])
def test_built_in_predictors_keep_to_their_rate_and_can_go_to_other_processes(name):
    made = built_in_predictor(name, PredictionSettings(max_rate_hz=5), InstrumentDetector())
    predictor = pickle.loads(pickle.dumps(made))
    track = predictor.predict(simulate_laparoscope(1, seed=3, size_px=(480, 270)))
    assert predictor.name == name
    assert track.time_s.tolist() == pytest.approx([0, 0.2, 0.4, 0.6, 0.8])
    assert np.hypot(track.x_px - 240, track.y_px - 135).max() < (1 if name == "centre" else 200)


def test_a_named_model_is_never_swapped_for_the_shipped_one():
    with pytest.raises(InputError, match="not loaded"):
        built_in_predictor("tips", PredictionSettings(model="ours.onnx"))
    with pytest.raises(InputError, match="Did you mean 'centre'"):
        built_in_predictor("center")


def test_models_say_what_they_are():
    model = shipped_model()
    assert len(model) < 10e6
    assert "drawn scenes" in InstrumentDetector().trained_on
    for changed, reason in [
        (model[:1000], "not a readable ONNX"),
        (model.replace(b"intraop.model", b"someone.model"), "another task"),
        (model.replace(b"intraop.format\x12\x011", b"intraop.format\x12\x012"), "newer format"),
    ]:
        with pytest.raises(InputError, match=reason):
            InstrumentDetector(changed)


def test_methods_tell_only_what_ran():
    text = prediction_methods(PredictionSettings(predictors=["axes"], axes_averaging_s=5))
    assert "window of 5 s" in text
    assert "`tips`" not in text
    assert "drawn" not in prediction_methods(PredictionSettings(model="ours.onnx"))
    assert prediction_methods(PredictionSettings(predictors=[])) == ""

import numpy as np
import pandas as pd
import pytest

from intraop import stats
from intraop.report.comparison_figures import leave_one_out_figure, paired_figure
from intraop.report.model_figures import residuals_figure
from intraop.report.questionnaire_figures import radar_figure, utility_figure
from intraop.report.saving import figure_bytes
from intraop.simulate.metrics import simulate_metrics
from intraop.workload.surg_tlx import surg_tlx_measures

pytestmark = pytest.mark.filterwarnings("error")


def test_every_pair_is_drawn_and_stars_follow_the_corrected_p():
    study = simulate_metrics(8, phases=["$a", "b"])[1:]
    tests = stats.compare(study, "control").table.assign(p=0.0001, p_holm=[0.2, 0.009])
    (axis,) = paired_figure(study, tests, "control").axes
    assert len(axis.collections[0].get_segments()) == 15
    assert sorted(np.concatenate([line.get_ydata() for line in axis.lines])) == sorted(study.value)
    bars = sorted(segment[0, 1] for segment in axis.collections[1].get_segments())
    assert bars == pytest.approx(sorted([*tests["mean_condition"], *tests["mean_reference"]]))
    (mark,) = axis.texts
    assert mark.get_text() == "**"
    assert axis.get_xticklabels()[mark.get_position()[0]].get_text() == tests["phase"][1].replace(
        "$", r"\$"
    )


def test_an_unpaired_design_has_no_lines():
    study = simulate_metrics(4, phases=["a"])
    tests = stats.compare(study, "control", paired=False).table
    (bars,) = paired_figure(study, tests, "control").axes[0].collections
    assert len(bars.get_segments()) == 2


@pytest.mark.parametrize(("weights", "charts"), [((5, 4, 3, 2, 1, 0), 2), (None, 1)])
def test_the_radar_reaches_each_mean_rating(weights, charts):
    rows = pd.DataFrame(surg_tlx_measures([20, 10, 5, 8, 0, 2], weights)).assign(phase="all")
    figure = radar_figure(rows, scale=(0, 20))
    assert len(figure.axes) == charts
    radii = np.hypot(*figure.axes[0].lines[-1].get_data())
    assert radii[:6] == pytest.approx([1, 0.5, 0.25, 0.4, 0, 0.1])


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.assign(value=np.nan),
        lambda t: t.assign(condition=None, pair=None),
        lambda t: t[:0],
    ],
)
def test_thin_data_still_draws(change):
    study = change(simulate_metrics(4, phases=["a", "b"], metrics=["utility"]))
    tests = stats.compare(study, "control").table
    figures = [
        paired_figure(study, tests, "control"),
        utility_figure(study, "control", scale=(1, 20)),
        radar_figure(study, tests, "control"),
        residuals_figure(stats.study_models(study, "control").residuals),
        leave_one_out_figure(stats.leave_one_out(study, "control"), tests),
    ]
    assert all(b"<svg" in figure_bytes(figure) for figure in figures)

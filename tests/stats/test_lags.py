import io

import numpy as np
import pandas as pd
import pytest

from intraop.report.lag_figures import distance_figure, lag_figure
from intraop.stats.lags import lag_tests, mean_profiles


def study(condition, sessions=13):
    """In every session and both phases the prediction is earlier and nearer."""
    profiles, summary, distances = [], [], []
    for number in range(sessions):
        for phase in ("dissection", "calot"):
            keys = {"session": f"{condition}{number}", "condition": condition, "phase": phase}
            for name, lag_s in [("tips", -0.01 * number), ("assistant", 0.2), ("centre", np.nan)]:
                own = keys | {"candidate": name}
                summary.append(own | {"centroid_lag_s": lag_s, "peak_lag_s": lag_s})
                profiles += [
                    own | {"lag_s": step, "recurrence_rate": number / 20 / (1 + abs(step))}
                    for step in (-1, 0, 1)
                ]
            for pair in [("tips", "assistant"), ("tips", "centre"), ("assistant", "centre")]:
                medians = {"candidate_px": 100.0, "comparator_px": 150.0 + number}
                distances.append(keys | {"candidate": pair[0], "comparator": pair[1]} | medians)
    return [pd.DataFrame(rows) for rows in (profiles, summary, distances)]


def two_conditions():
    return [pd.concat(pair) for pair in zip(study("control"), study("framed", 5), strict=True)]


def test_each_condition_has_the_papers_six_tests_under_its_own_holm():
    tests = lag_tests(*two_conditions()[1:])
    control, framed = tests[tests.condition == "control"], tests[tests.condition == "framed"]
    assert control.p_holm.tolist() == pytest.approx([6 * 2 / 2**13] * 6)  # printed as 0.0015
    assert framed.p_holm.tolist() == pytest.approx([6 * 2 / 2**5] * 6)
    assert control.median_advantage.tolist() == pytest.approx([0.26, 56, 56] * 2)
    assert control.phase.tolist() == ["dissection"] * 3 + ["calot"] * 3


def test_mean_profiles_weigh_sessions_alike_within_a_condition():
    means = mean_profiles(two_conditions()[0]).query("lag_s == 0 and condition == 'framed'")
    assert means.recurrence_rate.tolist() == pytest.approx([0.1] * 6)
    assert means.high.iloc[0] == pytest.approx(0.1 + 1.96 * np.sqrt(2.5 / 5) / 20)
    assert (means.n_sessions == 5).all()


def test_a_session_without_a_lag_is_left_out_of_that_test_only():
    _, summary, distances = study("control")
    summary.loc[0, "centroid_lag_s"] = np.nan
    assert lag_tests(summary, distances).n_sessions.tolist() == [12, 13, 13, 13, 13, 13]


def test_empty_tables_give_no_tests_and_empty_figures():
    profiles, summary, distances = (table[:0] for table in study("control", 1))
    tests = lag_tests(summary, distances)
    assert tests.empty and "p_holm" in tests
    assert lag_figure(mean_profiles(profiles), summary, tests).texts
    assert distance_figure(distances, tests).texts


@pytest.mark.parametrize("condition, sessions", [(np.nan, 1), ("$x^", 6)])
def test_figures_mark_only_real_peaks(condition, sessions):
    profiles, summary, distances = study(condition, sessions)
    tests = lag_tests(summary, distances)
    figures = lag_figure(mean_profiles(profiles), summary, tests), distance_figure(distances, tests)
    for figure in figures:
        figure.savefig(io.BytesIO(), format="svg")
        assert len(figure.axes) == 4
    labels = [text.get_text() for text in figures[0].axes[0].get_legend().get_texts()]
    assert ["peak" in label for label in labels] == [True, True, False]

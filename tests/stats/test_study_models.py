import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop import stats
from intraop.simulate.metrics import simulate_metrics

FULL = "value ~ condition * phase + order + (1|pair) + (1|operation)"


@pytest.mark.parametrize(
    ("protocol", "model"), [("default", "pair_operation"), ("published", "pair")]
)
def test_models_csv_equals_r(data, protocol, model):
    folder = data / "stats" / "lmm_pairs_missing"
    r = json.loads((folder / "expected.json").read_text())["models"][model]
    metrics = pd.read_csv(folder / "input.csv", dtype={"order": str}).rename(columns={"y": "value"})
    result = stats.study_models(metrics.assign(metric="tar"), "Ctrl", protocol=protocol)
    contrasts = result.table.query("kind == 'contrast'").set_index("phase")
    for row in r["exp_minus_ctrl_by_phase"]:
        columns = ["estimate", "se", "df", "p", "p_holm"]
        found = contrasts.loc[row["label"], columns].tolist()
        assert found == pytest.approx([row[name] for name in columns], rel=1e-4)
    assert contrasts.at["", "p"] == pytest.approx(r["exp_minus_ctrl_overall"][0]["p"], abs=1e-6)
    type3 = result.table.query("kind == 'type3'")
    assert type3["p"].tolist() == pytest.approx([row["p"] for row in r["type3"]], abs=1e-4)
    both = result.residuals["fitted"] + result.residuals["residual"]
    np.testing.assert_allclose(both, metrics["value"])


@pytest.mark.parametrize(
    ("change", "formula", "note"),
    [
        (lambda t: t, FULL, ""),
        (lambda t: t.assign(order=t["order"].map({1: "first", 2: "second"})), FULL, ""),
        (lambda t: t.query("phase == 'Diss'"), "value ~ condition + order + (1|pair)", ""),
        (lambda t: t.drop(columns="order"), FULL.replace(" + order", ""), ""),
        (lambda t: t.assign(order=t["order"].where(t.index > 6)), None, "some operations"),
        (lambda t: t.assign(order=(t["condition"] == "control") + 1), None, "confounded"),
        (lambda t: t.query("phase != 'Clip' or condition == 'control'"), FULL, "condition: Clip"),
    ],
)
def test_the_model_is_cut_to_what_the_data_support(change, formula, note):
    table = stats.study_models(change(simulate_metrics()), "control").table
    assert set(table["formula"]) == {formula or FULL.replace(" + order", "")}
    assert note in table["note"][0]
    assert table.query("kind != 'variance'")["p"].notna().all()


def test_one_phase_without_order_is_the_paired_t_test():
    from scipy.stats import ttest_rel

    study = simulate_metrics(phases=["all"]).drop(columns="order")
    contrast = stats.study_models(study, "control").table.iloc[0]
    assert contrast["phase"] == "all"
    assert contrast["p"] == pytest.approx(ttest_rel(study.value[1::2], study.value[::2]).pvalue)


@pytest.mark.parametrize(
    "value",
    [0.0, 3.3, np.nan, lambda t: t.index // 7 * 0.1, lambda t: t.index // 14 % 5 + t.index % 7],
)
def test_a_metric_that_cannot_be_fitted_gets_a_row_that_says_why(value):
    study = simulate_metrics()
    table = stats.study_models(
        pd.concat([study.assign(metric="odd", value=value), study]), "control"
    ).table
    assert (table["metric"][0], table["status"][0]) == ("odd", "not fitted")
    assert table["note"][0]
    assert set(table["metric"][1:]) == {"tar"}


@given(st.integers(0, 9999), st.floats(0.15, 1), st.booleans(), st.booleans())
def test_sparse_small_studies_never_raise(seed, kept, paired, counts):
    study = simulate_metrics(4, phases=["a", "b", "c"], seed=seed)
    value = (study["value"] > 11).astype(float) if counts else study["value"]
    study["value"] = value.where(np.random.default_rng(seed).random(len(study)) < kept)
    table = stats.study_models(study, "control", paired=paired).table
    assert set(table["status"]) <= {"ok", "singular", "not fitted"}
    assert table["p"].dropna().between(0, 1).all()


def test_operations_that_differ_make_false_effects_only_under_the_published_model():
    null = simulate_metrics(metrics=[f"null{number}" for number in range(100)])

    def found(protocol):
        table = stats.study_models(null, "control", protocol=protocol).table
        return (table.query("kind == 'type3' and term == 'condition'")["p"] < 0.05).sum()

    assert found("default") <= 10
    assert found("published") >= 25

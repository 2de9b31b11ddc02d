import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop import stats
from intraop.datamodel.errors import InputError
from intraop.stats.formula import parse_formula

CASES = [
    *("sleepstudy", "penicillin", "cake", "pairs_balanced", "pairs_missing", "pairs_singular"),
    *("crossed_boxcox", "crossed_boxcox_missing"),
]


def load(data, case):
    folder = data / "stats" / f"lmm_{case}"
    return pd.read_csv(folder / "input.csv"), json.loads((folder / "expected.json").read_text())


def with_levels(table, levels):
    return table.astype({name: pd.CategoricalDtype(order) for name, order in levels.items()})


def assert_t_tests_equal(found, expected):
    r = pd.DataFrame(expected)
    assert (np.abs(found["estimate"] - r["estimate"]) <= 1e-6 * r["se"]).all()
    np.testing.assert_allclose(found[["se", "df"]], r[["se", "df"]], rtol=1e-5)
    np.testing.assert_allclose(found["p"], r["p"], atol=1e-6, rtol=0)
    if "lower" in r:
        np.testing.assert_allclose(found[["ci_low", "ci_high"]], r[["lower", "upper"]], atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_models_equal_lmertest_and_emmeans(data, case):
    table, expected = load(data, case)
    for r in expected["models"].values():
        fit = stats.mixed_model(r["formula"], with_levels(table, r["levels"]))
        assert (fit.n, fit.singular, fit.converged) == (r["n"], r["singular"], True)
        assert fit.reml_criterion == pytest.approx(r["reml_criterion"], abs=1e-6)
        assert fit.variances == pytest.approx(r["variances"], rel=1e-5, abs=1e-9)
        assert list(fit.coefficients["term"]) == [row["term"] for row in r["coefficients"]]
        assert_t_tests_equal(fit.coefficients, r["coefficients"])
        for found, row in zip(fit.type3.to_dict("records"), r["type3"], strict=True):
            assert (found["term"], found["num_df"]) == (row["term"], row["num_df"])
            assert found["F"] == pytest.approx(row["F"], rel=1e-3)
            assert found["den_df"] == pytest.approx(row["den_df"], rel=1e-4)
            assert found["p"] == pytest.approx(row["p"], abs=1e-5)
        if versus := r.get("versus_reference"):
            assert_t_tests_equal(fit.contrasts("group"), versus)
        if by_phase := r.get("exp_minus_ctrl_by_phase"):
            found = fit.contrasts("condition", by="phase")
            assert list(found["by"]) == [row["label"] for row in by_phase]
            assert_t_tests_equal(found, by_phase)
            holm = [row["p_holm"] for row in by_phase]
            assert stats.holm(found["p"]) == pytest.approx(holm, abs=1e-6)
            assert_t_tests_equal(fit.contrasts("condition"), r["exp_minus_ctrl_overall"])


@pytest.mark.parametrize("case", CASES[-2:])
def test_box_cox_differences_come_back_as_in_r(data, case):
    table, expected = load(data, case)
    fit = stats.mixed_model("error ~ group + (1|image) + (1|annotator)", table, box_cox=True)
    assert fit.transform.power == pytest.approx(expected["boxcox_lambda"], abs=1e-6)
    r = pd.DataFrame(expected["models"]["crossed"]["versus_reference"])
    found = fit.contrasts("group", reference="NoviceContext")
    found = found.set_index(found["level"] + " - " + found["reference"]).loc[r["label"]]
    assert stats.benjamini_hochberg(found["p"]) == pytest.approx(r["p_bh"], abs=1e-6)
    back = found[["back_estimate", "back_low", "back_high"]]
    np.testing.assert_allclose(back, r[["back_estimate", "back_lower", "back_upper"]], rtol=1e-4)


def study(seed=0, pairs=8, sds=(1.0, 0.7), kept=1.0):
    rng = np.random.default_rng(seed)
    cells = pd.MultiIndex.from_product([range(pairs), ["a", "b"], ["p", "q", "r"]])
    table = cells.to_frame(index=False, name=["pair", "condition", "phase"])
    operation = table.index // 3
    intercepts = rng.normal(0, sds[0], pairs)[table["pair"]]
    intercepts += rng.normal(0, sds[1], 2 * pairs)[operation]
    table = table.assign(operation=operation, x=rng.normal(size=len(table)))
    table["y"] = intercepts + rng.normal(size=len(table))
    return table.sample(frac=kept, random_state=seed).sort_index()


def textbook_criterion(table, x, variances):
    v = variances["Residual"] * np.eye(len(table))
    for name in ("pair", "operation"):
        v += variances[name] * np.equal.outer(*[table[name].to_numpy()] * 2)
    y, precision = table["y"].to_numpy(), np.linalg.inv(v)
    information = x.T @ precision @ x
    residual = y - x @ np.linalg.solve(information, x.T @ precision @ y)
    determinants = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
    return determinants + residual @ precision @ residual + (len(y) - 2) * np.log(2 * np.pi)


@given(st.integers(0, 999), st.tuples(*[st.sampled_from([0, 0.3, 3, 100])] * 2))
def test_unbalanced_fits_minimise_the_textbook_criterion(seed, sds):
    table = study(seed, sds=sds, kept=0.7)
    fit = stats.mixed_model("y ~ x + (1|pair) + (1|operation)", table)
    x = np.column_stack([np.ones(len(table)), table["x"]])
    assert fit.converged
    assert fit.reml_criterion == pytest.approx(textbook_criterion(table, x, fit.variances))
    for name, variance in fit.variances.items():
        for moved in (variance * 0.99, variance * 1.01 + 1e-4):
            elsewhere = textbook_criterion(table, x, fit.variances | {name: moved})
            assert elsewhere >= fit.reml_criterion - 1e-7


def test_statsmodels_agrees():
    import statsmodels.formula.api as smf

    table = study(kept=0.85)
    parts = {"operation": "0 + C(operation)"}
    peer = smf.mixedlm("y ~ condition + x", table, "1", parts, groups="pair").fit(gtol=1e-8)
    fit = stats.mixed_model("y ~ condition + x + (1|pair/condition)", table)
    np.testing.assert_allclose(fit.coefficients["estimate"], peer.fe_params, atol=1e-4)
    np.testing.assert_allclose(fit.residuals, peer.resid, atol=1e-4)
    assert fit.variances["condition:pair"] == pytest.approx(peer.vcomp[0], rel=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e9, 0), (1, 1e7)])
def test_units_change_no_test(scale, offset):
    table, formula = study(kept=0.9), "y ~ condition * phase + x + (1|pair) + (1|operation)"
    moved = table.assign(y=table["y"] * scale + offset, x=table["x"] * scale + offset / 100)
    found, expected = (stats.mixed_model(formula, rows).type3 for rows in (moved, table))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5)


def test_other_codings_of_one_model_give_the_same_contrasts():
    table = study(kept=0.9)
    fixed = ["phase * condition", "phase / condition", "0 + phase:condition", "phase*condition - 1"]
    fits = [stats.mixed_model(f"y ~ {terms} + (1|pair)", table) for terms in fixed]
    assert list(fits[1].coefficients["term"])[2:4] == ["phaser", "phasep:conditionb"]
    for fit in fits[1:]:
        pd.testing.assert_frame_equal(
            *(f.contrasts("condition", by="phase") for f in (fit, fits[0]))
        )
    assert fits[1].type3["F"][0] == pytest.approx(fits[0].type3["F"][0])


def test_an_empty_cell_empties_only_what_depends_on_it():
    table = study().query("not (condition == 'b' and phase == 'q')")
    fit = stats.mixed_model("y ~ condition * phase + (1|pair)", table)
    assert fit.aliased == ["conditionb:phaseq"]
    assert list(fit.contrasts("condition", by="phase")["p"].isna()) == [False, True, False]
    assert fit.type3["num_df"].tolist() == pytest.approx([np.nan, np.nan, 1], nan_ok=True)


def test_box_cox_takes_zeros_and_comes_back():
    values = np.array([0, 0.5, 1, 2, 9, 30])
    transform = stats.fit_box_cox(values)
    assert transform.shift == 0.25
    assert transform.invert(transform.apply(values)) == pytest.approx(values)


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("y ~ x + (x|pair)", r"'\(x\|pair\)'"),
        ("y ~ x + (1 + x || pair)", r"'\(1 \+ x \|\| pair\)'"),
        ("log(y) ~ x + (1|pair)", r"'log\(y\)'"),
        ("y ~ I(x^2) + (1|pair)", r"'I\(x\^2\)'"),
        ("y ~ print('run') + (1|pair)", "Functions are not run"),
        ("y ~ x^2 + (1|pair)", r"'\^'"),
        ("y ~ . + (1|pair)", r"'\.'"),
        ("y ~ x", "no random intercept"),
        ("y ~ x + (1|pair", "ends too early"),
        ("y ~ phaze + (1|pair)", "Did you mean 'phase'"),
        ("phase ~ x + (1|pair)", "must be numbers"),
        ("y ~ 1 + (1|x)", "one row per level"),
        ("y ~ phase + (1|phase)", "cannot be told"),
        ("y ~ 1 + (1|operation) + (1|pair:condition)", "cannot be told"),
        ("pair ~ 1 + (1|operation)", "no residual variance"),
        ("y ~ " + "*".join(f"v{i}" for i in range(40)) + " + (1|pair)", "limit"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "limit"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(formula, named):
    with pytest.raises(InputError, match=named):
        stats.mixed_model(formula, study())


@given(st.lists(st.sampled_from([*"ab01+-*:/()|~`", "(1|g)", " "]), max_size=12))
def test_any_text_is_parsed_or_refused(parts):
    try:
        formula = parse_formula("y ~ " + "".join(parts) + " + (1|g)")
    except InputError as error:
        assert error.reason
    else:
        assert ("g",) in formula.random

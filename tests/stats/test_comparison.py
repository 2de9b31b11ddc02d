import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop import stats
from intraop.datamodel.errors import InputError
from intraop.datamodel.settings.design import DesignSettings, Outcome
from intraop.simulate.metrics import PHASES, simulate_metrics


@pytest.fixture
def study():
    return simulate_metrics(metrics=["tar", "ei"], dz={"Calot": -2.5}, seed=3)


def test_a_planted_effect_is_found_with_its_sign_and_nothing_else(study):
    table = stats.compare(study, "Control").table
    assert list(table["phase"]) == [*PHASES, *PHASES]
    assert list(table["metric"].unique()) == ["tar", "ei"]
    found = table[table["p_holm"] < 0.05]
    assert list(found["phase"]) == ["Calot", "Calot"]
    assert (found["ci_low"] < -2.5 * 2**0.5).all() and (found["ci_high"] > -2.5 * 2**0.5).all()
    assert (found["dz"] < 0).all()
    assert table["p_holm"][:7].tolist() == pytest.approx(stats.holm(table["p"][:7]))


@given(st.integers(0, 99), st.sampled_from([7, 22]), st.booleans())
def test_the_order_of_rows_changes_nothing(seed, pairs, paired):
    study = simulate_metrics(pairs, phases=["all"], seed=seed)
    shuffled = study.sample(frac=1, random_state=seed)
    tables = [stats.compare(rows, "control", paired=paired).table for rows in (study, shuffled)]
    pd.testing.assert_frame_equal(*tables)


def test_a_pair_without_a_value_is_listed_with_the_reason(study):
    lost = study.eval("session == 'op004' and phase == 'Clip' and metric == 'tar'")
    study = study.assign(value=study["value"].mask(lost), note=np.where(lost, "no EEG", ""))
    result = stats.compare(study, "control")
    row = result.table.iloc[2]
    kept = study.query("pair != 'pair002' and phase == 'Clip' and metric == 'tar'")
    assert row["n_pairs"] == 11
    assert row["mean_reference"] == pytest.approx(kept.query("condition == 'control'").value.mean())
    ((*place, reason),) = result.exclusions.to_numpy()
    assert place == ["op004", "pair002", "tar", "Clip"]
    assert "no EEG" in reason


def test_each_condition_meets_the_reference_and_a_lone_metric_is_not_compared(study):
    third = study.query("condition == 'control'").assign(
        condition="third", value=lambda t: t.value + 1
    )
    utility = study.query("condition == 'assisted' and metric == 'tar'").assign(metric="utility")
    result = stats.compare(pd.concat([study, third, utility]), "control")
    assert result.table.query("condition == 'third'")["difference"].tolist() == pytest.approx(
        [1] * 14
    )
    assisted = result.table.query("condition == 'assisted'").reset_index(drop=True)
    pd.testing.assert_frame_equal(assisted, stats.compare(study, "control").table)
    assert list(result.exclusions["metric"]) == ["utility"]


def test_too_few_pairs_leave_p_empty_with_a_note():
    (one,) = stats.compare(simulate_metrics(1, phases=["all"]), "control").table.itertuples()
    (five,) = stats.compare(simulate_metrics(5, phases=["all"]), "control").table.itertuples()
    assert np.isnan(one.p) and "too few" in one.note
    assert five.p >= 1 / 16 and np.isnan(five.ci_low) and "too few" in five.note


@pytest.mark.parametrize("analysis", [stats.compare, stats.study_models, stats.leave_one_out])
def test_a_design_is_never_switched_silently(study, analysis):
    for unpaired in (study.drop(columns="pair"), study.assign(pair=study["session"])):
        with pytest.raises(InputError, match="paired = false"):
            analysis(unpaired, "control")
        analysis(unpaired, "control", paired=False)
    with pytest.raises(InputError, match="'pair001' has more than one row"):
        analysis(pd.concat([study, study[:1]]), "control")
    with pytest.raises(InputError, match="Did you mean 'control'"):
        analysis(study, "contrl")


def test_a_declared_unpaired_design_gets_the_two_sample_test(study):
    row = stats.compare(study[14:], "control", paired=False).table.iloc[0]
    assert (row["n_condition"], row["n_reference"]) == (11, 11)
    assert "two-sample" in row["method"]
    assert np.isnan(row["dz"])


def test_one_condition_is_summarised_and_not_compared(study):
    single = study.query("condition == 'assisted'")
    assert stats.compare(single, "control").table.empty
    assert stats.study_models(single, "control").table.empty
    ratings = pd.DataFrame({"metric": "utility", "phase": "Diss", "value": [1, 2, 4, 5, None]})
    (row,) = stats.summarise(ratings).itertuples()
    assert (row.n, row.mean, row.median, row.q1, row.q3) == (4, 3, 3, 1.75, 4.25)
    assert list(stats.summarise(single)["phase"]) == [*PHASES, *PHASES]


def test_primary_outcomes_are_one_family_that_a_lost_outcome_does_not_shrink(study):
    table = stats.compare(study, "control").table
    declared = [("TAR", "calot"), ("ei", "Diss"), ("ipa", "Diss"), ("tar", "Calot")]
    family = stats.primary_outcomes(table, [Outcome(metric=m, phase=p) for m, p in declared])
    assert list(family["metric"]) == ["tar", "ei", "ipa"]
    assert family["p_holm"][0] == 3 * family["p"][0]
    assert np.isnan(family["p_holm"][2]) and "not among" in family["note"][2]
    assert len(stats.primary_outcomes(table, [Outcome(metric="ei")])) == 7


def test_leaving_a_surgeon_out_equals_comparing_the_rest(study):
    study.loc[study["session"] == "op003", "surgeon"] = "S1"
    table = stats.leave_one_out(study, "control")
    rest = study[~study["pair"].isin(study.query("surgeon == 'S1'")["pair"])]
    without = table.query("left_out == 'S1'").drop(columns="left_out")
    pd.testing.assert_frame_equal(without, stats.compare(rest, "control").table)
    assert stats.leave_one_out(study.assign(surgeon="S1"), "control").empty


def test_confounds_are_not_corrected(study):
    table = stats.confounds(study, "control")
    assert "p_holm" not in table
    ratio = table["mean_condition"] / table["mean_reference"]
    assert table["difference_percent"].tolist() == pytest.approx((100 * (ratio - 1)).tolist())


def test_the_methods_text_follows_the_settings():
    design = DesignSettings(reference="control", primary=[{"metric": "tar", "phase": "Calot"}])
    assert "tar in Calot" in stats.stats_methods(design, "default")
    assert "for pair and operation." in stats.stats_methods(design, "default")
    assert "for pair." in stats.stats_methods(design, "published")
    assert "sign-flip" not in stats.stats_methods(DesignSettings(paired=False), "default")

import pandas as pd
import pytest
from typer.testing import CliRunner

from intraop import stats
from intraop.cli.app import app
from intraop.simulate.metrics import simulate_metrics


def run(folder, *options):
    words = ["compare", folder / "metrics.csv", "--reference", "control", *options]
    return CliRunner().invoke(app, [str(word) for word in words])


def test_a_spreadsheets_table_gives_the_python_calls_result(tmp_path):
    study = simulate_metrics(8)[1:]
    typed = study.rename(columns=str.title)
    typed.loc[100, "Condition"] = " CONTROL"
    typed.to_csv(tmp_path / "metrics.csv", sep=";", decimal=",", index=False)
    done = run(tmp_path, "-o", tmp_path / "out.csv", "--exclusions", tmp_path / "left.csv")
    assert done.exit_code == 0
    found, expected = pd.read_csv(tmp_path / "out.csv"), stats.compare(study, "control").table
    pd.testing.assert_frame_equal(found.loc[:, :"p_holm"], expected.loc[:, :"p_holm"])
    assert list(pd.read_csv(tmp_path / "left.csv")["pair"]) == ["pair001"]


@pytest.mark.parametrize(
    ("change", "output", "reason"),
    [
        (lambda t: t.drop(columns="pair"), "out.csv", "--unpaired"),
        (lambda t: t.query("condition == 'control'"), "out.csv", "no metric is under both"),
        (lambda t: t.assign(value="high"), "out.csv", "row 2"),
        (lambda t: t, "metrics.csv", "replace an input"),
    ],
)
def test_bad_tables_are_refused(tmp_path, change, output, reason):
    change(simulate_metrics(3)).to_csv(tmp_path / "metrics.csv", index=False)
    assert reason in str(run(tmp_path, "-o", tmp_path / output).exception)
    assert not (tmp_path / "out.csv").exists()

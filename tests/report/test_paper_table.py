import pandas as pd

from intraop import stats
from intraop.report.paper_table import paper_table

CONTROL = [10.0, 12.0, 14.0, 16.0, 18.0, 20.0]


def metrics(**conditions):
    rows = [
        {"pair": pair, "condition": name, "phase": "calot", "metric": "oa", "value": value}
        for name, values in conditions.items()
        for pair, value in enumerate(values)
    ]
    return pd.DataFrame(rows).assign(unit="µV²")


def test_a_row_as_worked_by_hand():
    # The seventh pair has no control, so it is in neither the mean nor the SD.
    tests = stats.compare(metrics(control=CONTROL, aided=[9, 10, 11, 12, 13, 14, 99]), "control")
    assert paper_table(tests.table).iloc[0].to_dict() == {
        "Metric": "Occipital alpha power (µV²)",
        "Phase": "calot",
        "n": "6",
        "control, mean (SD)": "15.0 (3.7)",
        "aided, mean (SD)": "11.5 (1.9)",
        "Difference [95% CI]": "-3.5 [-6.0, -1.0]",
        "dz": "-1.87",
        "p": "0.031",
        "Holm p": "0.031",
    }


def test_unpaired_groups_and_rows_without_values():
    table = metrics(control=CONTROL, a=[1, 2, 3], b=[float("nan")])
    printed = paper_table(stats.compare(table, "control", paired=False).table)
    assert printed[["n", "a, mean (SD)"]].to_numpy().tolist() == [["6, 3", "2.0 (1.0)"]]
    assert paper_table(stats.compare(table[:6], "control").table).empty

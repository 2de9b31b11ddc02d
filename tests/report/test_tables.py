import io

import numpy as np
import openpyxl
import pandas as pd

from intraop.io.filenames import safe_stem
from intraop.io.tables import read_table, write_csv
from intraop.report.tables import to_latex, to_markdown, to_xlsx

NAMES = ["<b>", "=1+1", "../x", "50%_a", r"a|b\input{c}"]
TABLE = pd.DataFrame({"phase": NAMES, "p": [0.5, 1e-9, np.nan, 0.04999, 1 / 3]})


def test_xlsx_holds_text_and_unrounded_numbers():
    sheet = openpyxl.load_workbook(io.BytesIO(to_xlsx({"t": TABLE})))["t"]
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(n, "s") for n in NAMES]
    assert [cell.value for cell in sheet["B"][1:]] == [0.5, 1e-9, None, 0.04999, 1 / 3]


def test_csv_holds_no_formula_and_reads_back(tmp_path):
    write_csv(TABLE, tmp_path / "t.csv")
    assert "\n=" not in (tmp_path / "t.csv").read_text()
    table = read_table(tmp_path / "t.csv", ["phase"])
    assert table.text("phase").tolist() == NAMES
    np.testing.assert_array_equal(table.numbers("p"), TABLE["p"])


def test_latex_and_markdown_escape():
    latex, markdown = to_latex(TABLE), to_markdown(TABLE)
    assert r"50\%\_a & 0.0500 \\" in latex
    assert r"\input" not in latex
    assert r"| \<b\> | 0.5000 |" in markdown
    assert r"| a\|b\\input{c} | 0.3333 |" in markdown


def test_file_names_are_safe_and_distinct():
    stems = [safe_stem(name) for name in [*NAMES, "op1", "OP1", "op 1", "con", "手術", "a" * 300]]
    assert len({stem.lower() for stem in stems}) == len(stems)
    assert all(0 < len(stem) < 64 and not set(stem) & set('./\\<>:"|?*') for stem in stems)
    assert safe_stem("op1") == "op1"

import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intraop.datamodel.errors import InputError
from intraop.io.tables import read_table, read_text, write_csv


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "a.csv", ["name", "value"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_saved_forms(tmp_path, encoding, separator):
    rows = [["Operation 7"], [], [" Name ", "VALUE"], ["Größe", '"1,5"'], ["", ""], ["µ", "NA"]]
    read = table(tmp_path, "\r\n".join(map(separator.join, rows)), encoding)
    assert read.text("name").to_dict() == {4: "Größe", 6: "µ"}
    assert read.numbers("value").dropna().to_dict() == {4: 1.5}


@given(st.text("−µμ°±×é€–’ßñ¿", min_size=1, max_size=3))
def test_sound_utf8_is_never_taken_for_another_encoding(tmp_path_factory, symbols):
    path, text = tmp_path_factory.getbasetemp() / "a.txt", f"time_s,y\n0,0.25\n0.06,{symbols}0.05\n"
    path.write_bytes(text.encode())
    assert read_text(path) == text


def test_what_cannot_be_seen_makes_no_difference(tmp_path):
    names = ["Pre\u0301p", "Prép\0", "\u200bPrép", "\x1b[32mPrép\x1b[0m", "Prép\u00a0"]
    read = table(tmp_path, "name,value\n" + "".join(f"{name},1\n" for name in names))
    assert set(read.text("name")) == {"Prép"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1\nb,2\nTotal,3", "row 4: .* totals"),
        ("a,1,5", "row 2 has more cells"),
        ('a,"1,234"', "row 2: .* decimals or thousands"),
        ("a,1_000", "row 2: .* plain number"),
        ("a,1e999", "row 2: .* plain number"),
    ],
)
def test_doubtful_rows_are_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        table(tmp_path, f"name,value\n{rows}").numbers("value")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_written_tables_read_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "a.csv"
    write_csv(pd.DataFrame({"name": "=1+1", "value": values}), path)
    read = read_table(path, ["name", "value"])
    assert read.numbers("value").tolist() == values and set(read.text("name")) == {"=1+1"}


def test_a_workbook_that_unpacks_too_far_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(100_000_000))
    with pytest.raises(InputError, match="unpacks to 100 MB"):
        read_table(tmp_path / "a.xlsx", ["name"])

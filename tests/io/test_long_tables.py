import pandas as pd
import pytest

from intraop import InputError
from intraop.io.long_tables import read_long_table
from intraop.io.tables import read_table

ROWS = "".join(f"{n / 8},{n % 7 or ''},ok\n" for n in range(1200))


def outcome(read, path):
    try:
        table = read(path, ["time_s", "x"])
        columns = [table.numbers("time_s"), table.numbers("x"), table.text("status")]
    except InputError as error:
        return error.reason
    return pd.concat(columns, axis=1).to_csv()


@pytest.mark.parametrize(
    "late",
    [
        *["", "\n,,\n", "9,n/a,ok\n", "9,-,\n", "9,inf,ok\n", "9,abc,ok\n", "9,1,ok,extra\n"],
        *["9,1,ok,,\n", "9\n", '9,"1,5",ok\n', " 9 , 1 , lost \n", "Total,3,\n", "9,1,é\n"],
        *["9,True,ok\n", "9,1e", ",,remark\n"],
    ],
)
@pytest.mark.parametrize("title, encoding", [("", "utf-8-sig"), ("Track\n\n", "cp1252")])
def test_the_quick_way_equals_the_careful_one(tmp_path, late, title, encoding):
    path = tmp_path / "track.csv"
    path.write_text(f"{title}Time (s),x,status\n{ROWS}{late}", encoding=encoding)
    assert outcome(read_long_table, path) == outcome(read_table, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plain_numbers_are_never_held_as_text(tmp_path, encoding):
    path = tmp_path / "track.csv"
    path.write_text(f"Track\n\ntime_s,x,status\n{ROWS}", encoding=encoding, newline="\r\n")
    table = read_long_table(path, ["time_s"])
    assert [table.is_numeric(name) for name in table.cells] == [True, True, False]
    assert table.cells.loc[12].tolist() == [1.0, 1.0, "ok"]

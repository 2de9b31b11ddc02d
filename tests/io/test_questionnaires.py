from itertools import combinations

import numpy as np
import pytest

from intraop.datamodel.errors import InputError
from intraop.datamodel.questionnaires import DIMENSIONS, SurgTlx
from intraop.datamodel.settings.questionnaires import SurgTlxSettings, UtilitySettings
from intraop.io.questionnaires import read_surg_tlx, read_utility
from intraop.workload.surg_tlx import surg_tlx_measures

SCALE = SurgTlxSettings(scale=(0, 20))
RATED = "session," + ",".join(DIMENSIONS)
WEIGHED = RATED + "".join(f",{name}_weight" for name in DIMENSIONS)
PAIRS = list(combinations(DIMENSIONS, 2))
CHOSEN = RATED + "".join(f",{a}_vs_{b}" for a, b in PAIRS)
NUMBERED = RATED + "".join(f",Choice {number}" for number in range(1, 16))
WINNERS = ",".join(DIMENSIONS[first] for first, _ in PAIRS)
GOOD = "op1,20,10,5,8,0,2"
ANSWER = SurgTlx((20, 10, 5, 8, 0, 2), (5, 4, 3, 2, 1, 0))


def read(tmp_path, text, settings=SCALE, reader=read_surg_tlx, **options):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8")
    return reader(tmp_path / "table.csv", settings, **options)


@pytest.mark.parametrize(
    "text",
    [
        f"{WEIGHED}\n{GOOD},5,4,3,2,1,0",
        f"{WEIGHED},mental_weighted,comment\n{GOOD},5,4,3,2,1,,100,fine\nop2",
        f"{CHOSEN}\n{GOOD},{WINNERS}",
        f"{NUMBERED}\n{GOOD},{WINNERS.upper()}",
        "Workload\n\nSession;"
        + ";".join(f"Weight: {name}" for name in DIMENSIONS.values())
        + "".join(f";{name} (0-20)" for name in DIMENSIONS.values())
        + "\nop1;5;4;3;2;1;0;20,0;10;5;8;0;2",
    ],
)
def test_every_way_of_typing_it_gives_the_same_answers(tmp_path, text):
    assert read(tmp_path, text) == {"op1": ANSWER}


def test_scores_by_hand():
    scores = {m.metric: m.value for m in surg_tlx_measures(ANSWER.ratings, ANSWER.weights)}
    assert scores["surg_tlx"] == pytest.approx((100 + 40 + 15 + 16) / 15)
    assert scores["surg_tlx_unweighted"] == 7.5
    assert (scores["surg_tlx_physical"], scores["surg_tlx_physical_weighted"]) == (10, 40)
    assert len(scores) == 14


def test_what_was_not_answered_is_empty_with_the_reason(tmp_path):
    answer = read(tmp_path, f"{RATED}\nop1,20,,5,8,0,2")["op1"]
    scores = {m.metric: m for m in surg_tlx_measures(answer.ratings, answer.weights)}
    assert np.isnan(scores["surg_tlx_unweighted"].value)
    assert "physical" in scores["surg_tlx_unweighted"].note
    assert "no choices or weights" in scores["surg_tlx_mental_weighted"].note
    assert scores["surg_tlx_mental"].value == 20


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{RATED}\n{GOOD}\nop2,21,1,1,1,1,1", "row 3: 'mental' is 21, off the declared scale"),
        (f"{RATED}\nop1,1,1,high,1,1,1", "row 2: 'temporal' is 'high'"),
        (f"{WEIGHED}\n{GOOD},5,4,3,2,0,0", "row 2: the weights sum to 14"),
        (f"{WEIGHED}\n{GOOD},6,3,3,2,1,0", "row 2: the weight of 'mental' is 6"),
        (f"{WEIGHED}\n{GOOD},4.5,4.5,3,2,1,0", "row 2: the weight of 'mental' is 4.5"),
        (f"{CHOSEN}\n{GOOD}" + ",mental" * 15, "row 2: 'physical_vs_temporal' is 'mental'"),
        (f"{CHOSEN}\n{GOOD},mental", "row 2: 'mental_vs_temporal' is empty"),
        (f"{NUMBERED}\n{GOOD}" + ",mental" * 15, "row 2: 'mental' is chosen 15 times"),
        (
            f"{WEIGHED}{CHOSEN.removeprefix(RATED)}\n{GOOD},4,5,3,2,1,0,{WINNERS}",
            "row 2: .* but the choices give",
        ),
        (f"{RATED}\n{GOOD}\n{GOOD.upper()}", "row 3: session 'op1' has answered already"),
        (f"{RATED}\nop9,1,1,1,1,1,1", "row 2: the study has no session 'op9'"),
        (f"{RATED},mental_weight\n{GOOD},5", "no column 'physical_weight'"),
        (f"{RATED},choice_1\n{GOOD},mental", "one for each of the 15"),
        (f"{RATED},Mental demand\n{GOOD},3", "mean the same"),
    ],
)
def test_a_bad_questionnaire_is_refused(tmp_path, text, reason):
    with pytest.raises(InputError, match=reason):
        read(tmp_path, text, sessions=["op1", "op2"])


def test_the_scale_must_be_declared(tmp_path):
    with pytest.raises(InputError, match=r"under \[surg_tlx\]"):
        read(tmp_path, f"{RATED}\n{GOOD}", SurgTlxSettings())
    with pytest.raises(ValueError, match="lowest rating and then"):
        SurgTlxSettings(scale=(20, 0))


def test_utility_ratings(tmp_path):
    def utility(rows):
        scale = UtilitySettings(scale=(1, 5))
        return read(
            tmp_path, f"Session,Phase,Rating\n{rows}", scale, read_utility, sessions=["op1"]
        )

    table = utility("OP1,Calot,5\nop1,Diss,")
    assert table.iloc[0].tolist() == ["op1", "Calot", 5]
    assert np.isnan(table["rating"][1])
    with pytest.raises(InputError, match="row 3: 'rating' is 0"):
        utility("op1,Calot,5\nop1,Diss,0")
    with pytest.raises(InputError, match=r"row 3: .* already"):
        utility("op1,Calot,5\nop1,calot,4")

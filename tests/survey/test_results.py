import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from typer.testing import CliRunner

from intraop.cli.app import app
from intraop.datamodel.errors import InputError
from intraop.survey import preferences, read_votes
from intraop.survey.results import clustered_interval
from intraop.survey.store import QUESTIONS

HEADER = "respondent,comparison,question,preferred\n"


def results(source, folder, *options):
    words = ["survey", "results", str(source), "-o", str(folder / "out.csv"), *options]
    CliRunner().invoke(app, words, catch_exceptions=False)
    assert "odds" in (folder / "out.svg").read_text(encoding="utf-8")
    return pd.read_csv(folder / "out.csv")


def test_the_published_counts_give_the_published_odds(tmp_path):
    counts = iter([216, 136, 150, 211, 212, 173])
    rows = [
        f"r{vote % 28},{comparison},{question},{int(vote < count)}\n"
        for comparison in ("original", "tracking")
        for question, count in zip(QUESTIONS, counts, strict=False)
        for vote in range(280)
    ]
    (tmp_path / "votes.csv").write_text(HEADER + "".join(rows))
    table = results(tmp_path / "votes.csv", tmp_path)
    assert list(table)[:6] == ["comparison", "question", "votes", "total", "odds", "p"]
    assert table.votes.tolist() == [216, 136, 150, 211, 212, 173]
    assert table.odds.round(2).tolist() == [3.38, 0.94, 1.15, 3.06, 3.12, 1.62]
    assert table.p.round(3).tolist() == [0, 0.676, 0.256, 0, 0, 0]


def test_results_come_from_a_survey_without_its_tokens(survey, tmp_path):
    (token,) = survey.invite(1)
    survey.register(survey.respondent(token), 3, "Junior doctor")
    person = survey.respondent(token)
    for pair in survey.pairs().query("version == @person.version").itertuples():
        survey.answer(person, pair.position, dict.fromkeys(QUESTIONS, pair.candidate_side))
    table = results(survey.database.parent, tmp_path, "--votes", str(tmp_path / "votes.csv"))
    assert (table.votes == 2).all() and (table.total == 2).all()
    assert table.ci_low.isna().all()
    assert token not in (tmp_path / "votes.csv").read_text()
    assert results(tmp_path / "votes.csv", tmp_path).equals(table)


@pytest.mark.parametrize("people, share", [(8, 0.5), (28, 0.5), (28, 0.77)])
def test_the_interval_covers_when_respondents_differ(people, share):
    rng = np.random.default_rng(0)
    counts = rng.binomial(10, rng.beta(2 * share, 2 * (1 - share), (400, people)))
    low, high = np.transpose([clustered_interval(row, np.full(people, 10)) for row in counts])
    assert 0.93 <= np.mean((low < share) & (share < high)) <= 0.99


def test_the_interval_lies_between_counting_votes_and_counting_people():
    by_vote = binomtest(140, 280).proportion_ci()
    low, high = clustered_interval(np.full(28, 5), np.full(28, 10))
    assert by_vote.low - 0.01 < low < by_vote.low and high > by_vote.high
    by_person = binomtest(28, 28).proportion_ci()
    assert clustered_interval(np.full(28, 10), np.full(28, 10)) == pytest.approx(by_person)


def test_votes_as_typed(tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text(HEADER + "A,x,Zoom,TRUE\na,X,zoom,0\nB,x,zoom,\nC,x,zoom,1.0\n")
    (row,) = preferences(read_votes(path)).itertuples()
    assert (row.votes, row.total, row.respondents) == (2, 3, 2)
    path.write_text(HEADER + "A,x,zoom,1\nA,x,zoom,2\n")
    with pytest.raises(InputError, match="row 3: 'preferred' is '2'"):
        read_votes(path)
    path.write_text(HEADER)
    with pytest.raises(InputError, match="no votes"):
        preferences(read_votes(path))


def test_serving_without_the_extra_says_what_to_install(built, monkeypatch):
    monkeypatch.setitem(sys.modules, "waitress", None)
    monkeypatch.delitem(sys.modules, "intraop.survey.server", raising=False)
    with pytest.raises(InputError, match=r"\.\[survey\]"):
        CliRunner().invoke(app, ["survey", "serve", str(built)], catch_exceptions=False)

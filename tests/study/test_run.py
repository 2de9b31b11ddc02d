import json
import re
import zipfile

import cv2
import joblib
import numpy as np
import pandas as pd
import pytest
from small_study import SETTINGS, edit_sessions, intraop

from intraop import InputError, Study
from intraop.study.workers import Workers


def run(folder):
    return Study.load(folder).run(jobs=1)


def table(folder, name):
    return pd.read_csv(folder / "results" / f"{name}.csv")


def test_the_results_folder_has_its_files_and_columns(folder, no_figures):
    recordings = {path: path.read_bytes() for path in folder.glob("op*/**/*") if path.is_file()}
    assert not run(folder).problems
    columns = {
        "metrics": "session pair condition phase metric value unit valid_s note",
        "comparisons": "metric phase condition reference n_pairs mean_condition mean_reference "
        "difference ci_low ci_high dz p p_holm",
        "sync": "session stream segment method offset_s drift_ppm error_s",
    }
    for name, expected in columns.items():
        assert list(table(folder, name))[: len(expected.split())] == expected.split()
    for name in ("report.html", "methods.md", "tables.xlsx", "tables/comparisons.tex"):
        assert (folder / "results" / name).stat().st_size
    assert (table(folder, "comparisons").query("metric == 'tar'")["difference"] < 0).all()
    assert "(1|operation)" in table(folder, "models")["formula"][0]
    assert recordings == {p: p.read_bytes() for p in folder.glob("op*/**/*") if p.is_file()}


def test_the_published_protocol_is_named_and_has_the_pair_intercept_alone(folder, no_figures):
    (folder / "study.toml").write_text('protocol = "Published"\n' + SETTINGS)
    run(folder)
    assert table(folder, "models")["formula"][0].endswith("phase + (1|pair)")
    assert "<b>published</b>" in (folder / "results" / "report.html").read_text("utf-8")


def test_a_failed_session_is_reported_and_the_others_finish(folder):
    (folder / "op2" / "eeg.vhdr").write_text("not a header")
    edit_sessions(folder, "op5", gaze="moved away")
    done = intraop("run", folder, "--jobs", 1)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "Failed: op2, eeg" in done.stderr
    assert "Failed: op5, gaze" in done.stderr
    tests = table(folder, "comparisons").set_index(["metric", "phase"])["n_pairs"]
    assert tests["tar", "early"] == tests["pupil_mm", "early"] == 2
    dropped = table(folder, "exclusions").query("metric == 'tar' and phase == 'early'")
    assert dropped["reason"].str.contains("pair left out").any()


def test_three_conditions_are_each_compared_with_the_reference(folder):
    for number in range(6):
        edit_sessions(folder, f"op{number}", pair=number // 3, condition="abc"[number % 3])
    with pytest.raises(InputError, match=r"\[design\] reference"):
        Study.load(folder).compare()
    (folder / "study.toml").write_text(SETTINGS + '[design]\nreference = "B"\n')
    tests = Study.load(folder).compare()
    assert set(zip(tests["condition"], tests["reference"], strict=True)) == {("a", "b"), ("c", "b")}


def test_an_unpaired_design_must_be_declared(folder, no_figures):
    edit_sessions(folder, pair="")
    with pytest.raises(InputError, match="paired = false"):
        run(folder)
    (folder / "study.toml").write_text(SETTINGS + "[design]\npaired = false\n")
    assert run(folder).tables["comparisons"]["n_condition"].iloc[0] == 3


@pytest.mark.parametrize("rows", ["session,eeg\nop0,op0/eeg.vhdr", "session\nop0"])
def test_one_session_without_a_design_is_an_ordinary_study(folder, rows):
    (folder / "sessions.csv").write_text(rows)
    (folder / "decisions" / "sync_points.csv").unlink()
    assert not run(folder).problems
    assert table(folder, "comparisons").empty
    assert len(table(folder, "metrics")) == (3 if "eeg" in rows else 0)


def test_phases_keep_their_order_and_spelling_when_a_session_lacks_one(folder):
    (folder / "short.csv").write_text("phase,start_s,end_s\nLATE ,55,95\n")
    edit_sessions(folder, "op0", phases="short.csv")
    tests = Study.load(folder).compare().query("metric == 'tar'")
    assert tests[["phase", "n_pairs"]].to_numpy().tolist() == [["early", 2], ["LATE", 3]]


def test_old_results_go_and_the_users_own_files_stay(folder, no_figures):
    run(folder)
    (folder / "results" / "mine.csv").write_text("kept")
    edit_sessions(folder, condition="")
    run(folder)
    assert not (folder / "results" / "models.csv").exists()
    assert (folder / "results" / "mine.csv").read_text() == "kept"


def test_a_bad_questionnaire_is_refused_by_row_before_any_work(folder):
    (folder / "utility.csv").write_text("session,phase,rating\nop1,early,4\nop1,late,9\n")
    (folder / "study.toml").write_text(SETTINGS + "[utility]\nscale = [1, 5]\n")
    with pytest.raises(InputError, match=r"utility\.csv: row 3"):
        Study.load(folder)


def shared_text(folder):
    texts = {}
    for path in filter(lambda path: path.is_file(), (folder / "results").rglob("*")):
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                texts[path] = "".join(book.read(name).decode() for name in book.namelist())
        else:
            texts[path] = path.read_text("utf-8")
    return texts


def test_odd_names_stay_text_and_private_details_stay_out(folder):
    names = ["<b>x", "=1+1", "../x", "50%_a", "$a^$", "Müller 手術"]
    for number in range(6):
        own = (folder / f"op{number}").rename(folder / f"Zebedee_1987-06-05_{number}")
        header = own / "eeg.vhdr"
        header.write_text(header.read_text("utf-8") + "\n[Comment]\nZebedee\n", "utf-8")
        with (own / "eeg.vmrk").open("a") as markers:
            markers.write("Mk9=Comment,Zebedee 1987-06-05,500,1,0\n")
        about = json.loads((own / "glasses" / "recording.g3").read_text())
        about |= {"name": "Zebedee", "created": "1987-06-05T10:00:00Z"}
        (own / "glasses" / "recording.g3").write_text(json.dumps(about))
        paths = {"eeg": str(header), "gaze": str(own / ("gone" if number == 5 else "glasses"))}
        edit_sessions(folder, f"op{number}", **paths, surgeon=f"Dr Zebedee {number // 2}")
    sessions = pd.read_csv(folder / "sessions.csv").assign(session=names)
    sessions.replace({"assisted": "<i>$"}).to_csv(folder / "sessions.csv", index=False)
    points = pd.read_csv(folder / "decisions" / "sync_points.csv").assign(session=names)
    points.to_csv(folder / "decisions" / "sync_points.csv", index=False)
    (folder / "phases.csv").write_text("phase,start_s,end_s\n<script>,10,50\n@50%_a,55,95\n")

    assert [problem.session for problem in run(folder).problems] == [names[5]]
    texts = shared_text(folder)
    for path, text in texts.items():
        for private in ("Zebedee", "1987-06-05", "19870605", str(folder.parent)):
            assert private not in text, path
        if path.suffix in (".html", ".svg"):
            assert not any(markup in text for markup in ("<b>x", "<i>$", "<script")), path
    assert "&lt;script&gt;" in texts[folder / "results" / "report.html"]
    assert "<f>" not in texts[folder / "results" / "tables.xlsx"]
    assert "\n=1+1" not in texts[folder / "results" / "metrics.csv"]
    assert sorted(path.name for path in folder.parent.iterdir()) == ["study"]
    assert len(list((folder / "results" / "figures").glob("spectra.*"))) == 6


def test_eegmat_gives_the_reference_values(data, tmp_path, no_figures):
    rows = [
        {"session": path.stem, "pair": path.stem[:9], "eeg": path}
        | {"condition": "rest" if path.stem.endswith("_1") else "arithmetic"}
        for path in sorted((data / "eeg" / "eegmat").glob("Subject*.edf"))
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "sessions.csv", index=False)
    (tmp_path / "study.toml").write_text('[design]\nreference = "rest"\n[eeg]\nclean = false\n')
    tar = run(tmp_path).tables["comparisons"].set_index("metric").loc["tar"]
    np.testing.assert_allclose([tar["difference"], tar["dz"]], [0.283, 0.621], rtol=0.02)
    assert tar["p"] < 0.05


def test_the_references_are_the_works_that_the_methods_cite(folder, no_figures):
    run(folder)
    text, listed = (folder / "results/methods.md").read_text("utf-8").split("## References")
    cited = set(re.findall(r"([\w-]+)(?: et al\.|–Shen)", text))
    assert {"Duchowski", "Chao"} <= cited
    assert set(re.findall(r"^([\w-]+)", listed, re.MULTILINE)) == cited


def test_jobs_share_out_the_threads_for_video():
    threads = [n for _, n in Workers(jobs=2).map(lambda _: cv2.getNumThreads(), range(4))]
    assert set(threads) == {max(1, joblib.cpu_count() // 2)}

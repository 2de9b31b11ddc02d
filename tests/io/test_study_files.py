from intraop.io.sessions import read_sessions
from intraop.io.settings import read_settings


def test_sessions_as_they_get_saved_and_pasted(tmp_path):
    path = tmp_path / "sessions.csv"
    path.write_text(
        "```csv\nsession,pair,condition,gaze_to_scene_s\n"
        "a,1.0,control.,0.05 s\nb,1,assisted,\nc,1.10,Control,0.1\n```\n"
    )
    rows, faults = read_sessions(path)
    assert not faults
    assert [(row.pair, row.condition, row.gaze_to_scene_s) for row in rows] == [
        ("1", "control", 0.05),
        ("1", "assisted", None),
        ("1.10", "control", 0.1),
    ]


def test_settings_with_what_an_editor_does_not_show(tmp_path):
    path = tmp_path / "study.toml"
    path.write_bytes("```toml\nseed =\u00a03\r[eeg]\r\nclean = false\n```\n".encode())
    settings = read_settings(path)
    assert (settings.seed, settings.eeg.clean) == (3, False)

"""An EEG that paused for a time that its file does not state."""

from dataclasses import replace

import numpy as np
import pytest
from recording_files import eeg_uv, write_brainvision
from two_clocks import operation

from intraop import Study
from intraop.datamodel import SampleRun
from intraop.io import read_eeg
from intraop.study.timeline import extended

JOIN_S = 900.0


def closed_up(session, pause_s):
    """As a reader gives it: the time after the pause follows straight on."""

    def closed(time_s):
        return np.where(time_s >= JOIN_S, time_s - pause_s, time_s)

    eeg = session.eeg
    runs = (eeg.runs[0], SampleRun(0, 0, JOIN_S, eeg.runs[1].end_s - pause_s, adrift=True))
    eeg = replace(eeg, runs=runs, markers=eeg.markers.assign(time_s=closed(eeg.markers.time_s)))
    return replace(session, eeg=eeg, eeg_blinks_s=closed(session.eeg_blinks_s))


def errors_s(session, pause_s, points=None):
    """The worst error before the pause and after it, and whether the pause has no EEG time."""
    clock = extended(closed_up(session, pause_s).sync(points).clock, [], [JOIN_S])
    gaze_s = np.arange(0.5, 1800)
    true_s, found_s = session.true_eeg_s(gaze_s), clock.convert(gaze_s)
    before, after = true_s < JOIN_S - 1, true_s > JOIN_S + pause_s + 1
    assert np.isnan(found_s[(true_s > JOIN_S + 1) & (true_s < JOIN_S + pause_s - 1)]).all()
    return np.abs(found_s - true_s)[before], np.abs(found_s - true_s + pause_s)[after]


@pytest.mark.parametrize("edges", ["none", "rising"])
@pytest.mark.parametrize("pause_s", [0.7, 47.0, 120.0])
def test_each_side_is_matched_by_its_own_blinks(edges, pause_s):
    session = operation(2, edges=edges, eeg_pause=(JOIN_S, JOIN_S + pause_s, 0))
    before_s, after_s = errors_s(session, pause_s)
    assert max(before_s.max(), after_s.max()) < 0.05


def test_regular_pulses_do_not_bridge_the_pause_but_a_point_does():
    # Six periods of the pulses, so that they seem to run straight on.
    session = operation(3, edges="rising", blinks_per_min=0, eeg_pause=(JOIN_S, JOIN_S + 60.4, 0))
    before_s, after_s = errors_s(session, 60.4)
    assert before_s.max() < 0.005
    assert np.isnan(after_s).all()
    point = [1500.0], [session.true_eeg_s(np.array(1500.0)) - 60.4 + 0.5]
    assert np.concatenate(errors_s(session, 60.4, point)).max() < 0.005


def test_a_later_date_does_not_tie_its_part_to_an_undated_one(tmp_path):
    dates = {1: "20250603093000000000", 251: "", 501: "20250603093100000000"}
    dates[751] = "20250603093110000000"
    markers = [f"New Segment,,{at},1,0,{date}" for at, date in dates.items()]
    eeg = read_eeg(write_brainvision(tmp_path / "a.vhdr", eeg_uv(), markers=markers))
    assert eeg.pieces == ((0, 1), (1, 2), (60, 71))


@pytest.mark.parametrize("clock", ["gaze", "video"])
def test_a_phase_after_the_pause_waits_for_its_own_point(folder, clock):
    with (folder / "op0" / "eeg.vmrk").open("a") as file:
        file.write(f"\nMk99=New Segment,,{45 * 250 + 1},1,0\n")
    (folder / "phases.csv").write_text("phase,start_s,end_s\nearly,5,35\nlate,60,85\n")
    (folder / "study.toml").write_text(f'[clocks]\nphases = "{clock}"\n[eeg]\nclean = false\n')
    points = f"session,stream,time_s,other_stream,other_time_s\nop0,{clock},3,eeg,10\n"
    (folder / "decisions" / "sync_points.csv").write_text(points)
    tar = Study.load(folder)["op0"].metrics().query("metric == 'tar'").set_index("phase")
    assert tar.value.notna().to_dict() == {"early": True, "late": False}
    assert "Add a sync point" in tar.note["late"]

    (folder / "decisions" / "sync_points.csv").write_text(f"{points}op0,{clock},70,eeg,57\n")
    phases = Study.load(folder)["op0"].phases("eeg")
    assert phases["early"].bounds_s == pytest.approx(np.array([[12, 42]]))
    assert phases["late"].bounds_s == pytest.approx(np.array([[47, 72]]))

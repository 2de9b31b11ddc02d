"""Interrupted, crowded and distributed runs give an undisturbed run's results."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from small_study import command, edit_sessions, intraop

from intraop import Study

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")


def tables(folder):
    return {path.name: path.read_bytes() for path in (folder / "results").glob("*.csv")}


@pytest.fixture(scope="module")
def finished(pristine_study, tmp_path_factory):
    """A study whose results came from one process, undisturbed."""
    folder = shutil.copytree(pristine_study, tmp_path_factory.mktemp("finished") / "study")
    (folder / "study.toml").write_text('[clocks]\nphases = "eeg"\n')
    edit_sessions(folder, gaze="")
    assert not Study.load(folder).run(jobs=1).problems
    return folder


@pytest.fixture
def again(finished, tmp_path):
    """The same study with its results and figures, and every session still to compute."""
    folder = shutil.copytree(finished, tmp_path / "study")
    shutil.rmtree(folder / ".cache" / "sessions")
    return folder


def wait_for(condition, process=None):
    deadline_s = time.monotonic() + 300
    while not condition() and (process is None or process.poll() is None):
        assert time.monotonic() < deadline_s
        time.sleep(0.002)


def start(folder):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command("run", folder, "--jobs", 1), **quiet)


def test_kills_damage_nothing(finished, again):
    delays_s = np.random.default_rng(0).uniform(0, 0.02, 3)
    marks = [".cache/sessions/op1/cleaned_eeg", ".cache/sessions/op4/eeg_measures", "results/.p*/*"]
    for mark, delay_s in zip(marks, delays_s, strict=True):
        process = start(again)
        wait_for(lambda mark=mark: any(again.glob(mark)), process)
        time.sleep(delay_s)
        process.kill()
        process.wait()
        assert tables(again) == tables(finished)
    assert not Study.load(again).run(jobs=1).problems
    assert tables(again) == tables(finished)
    assert not list(again.glob("results/.p*"))


def test_a_full_disk_leaves_the_earlier_results(finished, again):
    import resource

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    done = intraop("run", again, "--jobs", 1, preexec_fn=limit)
    assert done.returncode == 1
    assert "disk space" in done.stderr
    assert "Traceback" not in done.stderr
    assert tables(again) == tables(finished)
    assert not Study.load(again).run(jobs=1).problems
    assert tables(again) == tables(finished)


def test_a_second_run_is_refused_while_the_first_goes_on(finished, again):
    first = start(again)
    wait_for((again / ".cache" / "sessions").exists, first)
    first.send_signal(signal.SIGSTOP)
    second = intraop("run", again)
    first.send_signal(signal.SIGCONT)
    assert (first.wait(), second.returncode) == (0, 1)
    assert "another run" in second.stderr
    assert tables(again) == tables(finished)


def test_sessions_prepared_apart_are_only_combined(finished, again, caplog):
    study = Study.load(again)
    study.prepare([session.name for session in study], jobs=2)
    with caplog.at_level("INFO", "intraop"):
        study.run(jobs=1)
    assert not [message for message in caplog.messages if not message.startswith("files/")]
    assert tables(again) == tables(finished)


def test_a_session_that_kills_its_worker_fails_alone(again):
    study = Study.load(again)
    doomed = study["op2"].cleaned_eeg().data_uv[0, 100]

    def fatal(eeg, within):
        return os._exit(1) if eeg.data_uv[0, 100] == doomed else 1.0

    study.add_metric("fatal", fatal, stream="eeg")
    results = study.prepare(["op1", "op2", "op3"], jobs=2)
    assert [bool(result.problems) for result in results] == [False, True, False]


def test_a_cluster_that_loses_a_worker(finished, again):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        victim = cluster.workers[0].pid

        def kill_midway():
            wait_for(lambda: any(again.glob(".cache/sessions/*/eeg_measures")))
            os.kill(victim, signal.SIGKILL)

        killer = threading.Thread(target=kill_midway)
        killer.start()
        results = Study.load(again).run(scheduler=cluster.scheduler_address)
        killer.join()
        assert cluster.workers[0].pid != victim
    assert not results.problems
    assert tables(again) == tables(finished)

"""Run the manual's shell, Python and R examples as they are written, on simulated files.

    python tests/manual/run.py FOLDER [PAGE ...] [--steps N]

Each page gets a new folder in FOLDER, holding the files that its examples name. This needs every
extra, R with coin, lmerTest and emmeans, and for `cluster` SLURM and dask-jobqueue. Installing,
testing and benchmarks are left out. Training takes an hour on a CPU unless --steps shortens it.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil
from inputs import INPUTS

from intraop.survey.store import QUESTIONS, Survey

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
_BLOCK = re.compile(r"^```(sh|console|python|r)\n(.*?)^```|^    (intraop [^\n]*)", re.M | re.S)
_LEFT_OUT = re.compile(r"(pip|uv|bash \.ci|python benchmarks)\b")
_R_FOLDERS = {"annotations": "example/evaluation", "statistics": "study/results"}


def examples(page):
    """(language, code) in order. A page's Python blocks are one script, which comes last."""
    script = ""
    for language, code, indented in _BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            script += code
        elif language == "r" or "sbatch" in code.lower():
            yield language, code
        else:
            lines = (code or indented).replace("\\\n", "").replace("$ ", "").splitlines()
            yield from (("sh", line) for line in lines if not _LEFT_OUT.match(line))
    if script:
        yield "python", script


def shortened(code, steps):
    code = re.sub(r"intraop (train \w+|evaluate anchors)", rf"\g<0> --steps {steps}", code)
    return code.replace("HotspotTraining(", f"HotspotTraining(steps={steps}, ")


def run(language, code, folder):
    if code.startswith("#!"):
        (folder / "sessions.sh").write_text(code)
        return 0
    if language == "r":
        folder /= _R_FOLDERS[folder.name]
    if language == "python" and folder.name == "survey":  # it builds the same survey again
        (folder / "survey").rename(folder / "first")
    program = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"], "r": ["Rscript", "-e"]}
    with dask_cluster() if "--scheduler" in code else nullcontext():
        process = psutil.Popen([*program[language], code], cwd=folder)
        if re.search(r"\bserve\b", code):
            answer_then_interrupt(process, folder / "survey")
        status = process.wait()
    if "sbatch" in code:
        while subprocess.check_output(["squeue", "--me", "--noheader"]):
            time.sleep(1)
        return status or not (folder / "my-study/results/report.html").exists()
    return status


def answer_then_interrupt(server, folder):
    while server.poll() is None and not any(c.status == "LISTEN" for c in server.net_connections()):
        time.sleep(0.2)
    survey = Survey(folder)
    for token in survey.respondents()["token"][:3]:
        survey.register(survey.respondent(token), 5, "Other")
        survey.answer(survey.respondent(token), 1, dict.fromkeys(QUESTIONS, "left"))
    time.sleep(1)
    server.send_signal(signal.SIGINT)


@contextmanager
def dask_cluster():
    from dask.distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_port=8786, dashboard_address=None
    ):
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("pages", nargs="*", default=list(PAGES))
    parser.add_argument("--steps", type=int)
    options = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    failed = []
    for name in sorted(options.pages, key="framing".__eq__):  # framing needs hotspot's model
        folder = options.folder.resolve() / name
        folder.mkdir(parents=True)
        if name in INPUTS:
            INPUTS[name](folder)
        for language, code in examples(PAGES[name]):
            code = code.replace("/path/to/copied/cards", "cards")
            code = shortened(code, options.steps) if options.steps else code
            title = f"{name}: {code.splitlines()[0] if language == 'sh' else language}"
            print(f"\n## {title}", flush=True)
            if run(language, code, folder):
                failed.append(title)
    print("\nFailed:", *failed or ["none"], sep="\n")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

"""Imports point one way, and the light commands stay light."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import intraop

ROOT = Path(intraop.__file__).parent
LEVELS = [
    {"cli"},
    {"study", "training", "survey", "simulate"},
    {"report", "io", "workload", "gaze", "alignment", "affordance", "stats"},
    {"vision"},
    {"datamodel"},
]
LEVEL = {package: level for level, packages in enumerate(LEVELS) for package in packages}
ANALYSES = LEVELS[2] - {"report", "io"}
MODULES = sorted(path for path in ROOT.glob("*/**/*.py*") if path.suffix != ".pyc")


def imports(path):
    package = ["intraop", *path.relative_to(ROOT).parts[:-1]]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base = base + (node.module.split(".") if node.module else [])
            yield from ([*base, alias.name] for alias in node.names)


def importers(library):
    found = [path for path in MODULES if any(name[0] == library for name in imports(path))]
    return {path.relative_to(ROOT).parts[0] for path in found}


def test_imports_point_one_way():
    wrong = []
    for path in MODULES:
        own = path.relative_to(ROOT).parts[0]
        for name in imports(path):
            if name[0] == "intraop" and name[1:2] != [own] and LEVEL[name[1]] <= LEVEL[own]:
                wrong.append(f"{path.relative_to(ROOT)} imports {'.'.join(name)}")
    assert len(MODULES) > 50
    assert not wrong


@pytest.mark.parametrize(
    "library, packages", [("torch", {"training"}), ("av", {"io"}), ("pingouin", {"stats"})]
)
def test_a_library_stays_in_its_package(library, packages):
    assert importers(library) == packages


def test_analyses_draw_nothing():
    assert not importers("matplotlib") & ANALYSES


def test_help_loads_no_heavy_library():
    code = "import sys, intraop.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "mne", "pydantic", "av"} & set(loaded.stdout.split())


def test_running_a_model_starts_no_telemetry(tmp_path):
    """With telemetry on, ONNX Runtime stores a device's identifier and a queue of events."""
    code = "import intraop; intraop.affordance.InstrumentDetector()"
    own = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "CI"))}
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=own | home, check=True)
    assert not list(tmp_path.iterdir())

"""Timing and tables that the benchmarks share."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

COMMAND = Path(sys.executable).with_name("intraop")


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None


def time_call(function, *args, **kwargs):
    """The function's result, and what it cost."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    result = function(*args, **kwargs)
    return result, Cost(time.perf_counter() - wall_s, time.process_time() - cpu_s)


def time_command(*words):
    """The cost of an `intraop` command, start-up included (Linux and macOS)."""
    # A child starts with its parent's peak memory, so a small process stands between.
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(use.ru_utime + use.ru_stime, use.ru_maxrss)"
    )
    # As on a user's machine, Python compiles each module once.
    compiling = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    start_s = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", probe, COMMAND, *map(str, words)],
        capture_output=True,
        text=True,
        env=compiling,
    )
    wall_s = time.perf_counter() - start_s
    if done.returncode:
        raise RuntimeError(done.stderr)
    cpu_s, peak = map(float, done.stdout.split())
    return Cost(wall_s, cpu_s, peak / (1e6 if sys.platform == "darwin" else 1e3))


def print_table(rows):
    """Print a list of dictionaries as a Markdown table."""
    rows = list(rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(name)) for name in columns] for row in rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))
    print(f"\n{os.cpu_count()} cores, Python {sys.version.split()[0]}\n", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)

"""Writing the results folder. Nothing in it changes until all its new files are complete."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress
from intraop.datamodel.results import Results
from intraop.io.atomic import PARTIAL_PREFIX, replacing
from intraop.io.filenames import safe_stem
from intraop.io.tables import write_csv
from intraop.report import tables as formats
from intraop.report.blocks import Drawing
from intraop.report.page import report_page
from intraop.report.paper_table import caption, paper_table
from intraop.report.saving import figure_bytes
from intraop.report.sections import report_sections
from intraop.study.cache import Cache
from intraop.study.steps import Step
from intraop.study.versions import code_version, library_versions
from intraop.study.workers import Workers

RESULTS_FORMAT = 1
_PROVENANCE = "provenance.json"
_FOR_FIGURES_ONLY = {"model_residuals", "phase_facts", "annotation_residuals"}
_PAPER_TABLES = {
    "paper_primary": ("primary_outcomes", "all the primary outcomes"),
    "paper_comparisons": ("comparisons", "each metric's phases"),
}
_TOO_LONG_TO_READ = {"lag_profiles", "lag_means", "annotation_errors"}


def publish(
    results: Results, folder: Path, cache: Cache, workers: Workers, progress: Progress
) -> None:
    folder.mkdir(exist_ok=True)
    for abandoned in folder.glob(f"{PARTIAL_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=folder) as temporary:
        staging = Path(temporary)
        tables = {k: v for k, v in results.tables.items() if k not in _FOR_FIGURES_ONLY}
        for name, table in tables.items():
            write_csv(table, staging / f"{name}.csv")
        readable = {k: v for k, v in tables.items() if len(v) and k not in _TOO_LONG_TO_READ}
        files = Step(cache, "exports", _exports, readable).value | dict(
            _report(results, cache, workers, progress)
        )
        for name, content in files.items():
            with replacing(staging / name) as partial:
                partial.write_bytes(content)
        names = sorted([*files, *(f"{name}.csv" for name in tables)])
        with replacing(staging / _PROVENANCE) as partial:
            partial.write_text(json.dumps(_provenance(results, names), indent=1), encoding="utf-8")

        earlier = _earlier_files(folder)
        _require_closed(earlier)
        for stale in earlier - {folder / name for name in names}:
            stale.unlink()
        for name in [*names, _PROVENANCE]:
            (folder / name).parent.mkdir(exist_ok=True)
            (staging / name).replace(folder / name)


def _require_closed(files: set[Path]) -> None:
    """On Windows, a file that is open in a spreadsheet would stop the swap halfway."""
    for path in sorted(files):
        try:
            path.open("rb+").close()
        except PermissionError:
            reason = "it is open in another program, or read-only. Close it, and run again."
            raise InputError(reason, path) from None


def _exports(tables: dict[str, pd.DataFrame]) -> dict[str, bytes]:
    printed, captions = {}, {}
    for name, (source, family) in _PAPER_TABLES.items():
        if source in tables and len(table := paper_table(tables[source])):
            printed[name], captions[name] = table, caption(tables[source], family)
    first = [name for name in ("primary_outcomes", "comparisons") if name in tables]
    sheets = printed | {name: tables[name] for name in (*first, *tables)}
    files = {"tables.xlsx": formats.to_xlsx(sheets)}
    for name, table in sheets.items():
        below = f"\n{captions[name]}\n" if name in captions else ""
        files[f"tables/{name}.md"] = (formats.to_markdown(table) + below).encode()
        files[f"tables/{name}.tex"] = formats.to_latex(table, captions.get(name, "")).encode()
    return files


def _report(
    results: Results, cache: Cache, workers: Workers, progress: Progress
) -> Iterator[tuple[str, bytes]]:
    sections = report_sections(results)
    steps = {
        drawing.name: _figure_step(cache, drawing)
        for section in sections
        for drawing in section.drawings()
    }
    waiting = [step for step in steps.values() if not step.is_stored()]
    for count, _ in enumerate(workers.map(Step.done, waiting), start=1):
        progress("Drawing figures", count / len(waiting))
    figures = {name: step.value for name, step in steps.items() if step.value}
    yield from ((f"figures/{_stem(name)}.svg", content) for name, content in figures.items())
    yield "report.html", report_page(results, sections, figures).encode()
    text = "".join(f"\n## {heading}\n\n{body}\n" for heading, body in results.methods.items())
    yield "methods.md", f"# Methods\n{text}".encode()


def _stem(name: tuple[str, ...]) -> str:
    return ".".join(map(safe_stem, name))


def _figure_step(cache: Cache, drawing: Drawing) -> Step[bytes]:
    inputs = drawing.arguments, drawing.options
    return Step(cache, f"figures/{_stem(drawing.name)}", _draw, *inputs, figure_of=drawing.function)


def _draw(arguments: tuple, options: dict, figure_of: Callable[..., Any]) -> bytes:
    figure = figure_of(*arguments, **options)
    return figure_bytes(figure) if figure else b""


def _provenance(results: Results, names: list[str]) -> dict[str, object]:
    return {
        "format": RESULTS_FORMAT,
        "settings": _without_paths(results.settings.model_dump()),
        "seed": results.settings.seed,
        "versions": library_versions(),
        "code_sha256": code_version(),
        "inputs_sha256": {session.session: session.input_digests for session in results.sessions},
        "files": names,
    }


def _without_paths(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    return "(a file: see inputs_sha256)" if isinstance(value, Path) else value


def _earlier_files(folder: Path) -> set[Path]:
    """What the last run wrote. Any other file here is the user's, and stays."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        names = json.loads((folder / _PROVENANCE).read_text(encoding="utf-8"))["files"]
        return {folder / name for name in names} & {p for p in folder.rglob("*") if p.is_file()}
    return set()

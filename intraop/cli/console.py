"""What the commands show: messages, tables and progress. Users' text is never read as markup."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from intraop.datamodel.errors import InputError
from intraop.datamodel.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_LOG_S = 60

OutputCsv = Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")]


def check_output(output: Path, *inputs: Path | None, suffix: str = ".csv") -> None:
    """Refuse, before any work, an output that is or could be a recording or another input."""
    if output.is_dir():
        raise InputError(f"this is a folder. Name a {suffix} file after -o.", output)
    if not output.exists():
        return
    given = [path for path in inputs if path and path.exists()]
    if any(output.samefile(path) for path in given):
        raise InputError("the output would replace an input. Name another file after -o.", output)
    inside = any(path.resolve() in output.resolve().parents for path in given)
    if output.is_file() and (inside or output.suffix.lower() != suffix):
        raise InputError("this file may be a recording. Name another file after -o.", output)


def save(table: "pd.DataFrame", output: Path) -> None:
    from intraop.io.tables import write_csv

    write_csv(table, output)
    err.print(f"Wrote {len(table)} rows to {output}")


def show(table: "pd.DataFrame") -> None:
    out.print(table.to_string(index=False, na_rep="", float_format="{:.4g}".format))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for the task in hand; in a log file, a line for each task and minute."""
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        row = bar.add_task("Starting", total=1.0)
        logged_s: dict[str, float] = {}

        def report(task: str, done: float) -> None:
            bar.update(row, description=task, completed=min(done, 0.999))
            stage = re.sub(r", \d+%$", "", task)
            if not err.is_terminal and time.monotonic() > logged_s.get(stage, -math.inf) + _LOG_S:
                logged_s[stage] = time.monotonic()
                err.print(task)

        yield report

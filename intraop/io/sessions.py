"""sessions.csv: one row per operation."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from intraop import io
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.names import name_key
from intraop.datamodel.sessions import STREAMS, SessionRow
from intraop.io.tables import Table, column_key, read_table
from intraop.io.times import seconds

MAX_SESSIONS = 10_000
_COLUMNS = [field.name for field in fields(SessionRow)]
_LABELS = ["pair", "condition", "surgeon", "assistant"]
_PATHS = [*STREAMS, "phases", "events", "prediction"]
_NUMBERS = ["order", "assistive_monitor", "gaze_to_scene_s", "assistant_gaze_to_scene_s"]
_CLOCKS = ["phases_clock", "events_clock"]
_ALIASES = {name: [f"{name}_file", f"{name}_path"] for name in _PATHS} | {
    name: [f"{name}_id"] for name in ("session", "pair", "surgeon", "assistant")
}


def read_sessions(path: Path) -> tuple[list[SessionRow], list[InputError]]:
    """The readable rows, with paths resolved against the file's folder, and every fault."""
    table = read_table(path, ["session"], _ALIASES)
    if not 0 < len(table.cells) <= MAX_SESSIONS:
        found = f"it lists {len(table.cells)} sessions"
        raise InputError(f"{found}. Give one row per operation, 1 to {MAX_SESSIONS} in all.", path)
    faults = list(_misspelt_columns(table))
    rows = {}
    # A pair saved as 1.0, or a condition with a full stop, would otherwise be one more.
    table.cells["pair"] = table.text("pair").str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
    table.cells["condition"] = table.text("condition").str.removesuffix(".")
    labels = {name: table.labels(name) for name in _LABELS}
    for number in table.cells.index:
        try:
            one = Table(table.cells.loc[[number]], path, table.separator)
            rows[number] = _row(one, {name: labels[name][number] for name in _LABELS})
        except InputError as error:
            faults.append(error.reason)
    faults += [*_repeats(rows), *_misspelt_labels(rows)]
    return list(rows.values()), [InputError(fault, path) for fault in faults]


def _row(table: Table, labels: dict[str, str]) -> SessionRow:
    number = table.cells.index[0]
    table.text("session", required=True)
    cells: dict[str, Any] = {name: table.text(name).iloc[0] for name in _COLUMNS} | labels
    for name in _PATHS:
        cells[name] = typed_path(cells[name], table.path.parent)
    for name in _NUMBERS:
        value = float(
            (seconds(table, name) if name.endswith("_s") else table.numbers(name)).iloc[0]
        )
        cells[name] = None if math.isnan(value) else value
        if name.endswith("_s") and abs(value) > 1:
            raise table.error(number, f"'{name}' is {value:g}. Give seconds, such as 0.06.")
    if (monitor := cells["assistive_monitor"]) is not None:
        if monitor < 1 or not monitor.is_integer():
            reason = f"'assistive_monitor' is {monitor:g}. Count monitors from the left: 1, 2, ..."
            raise table.error(number, reason)
        cells["assistive_monitor"] = int(monitor)
    for name in _CLOCKS:
        cells[name] = column_key(cells[name])
        if cells[name] and cells[name] not in STREAMS:
            advice = suggestion(cells[name], STREAMS)
            raise table.error(number, f"'{name}' is '{cells[name]}'. {advice}")
    return SessionRow(**cells)


def typed_path(cell: str, folder: Path) -> Path | None:
    if name_key(cell) in {"", "na", "n/a", "none", "-"}:
        return None
    # Windows separates with backslashes, and its "Copy as path" adds quotes.
    return folder / Path(cell.strip('"').replace("\\", "/")).expanduser()


def _misspelt_columns(table: Table) -> Iterator[str]:
    """Other columns are the user's own notes, unless they look like one of ours."""
    absent = [name for name in _COLUMNS if name not in table]
    for name in table.cells:
        if name not in _COLUMNS and (near := get_close_matches(name, absent, n=1, cutoff=0.8)):
            yield f"column '{name}' is unknown. Did you mean '{near[0]}'? If not, rename it."


def _misspelt_labels(rows: dict[int, SessionRow]) -> Iterator[str]:
    """A label of one row that is nearly that of several would become an arm of its own."""
    counts = Counter(row.condition for row in rows.values() if row.condition)
    for number, row in rows.items():
        digits = re.findall(r"\d+", row.condition)
        usual = {
            name_key(name): name
            for name, n in counts.items()
            if n > 1 and re.findall(r"\d+", name) == digits
        }
        near = get_close_matches(name_key(row.condition), usual, n=1, cutoff=0.8)
        # `arm a` and `arm b` differ on purpose.
        if counts[row.condition] == 1 and near and not re.search(r"[\W_]\w$", row.condition):
            yield (
                f"row {number}: no other session has the condition '{row.condition}'. Did you "
                f"mean '{usual[near[0]]}'? If not, give it a more distinct name."
            )


def _repeats(rows: dict[int, SessionRow]) -> Iterator[str]:
    for numbers in _shared((name_key(row.session), n) for n, row in rows.items()):
        yield f"{_rows(numbers)} are both session '{rows[numbers[0]].session}'. Rename one."
    paired = {n: row for n, row in rows.items() if row.pair and row.condition}
    for numbers in _shared(((row.pair, row.condition), n) for n, row in paired.items()):
        row = rows[numbers[0]]
        yield (
            f"{_rows(numbers)} are both '{row.condition}' in pair '{row.pair}'. "
            "A pair has one session per condition: correct the pair or the condition."
        )
    recordings = (
        (
            (
                stream.removeprefix("assistant_"),
                _identity(stream, path),
                name_key(_choice(row, stream)),
            ),
            n,
        )
        for n, row in rows.items()
        for stream in STREAMS
        if (path := getattr(row, stream))
    )
    for numbers in _shared(recordings):
        yield (
            f"one recording is listed twice, in {_rows(numbers)}. "
            "Each recording belongs to one session and one wearer: correct the path."
        )


def _identity(stream: str, path: Path) -> Hashable:
    """Equal for every way to name one recording: its folder, its header, a link to either."""
    listing = {"eeg": io.eeg_files, "video": io.video_files}.get(stream, io.gaze_files)
    try:
        largest = max((file.stat() for file in listing(path)), key=lambda status: status.st_size)
    except (ValueError, OSError):  # reported when the recording is read
        return path.resolve()
    return (largest.st_dev, largest.st_ino) if largest.st_ino else path.resolve()


def _choice(row: SessionRow, stream: str) -> str:
    """Which of a file's several recordings the row picks."""
    return row.eeg_stream if stream == "eeg" else getattr(row, f"{stream}_recording", "")


def _shared(keyed: Iterable[tuple[Hashable, int]]) -> list[list[int]]:
    groups = defaultdict(list)
    for key, number in keyed:
        groups[key].append(number)
    return [numbers for numbers in groups.values() if len(numbers) > 1]


def _rows(numbers: list[int]) -> str:
    return "rows " + " and ".join(map(str, numbers))

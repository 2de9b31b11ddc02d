"""Which recordings belong to one operation. A wrong guess would pair one person's EEG with
another's gaze, so recordings are joined only on firm evidence."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import combinations, count, product
from pathlib import Path
from string import ascii_lowercase
from zoneinfo import ZoneInfo

import pandas as pd

from intraop.io.discover.finding import Found, find_recordings
from intraop.io.folders import natural_key

COLUMNS = [
    "session",
    "pair",
    "condition",
    "order",
    "surgeon",
    "eeg",
    "gaze",
    "assistant_gaze",
    "video",
    "phases",
    "events",
]
_OPERATION = r"(op|operation|surgery|case|session|ses|subject|sub|pair|video|s|p)[-_ ]?\d{1,3}"
_CODE = re.compile(rf"{_OPERATION}([a-z]|[-_](\d{{1,2}}|[a-z]|control|robotic|manual))?", re.I)
_CODE_WITHIN = re.compile(
    r"(?<![a-z0-9])(?:op|operation|surgery|case|session|subject)[-_ ]?\d{1,3}(?![-./]?\d|[a-z])",
    re.I,
)
_STREAM_WORD = re.compile(
    r"[-_ ](eeg|raw|gaze(data)?|glasses|phases?|events?|video|surgeon|assistant)", re.I
)

Group = list[Found]


def draft_sessions(folder: Path | str, study_dir: Path | str) -> pd.DataFrame:
    """A row per operation, or per recording that nothing ties to another. Empty cells are `""`.

    Evidence is a folder of their own, a shared code such as `op07`, or overlapping times. Other
    folder names can hold people's names or dates, so those sessions are lettered instead.
    """
    root = Path(folder)
    groups = list(_by_folder(root, find_recordings(root), is_root=True))
    groups = _merged(groups, _same_code(groups, root))
    groups = _merged(groups, _same_time(groups))
    groups.sort(key=lambda group: min(natural_key(one.path) for one in group))
    codes = [_name(group, root) for group in groups]
    uses = Counter(code.lower() for code in codes)
    # Letters, since a number would be taken for the lab's own number of that operation.
    spare = (
        "unnamed_" + "".join(word) for n in count(1) for word in product(ascii_lowercase, repeat=n)
    )
    rows = []
    for group, code in zip(groups, codes, strict=True):
        name = code if code and uses[code.lower()] == 1 else next(spare)
        for suffix, paths in _rows(group, root):
            cells = {column: _cell(path, Path(study_dir)) for column, path in paths.items()}
            rows.append(dict.fromkeys(COLUMNS, "") | cells | {"session": name + suffix})
    return pd.DataFrame(rows, columns=COLUMNS, dtype=str)


def _by_folder(folder: Path, found: Group, is_root: bool = False) -> Iterator[Group]:
    """The largest folders that can be one operation."""
    # In a folder that is one operation, several videos are its parts. The top folder is more often
    # a heap of cards, so there the times must not disagree either.
    group = found if is_root else _with_parts_joined(found)
    pairs = [(a, b) for a, b in combinations(group, 2) if is_root or a.kind == b.kind]
    codes = {code.lower() for one in group if (code := _code([one], folder))}
    mixed = len({one.kind for one in group}) > 1 or len(_wearers(group, folder)) == 2
    if mixed and _fits(group) and len(codes) < 2 and False not in (_overlap(*p) for p in pairs):
        yield group
        return
    children = defaultdict(list)
    for one in found:
        children[(*one.path.relative_to(folder).parts, "")[0]].append(one)
    for name, inner in children.items():
        if name and (folder / name).is_dir():
            yield from _by_folder(folder / name, inner)
        else:
            yield inner


def _with_parts_joined(found: Group) -> Group:
    videos = [one for one in found if one.kind == "video"]
    shapes = {(one.path.parent, re.sub(r"\d+", "", one.path.name)) for one in videos}
    if len(videos) < 2 or len(shapes) > 1 or any(_code([v], v.path.parent) for v in videos):
        return found
    whole = replace(videos[0], path=videos[0].path.parent, duration_s=None)
    return [whole, *(one for one in found if one.kind != "video")]


def _fits(group: Group) -> bool:
    return all(n <= 1 + (kind == "gaze") for kind, n in Counter(f.kind for f in group).items())


def _overlap(a: Found, b: Found) -> bool | None:
    """Whether half of the shorter lies in the other. None if their clocks cannot be compared."""
    if not (a.start and b.start and a.duration_s and b.duration_s):
        return None
    starts = [a.start, b.start]
    if (a.start.tzinfo is None) != (b.start.tzinfo is None):
        if not isinstance(a.start.tzinfo or b.start.tzinfo, ZoneInfo):
            return None
        starts = [start.replace(tzinfo=None) for start in starts]
    lead_s = (starts[1] - starts[0]) / timedelta(seconds=1)
    shared_s = min(a.duration_s, lead_s + b.duration_s) - max(0, lead_s)
    return shared_s >= 0.5 * min(a.duration_s, b.duration_s)


def _code(group: Group, root: Path) -> str:
    """The name such as `op07` that every path here gives alike, if there is one."""
    codes = {}
    for one in group:
        parts = (_STREAM_WORD.sub("", p.split(".")[0]) for p in one.path.relative_to(root).parts)
        matches = [part for part in parts if _CODE.fullmatch(part)]
        # Recorders count their own files: video01 under op07 is part of op07.
        code = "_".join(dict.fromkeys([m for m in matches if m[0] not in "vV"] or matches))
        codes[code.lower()] = code
    named = [code for code in codes.values() if code]
    return named[0] if len(named) == 1 else ""


def _name(group: Group, root: Path) -> str:
    """The group's code, or else one within a longer folder name such as `Case 3 lap chole`."""
    code = _code(group, root)
    folders = {one.path.relative_to(root).parent.as_posix() for one in group}
    within = {found.lower(): found for folder in folders for found in _CODE_WITHIN.findall(folder)}
    return next(iter(within.values())) if len(within) == 1 and code[:1] in "vV" else code


def _same_code(groups: Sequence[Group], root: Path) -> Iterator[tuple[int, int]]:
    firsts: dict[str, int] = {}
    for place, group in enumerate(groups):
        if code := _code(group, root).lower():
            yield firsts.setdefault(code, place), place


def _same_time(groups: Sequence[Group]) -> Iterator[tuple[int, int]]:
    for (first, some), (second, others) in combinations(enumerate(groups), 2):
        if any(_overlap(a, b) for a in some for b in others):
            yield first, second


def _merged(groups: Sequence[Group], links: Iterable[tuple[int, int]]) -> list[Group]:
    """Join linked groups, except where that gives more recordings than one operation can have."""
    linked = {place: frozenset([place]) for place in range(len(groups))}
    for first, second in links:
        together = linked[first] | linked[second]
        linked |= dict.fromkeys(together, together)
    merged = []
    for places in dict.fromkeys(linked.values()):
        whole = [one for place in sorted(places) for one in groups[place]]
        merged += [whole] if _fits(whole) else [groups[place] for place in sorted(places)]
    return merged


def _wearers(group: Group, root: Path) -> dict[str, Path]:
    """The glasses by column. Of two, a path must say which is the surgeon's or the assistant's."""
    paths = [one.path for one in group if one.kind == "gaze"]
    texts = [path.relative_to(root).as_posix().lower() for path in paths]
    if len(paths) == 1:
        return {"assistant_gaze" if "assistant" in texts[0] else "gaze": paths[0]}
    for word, columns in [
        ("assist", ["gaze", "assistant_gaze"]),
        ("surgeon", ["assistant_gaze", "gaze"]),
    ]:
        says = [text.count(word) for text in texts]
        if len(paths) == 2 and says[0] != says[1]:
            return dict(zip(columns, paths if says[1] > says[0] else paths[::-1], strict=True))
    return {}


def _rows(group: Group, root: Path) -> Iterator[tuple[str, dict[str, Path]]]:
    """The operation's row; then a row for each pair of glasses whose wearer is not known."""
    wearers = _wearers(group, root)
    if paths := {one.kind: one.path for one in group if one.kind != "gaze"} | wearers:
        yield "", paths  # type: ignore[misc]
    unknown = [] if wearers else [one.path for one in group if one.kind == "gaze"]
    for number, path in enumerate(unknown, 1):
        yield f"_glasses{number}", {"gaze": path}


def _cell(path: Path, study_dir: Path) -> str:
    """Relative if the recording is in or beside the study, so that they can be moved together."""
    path, study_dir = path.parent.resolve() / path.name, study_dir.resolve()
    near = path.is_relative_to(study_dir.parent)
    return Path(os.path.relpath(path, study_dir) if near else path).as_posix()

"""Which instrument is at work, and where its work divides into clips."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from intraop.affordance.grounding.views import WIDTH_PX, View
from intraop.datamodel.intervals import true_runs
from intraop.datamodel.settings.grounding import GroundingSettings

_MIN_LENGTH_PX = 0.05 * WIDTH_PX
_MAX_ABSENCE_S = 1.0
_MIN_STAY_S = 1.0
_MIN_ACTIVITY_PX = 0.002 * WIDTH_PX
_MAX_ACTIVITY_PX = 0.03 * WIDTH_PX
"""So that one quick move, such as a new grasp, does not outweigh steady work."""
_SITES_APART_PX = 0.1 * WIDTH_PX
_POINTING = {"left": (1, 0), "right": (-1, 0), "top": (0, 1), "bottom": (0, -1)}


@dataclass(frozen=True)
class Clip:
    """Views first to stop - 1, in which one instrument is followed."""

    first: int
    stop: int
    instrument: int
    enters_from: str
    activity_px: float
    note: str = ""
    """Why it is left out, if it is."""


@dataclass(frozen=True)
class _Course:
    """One instrument over all views; NaN where too little of it shows."""

    on_tissue_px: np.ndarray
    """The tip's path with the tissue's flow taken out. It drifts slowly."""
    direction: np.ndarray
    activity_px: np.ndarray

    @property
    def shows(self) -> np.ndarray:
        return np.isfinite(self.activity_px)


def propose_clips(
    views: Sequence[View], edges_s: np.ndarray, settings: GroundingSettings
) -> list[Clip]:
    """Stretches of the active instrument's work that do not overlap, in the order of time.

    View n lasts from `edges_s[n]` to `edges_s[n + 1]`. Stretches in which an instrument shows
    but none works are listed too, with a note.
    """
    per_second = max(2, round(len(views) / (edges_s[-1] - edges_s[0])))
    sightings = Counter(number for view in views for number in view.tips)
    numbers = [number for number, count in sightings.items() if count >= per_second / 2]
    courses = {number: _course(views, number, per_second) for number in numbers}
    clips = []
    for number, course in courses.items():
        for run in _runs(course.shows, edges_s):
            if not long_enough(*run, edges_s, settings):
                continue
            for first, stop in _divided(*run, course, edges_s, settings):
                side = _side(course.direction[first:stop])
                activity_px = float(np.nanmean(course.activity_px[first:stop]))
                note = _why_idle(number, slice(first, stop), courses, per_second, settings)
                clips.append(Clip(first, stop, number, side, activity_px, note))
    return _without_overlap(clips, edges_s, settings)


def long_enough(first: int, stop: int, edges_s: np.ndarray, settings: GroundingSettings) -> bool:
    return bool(edges_s[stop] - edges_s[first] >= settings.min_clip_s - 1e-3)


def _course(views: Sequence[View], number: int, per_second: int) -> _Course:
    tips, direction = np.full((2, len(views), 2), np.nan)
    steps, slips = np.zeros((2, len(views), 2))
    carried_px = None
    for index, view in enumerate(views):
        if carried_px is not None and view.flow:
            carried_px = view.flow.forward(carried_px[None])[0]
        if (tip := view.tips.get(number)) and tip.length_px >= _MIN_LENGTH_PX:
            steps[index] = 0 if carried_px is None else tip.place_px - carried_px
            tips[index], direction[index], carried_px = tip.place_px, tip.direction, tip.place_px
        # An end that was seen and whose pixels could not be followed has moved fast, if at all.
        followed = index and number in views[index - 1].tips
        slips[index] = view.slips_px.get(number, steps[index] if followed else 0)
    on_tissue = np.where(np.isnan(tips), np.nan, steps.cumsum(axis=0))

    def scatter_px(path: np.ndarray) -> np.ndarray:
        steady = pd.DataFrame(path).rolling(3, center=True, min_periods=1).median()
        spread = steady.rolling(per_second, center=True, min_periods=1).var(ddof=0)
        return np.sqrt(spread.to_numpy().sum(axis=1).clip(0))

    # A retractor is still on the tissue that it holds, or still in the picture as tissue heaves.
    paths = on_tissue, slips.cumsum(axis=0), tips
    activity_px = np.min([scatter_px(path) for path in paths], axis=0).clip(0, _MAX_ACTIVITY_PX)
    return _Course(on_tissue, direction, np.where(np.isnan(tips[:, 0]), np.nan, activity_px))


def _runs(shows: np.ndarray, edges_s: np.ndarray) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for first, stop in true_runs(shows).tolist():
        if runs and edges_s[first] - edges_s[runs[-1][1]] <= _MAX_ABSENCE_S:
            runs[-1] = (runs[-1][0], stop)
        else:
            runs.append((first, stop))
    return runs


def _divided(
    first: int, stop: int, course: _Course, edges_s: np.ndarray, settings: GroundingSettings
) -> Iterator[tuple[int, int]]:
    """Cut where the tip changes site, if the change is clear or the clip is too long.

    The cut is put where the tip leaves, so that its approach belongs to the next site.
    """
    cuts = np.arange(first + 1, stop)
    allowed = np.minimum(edges_s[cuts] - edges_s[first], edges_s[stop] - edges_s[cuts])
    allowed = allowed >= settings.min_clip_s
    if not allowed.any():
        yield first, stop
        return
    path = pd.DataFrame(course.on_tissue_px[first:stop]).ffill().bfill().to_numpy()
    counts = cuts - first
    sums = np.cumsum(path - path.mean(axis=0), axis=0)[:-1]
    gain = np.square(sums).sum(axis=1) / (counts * (len(path) - counts))
    count = counts[np.argmax(np.where(allowed, gain, -1))]
    parts = path[:count], path[count:]
    sites = [np.median(part, axis=0) for part in parts]
    away = [np.hypot(*(part - site).T) for part, site in zip(parts, sites, strict=True)]
    apart_px = np.hypot(*(sites[1] - sites[0]))
    halves = np.split(course.activity_px[first:stop], [count])
    clear = (
        allowed[np.argmax(gain)]
        and apart_px > max(_SITES_APART_PX, 3 * max(map(np.median, away)))
        and all(np.median(np.nan_to_num(half)) > _MIN_ACTIVITY_PX for half in halves)
    )
    if not clear and edges_s[stop] - edges_s[first] <= settings.max_clip_s + 1e-3:
        yield first, stop
        return
    # Passing the first site on the way to the second is not staying there.
    near = true_runs(away[0] <= 2 * np.median(away[0]))
    stays = near[np.diff(edges_s[first + near]).ravel() >= _MIN_STAY_S]
    leaves = stays[-1, 1] if len(stays) else count
    cut = first + int(max(leaves, counts[allowed][0]))
    yield from _divided(first, cut, course, edges_s, settings)
    yield from _divided(cut, stop, course, edges_s, settings)


def _side(direction: np.ndarray) -> str:
    pointing = np.nansum(direction, axis=0)
    return max(_POINTING, key=lambda side: pointing @ _POINTING[side])


def _why_idle(
    number: int,
    span: slice,
    courses: dict[int, _Course],
    per_second: int,
    settings: GroundingSettings,
) -> str:
    """Why this is not the active instrument; empty if it is."""

    def eligible(course: _Course, where: slice | np.ndarray) -> bool:
        side = settings.instrument
        # An instrument from a corner answers to both of its sides.
        return not side or np.nanmean(course.direction[where] @ _POINTING[side]) > 0.35

    own = courses[number]
    if not own.shows[span].any() or not eligible(own, span):
        return f"the instrument does not enter from the {settings.instrument or 'picture edge'}"
    activity_px = np.nanmean(own.activity_px[span])
    if activity_px < _MIN_ACTIVITY_PX and not settings.instrument:
        return "the instrument hardly moves on the tissue"
    for other, rival in courses.items():
        both = own.shows & rival.shows
        if other == number or both.sum() < 2 * per_second or not eligible(rival, both):
            continue
        if both[span].mean() >= 0.25:
            beaten = (rival.activity_px - own.activity_px)[span][both[span]].mean() > 0
        else:  # a retractor does not become active because the hook is withdrawn
            lead = rival.activity_px[both].mean()
            beaten = lead > own.activity_px[both].mean() and lead > 1.5 * activity_px
        if beaten:
            return "the instrument moves less on the tissue than another"
    return ""


def _without_overlap(
    clips: list[Clip], edges_s: np.ndarray, settings: GroundingSettings
) -> list[Clip]:
    """Active before idle and livelier first, each clip takes its longest stretch that is free."""
    free, kept = np.ones(len(edges_s) - 1, bool), []
    for clip in sorted(clips, key=lambda clip: (bool(clip.note), -clip.activity_px)):
        runs = true_runs(free[clip.first : clip.stop]) + clip.first
        first, stop = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
        if long_enough(first, stop, edges_s, settings):
            free[first:stop] = False
            kept.append(replace(clip, first=first, stop=stop))
    return sorted(kept, key=lambda clip: clip.first)

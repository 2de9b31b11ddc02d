"""Ground a video of any length, a block at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from intraop.affordance.grounding.clips import Clip, long_enough, propose_clips
from intraop.affordance.grounding.labelling import Hotspot, label_clip
from intraop.affordance.grounding.views import WIDTH_PX, View, observe
from intraop.affordance.instruments import Finder
from intraop.affordance.targets import tips_track
from intraop.datamodel.hotspots import CLIP_COLUMNS, HOTSPOT_COLUMNS, Labels
from intraop.datamodel.instruments import Detections
from intraop.datamodel.intervals import Intervals, true_runs
from intraop.datamodel.progress import Progress, no_progress
from intraop.datamodel.settings.grounding import GroundingSettings
from intraop.datamodel.video import FrameSource

_CLIPS_PER_BLOCK = 4
_DEFAULTS = GroundingSettings()


@dataclass(frozen=True)
class Position:
    """How far grounding has come. Nothing else passes from one block to the next."""

    time_s: float = 0.0
    frame: int = 0
    """The number of the first frame at or after `time_s`."""


@dataclass(frozen=True)
class Block:
    labels: Labels
    """Its clips count from 1."""
    end: Position


def ground(
    video: FrameSource,
    find: Finder,
    settings: GroundingSettings = _DEFAULTS,
    within: Intervals | None = None,
    progress: Progress = no_progress,
) -> Labels:
    """Label where the active instrument works, in every frame of every clip (DiffeoAfford).

    `find` gives the instruments of a frame, from a detector or from masks. No clip crosses the
    edge of `within`. Frames outside clips, or in which the tissue is lost, have no row.
    """
    return join_blocks(ground_blocks(video, find, settings, within, Position(), progress))


def ground_blocks(
    video: FrameSource,
    find: Finder,
    settings: GroundingSettings,
    within: Intervals | None,
    start: Position,
    progress: Progress = no_progress,
) -> Iterator[Block]:
    """`ground` in steps. A new start from a block's `end` gives the same blocks as going on."""
    wanted = Intervals([(0, video.duration_s)]) & (Intervals.always() if within is None else within)

    def reached(time_s: float) -> None:
        # Looking at a block's frames is about half of its work.
        done = wanted & Intervals([(0, (start.time_s + max(time_s, start.time_s)) / 2)])
        progress("Grounding", done.total_s / wanted.total_s)

    for start_s, end_s in wanted:
        if start.time_s < start_s:  # masks go by frame number, so the frames between are counted
            passed = video.frames(start.time_s, start_s, width_px=16, grey=True)
            start = Position(start_s, start.frame + sum(1 for _ in passed))
        while start.time_s < end_s:
            block = _ground_block(video, find, settings, start, end_s, reached)
            yield block
            start = block.end


def join_blocks(blocks: Iterable[Block]) -> Labels:
    """One video's labels, with its clips numbered from 1."""
    return _joined([block.labels for block in blocks])


def _joined(parts: Sequence[Labels]) -> Labels:
    hotspots, clips, count = [], [], 0
    for part in parts:
        hotspots.append(part.hotspots.assign(clip=part.hotspots["clip"] + count))
        clips.append(part.clips.assign(clip=part.clips["clip"] + count))
        count += part.clips["clip"].count()
    return Labels(
        _table(hotspots, HOTSPOT_COLUMNS).astype(float).astype({"clip": int}),
        _table(clips, CLIP_COLUMNS).astype({"clip": "Int64"}),
    )


def _table(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    filled = [part for part in parts if len(part)] or [pd.DataFrame()]
    return pd.concat(filled, ignore_index=True).reindex(columns=columns)


def _ground_block(
    video: FrameSource,
    find: Finder,
    settings: GroundingSettings,
    start: Position,
    end_s: float,
    reached: Callable[[float], None],
) -> Block:
    stop_s = min(end_s, start.time_s + _CLIPS_PER_BLOCK * settings.max_clip_s)
    views, times_s = observe(video, find, start.time_s, stop_s, start.frame, reached)
    # A clip that starts this late may run past the block, so the next block takes it.
    next_s = end_s if stop_s == end_s else stop_s - settings.max_clip_s
    parts = []
    if views:
        edges_s = np.array([*(view.time_s for view in views), stop_s])
        clips = [c for c in propose_clips(views, edges_s, settings) if edges_s[c.first] < next_s]
        for proposed in clips:
            next_s = max(next_s, float(edges_s[proposed.stop]))
            for clip, hotspot in _refined(proposed, views, edges_s, settings):
                parts.append(_labels(clip, hotspot, views, edges_s, times_s, video.size_px))
    end = Position(next_s, start.frame + int((times_s < next_s - 1e-6).sum()))
    return Block(_joined(parts), end)


def _refined(
    clip: Clip, views: Sequence[View], edges_s: np.ndarray, settings: GroundingSettings
) -> Iterator[tuple[Clip, Hotspot | None]]:
    """Label a clip, and divide it again for as long as its hotspot stays hidden too long."""
    if not clip.note and not long_enough(clip.first, clip.stop, edges_s, settings):
        clip = replace(clip, note="too short, once divided where the hotspot was hidden or lost")
    if clip.note:
        yield clip, None
        return
    hotspot = label_clip(views[clip.first : clip.stop], clip.instrument, settings)
    runs = true_runs(hotspot.hidden > 0.5) + clip.first
    lengths_s = np.diff(edges_s[runs]).ravel()
    if (hotspot.hidden > 0.5).all():
        yield replace(clip, note="the tissue could not be tracked, or the hotspot is hidden"), None
    elif not len(runs) or lengths_s.max() <= settings.max_hidden_s:
        yield clip, hotspot
    else:
        first, stop = runs[lengths_s.argmax()].tolist()
        cut = first if first > clip.first else stop
        yield from _refined(replace(clip, stop=cut), views, edges_s, settings)
        yield from _refined(replace(clip, first=cut), views, edges_s, settings)


def _labels(
    clip: Clip,
    hotspot: Hotspot | None,
    views: Sequence[View],
    edges_s: np.ndarray,
    times_s: np.ndarray,
    size_px: tuple[int, int],
) -> Labels:
    """A clip's rows in the video's pixels, interpolated from its views to every frame."""
    scale = size_px[0] / WIDTH_PX
    row = {
        "clip": np.nan,
        "start_s": edges_s[clip.first],
        "end_s": edges_s[clip.stop],
        "enters_from": clip.enters_from,
        "activity_px": clip.activity_px * scale,
        "note": clip.note,
    }
    if hotspot is None:
        return Labels(pd.DataFrame(columns=HOTSPOT_COLUMNS), pd.DataFrame([row]))
    views, views_s = views[clip.first : clip.stop], edges_s[clip.first : clip.stop]
    row |= {
        "clip": 1,
        "query_s": views_s[hotspot.query],
        "tips_kept": hotspot.tips_kept,
        "tracked": np.isfinite(hotspot.centres_px[:, 0]).mean(),
        "points": hotspot.points,
        "residual_px": hotspot.residual_px * scale,
    }
    tips = pd.DataFrame(
        [
            (index, number, *tip.centre_px, 0.0)
            for index, view in enumerate(views)
            for number, tip in view.tips.items()
        ],
        columns=["frame", "instrument", "x_px", "y_px", "angle_deg"],
    )
    every = tips_track(Detections(tips, views_s, size_px))[["x_px", "y_px"]].to_numpy()
    own = (view.tips.get(clip.instrument) for view in views)
    active = np.array([tip.place_px if tip else (np.nan, np.nan) for tip in own])
    centres, active, every = ((p + 0.5) * scale - 0.5 for p in (hotspot.centres_px, active, every))
    spreads = hotspot.covariances_px2.reshape(-1, 4)[:, [0, 1, 3]] * scale**2
    columns = np.column_stack(
        [centres, np.ones(len(views)), spreads, hotspot.hidden, active, every]
    )
    times_s = times_s[(times_s >= row["start_s"]) & (times_s < row["end_s"])]
    rows = [times_s, *(np.interp(times_s, views_s, column) for column in columns.T)]
    hotspots = pd.DataFrame(np.column_stack(rows), columns=HOTSPOT_COLUMNS)
    return Labels(hotspots.dropna(subset="x_px"), pd.DataFrame([row]))

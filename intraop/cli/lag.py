"""`intraop lag`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, out, save
from intraop.datamodel.errors import InputError


def lag(
    gaze_csv: Annotated[Path, typer.Argument(help="Gaze on the video: time_s, x_px, y_px.")],
    candidate_csv: Annotated[Path, typer.Argument(help="Another track, on the same clock.")],
    output: OutputCsv,
    px_per_deg: Annotated[
        float | None,
        typer.Option(help="Video pixels in a degree of view, in place of the gaze's own column."),
    ] = None,
    radius_deg: Annotated[float, typer.Option(help="How near counts as recurrent.")] = 1.5,
    max_lag_s: Annotated[float, typer.Option(help="The largest lag, either way.")] = 3.0,
) -> None:
    """Does a track lead or trail gaze? Writes the cross-recurrence profile and prints its lags."""
    from pydantic import ValidationError

    from intraop.datamodel.intervals import Intervals
    from intraop.datamodel.settings.lag import LagSettings
    from intraop.gaze.lags import compare_tracks
    from intraop.io.tracks import read_track

    check_output(output, gaze_csv, candidate_csv)
    try:
        settings = LagSettings(
            radius_deg=radius_deg, other_radii_deg=(), max_lag_s=max_lag_s, px_per_deg=px_per_deg
        )
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{option} is {problem['input']}. {problem['msg']}.") from error
    gaze, candidate = read_track(gaze_csv), read_track(candidate_csv)
    if px_per_deg is not None:
        gaze = gaze.assign(px_per_deg=px_per_deg)
    try:
        result = compare_tracks(
            gaze, {"candidate": candidate}, {"all": Intervals.always()}, None, settings
        )
    except InputError as error:
        raise InputError(error.reason, gaze_csv) from error
    if not result.profiles["n_pairs"].any():
        spans = [f"{t['time_s'].min():g} to {t['time_s'].max():g} s" for t in (gaze, candidate)]
        raise InputError(
            f"gaze ({spans[0]}) and this track ({spans[1]}) have no points at the same time. "
            "Both need points, timed in seconds on one clock.",
            candidate_csv,
        )
    save(result.profiles.drop(columns=["phase", "candidate"]), output)

    row = result.summary.iloc[0]
    if row.note:
        out.print(f"No peak lag: {row.note}.")
    else:
        sense = "leads" if row.peak_lag_s < 0 else "trails" if row.peak_lag_s else "is level with"
        out.print(f"Peak lag: {row.peak_lag_s:+.2f} s (the candidate {sense} gaze)")
        out.print(f"Background-corrected lag: {row.corrected_lag_s:+.3f} s")
    if math.isfinite(row.centroid_lag_s):
        out.print(f"Centroid lag: {row.centroid_lag_s:+.3f} s")
    if math.isfinite(row.peak_rate):
        out.print(
            f"Highest recurrence rate: {row.peak_rate:.3f} over {row.valid_s:.0f} s "
            f"(by chance {row.chance_rate:.3f}, and up to {row.chance_limit:.3f})"
        )

"""`intraop frame`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import check_output, err, progress_bar


def frame(
    video: Annotated[Path, typer.Argument(help="A video file, or a folder of its parts.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The MP4 file to write.")],
    targets: Annotated[
        Path | None, typer.Option(help="The track to follow. By default, the instruments' tips.")
    ] = None,
    instrument_zoom: Annotated[
        bool, typer.Option(help="Zoom in while an instrument works in one place.")
    ] = True,
    side_by_side: Annotated[
        bool, typer.Option("--side-by-side", help="Show the original on the left.")
    ] = False,
) -> None:
    """Auto-frame a video around a target (AffordView). For research; not a medical device.

    The crops go to a CSV file with the output's stem.
    """
    from intraop.io.tracks import read_track
    from intraop.study.framing import frame_video

    check_output(output, video, targets, suffix=".mp4")
    with progress_bar() as progress:
        crops = frame_video(
            video,
            output,
            read_track(targets) if targets else None,
            instrument_zoom=instrument_zoom,
            side_by_side=side_by_side,
            progress=progress,
        )
    err.print(f"Wrote {len(crops)} frames to {output} and crops to {output.with_suffix('.csv')}")
    if crops.width_px.nunique() == 1:
        err.print("Every frame is the full view: there was no target, or it was at the centre.")

"""`intraop align`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, progress_bar, save, show


def align(
    recording: Annotated[
        Path, typer.Argument(help="The glasses' recording, with its scene video.")
    ],
    video: Annotated[
        Path, typer.Argument(help="The laparoscope's video, or a folder of its parts.")
    ],
    output: OutputCsv,
    gaze_to_scene_s: Annotated[
        float | None,
        typer.Option(
            help="How much later gaze is stamped than the scene video. Default: estimated."
        ),
    ] = None,
    sync_point: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="GAZE_S VIDEO_S", help="One moment in both, if no match is found."),
    ] = None,
    overlay: Annotated[
        Path | None,
        typer.Option(help="Also write the video with gaze drawn on it, to this MP4 file."),
    ] = None,
) -> None:
    """Map gaze onto the laparoscopic video, in time and space, with no markers."""
    import pandas as pd

    from intraop.datamodel.errors import InputError
    from intraop.study.align_files import align_files

    check_output(output, recording, video)
    if overlay:
        check_output(overlay, recording, video, suffix=".mp4")
        if overlay.suffix.lower() != ".mp4" or video.resolve() == overlay.resolve().parent:
            raise InputError(
                "name an .mp4 file outside the video's folder after --overlay.", overlay
            )
    with progress_bar() as progress:
        found = align_files(
            recording,
            video,
            gaze_to_scene_s=gaze_to_scene_s,
            sync_points=sync_point,
            overlay=overlay,
            progress=progress,
        )
    save(found.track, output)
    clock = pd.DataFrame(found.clock.segments)
    show(
        clock[["start_s", "end_s", "offset_s", "drift_ppm", "error_s", "method"]]
        .round(3)
        .astype(str)
    )
    show(found.monitors)
    shares = found.track["status"].value_counts(normalize=True)
    err.print(", ".join(f"{share:.1%} {status}" for status, share in shares.items()))
    for note in found.notes:
        err.print(note)

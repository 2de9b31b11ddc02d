"""`intraop predict`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, progress_bar, save

ModelFile = Annotated[
    Path | None, typer.Option(help="A model from `intraop train`, in place of the shipped one.")
]


def predict(
    video: Annotated[Path, typer.Argument(help="A video file, or a folder of its parts.")],
    output: OutputCsv,
    method: Annotated[str | None, typer.Option(help="tips (the default), axes or centre.")] = None,
    model: ModelFile = None,
    averaging_s: Annotated[
        float, typer.Option(help="For axes: the window to average over, such as 1 or 5.")
    ] = 0.0,
    max_rate_hz: Annotated[
        float | None, typer.Option(help="Examine at most this many frames a second.")
    ] = None,
    fill: Annotated[
        bool,
        typer.Option(
            "--fill", help="Bridge frames without an instrument: to steer a view, not to measure."
        ),
    ] = False,
) -> None:
    """Predict the surgeon's target in every frame of a laparoscopic video."""
    from intraop.study.instruments import predict_video

    check_output(output, video, model)
    with progress_bar() as progress:
        track = predict_video(
            video,
            method,
            model=model,
            averaging_s=averaging_s,
            max_rate_hz=max_rate_hz,
            fill=fill,
            progress=progress,
        )
    save(track, output)
    if lacking := (track.status != "ok").sum():
        done = "were filled in" if fill else "are empty (--fill bridges them)"
        err.print(f"No instrument was found in {lacking} frames, whose targets {done}.")

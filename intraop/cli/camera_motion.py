"""`intraop evaluate camera-motion`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, progress_bar, save, show
from intraop.datamodel.errors import InputError


def camera_motion(
    video: Annotated[Path, typer.Argument(help="A video, or a folder of labelled clips.")],
    output: OutputCsv,
    labels: Annotated[
        Path | None,
        typer.Option(help="The moves, as AutoLaparo lists them. [default: found in the video]"),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A hotspot model to score.")] = None,
    track: Annotated[
        Path | None, typer.Option(help="A track to score; for clips, a folder with one for each.")
    ] = None,
    targets: Annotated[
        Path | None, typer.Option(help="Also write each move's targets to this CSV file.")
    ] = None,
    figure: Annotated[Path | None, typer.Option(help="Also draw them: SVG, PDF or PNG.")] = None,
) -> None:
    """How often does a target lie where the camera turns next? Scores it beside `tips`."""
    from intraop.affordance.camera_motion import directional_consistency
    from intraop.study.camera_motion import evaluate_camera_motion

    if figure and figure.suffix.lower() not in {".svg", ".pdf", ".png"}:
        raise InputError("give the figure a name that ends in .svg, .pdf or .png.", figure)
    if targets and targets.resolve() == output.resolve():
        raise InputError("--targets and -o name the same file. Give each its own.", targets)
    for path in filter(None, (output, targets, figure)):
        suffix = path.suffix.lower() if path is figure else ".csv"
        check_output(path, video, labels, model, track, suffix=suffix)
    with progress_bar() as progress:
        found = evaluate_camera_motion(
            video, labels=labels, model=model, track=track, progress=progress
        )
    consistency = directional_consistency(found)
    show(consistency)
    save(consistency, output)
    if targets:
        save(found, targets)
    if figure:
        from intraop.report.camera_motion import camera_motion_figure
        from intraop.report.saving import save_figure

        save_figure(camera_motion_figure(found, consistency), figure)
        err.print(f"Wrote the figure to {figure}")

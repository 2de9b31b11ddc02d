"""`intraop ground`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from intraop.cli.console import err, progress_bar, show
from intraop.datamodel.errors import InputError

if TYPE_CHECKING:
    from intraop.datamodel.settings.base import Section

S = TypeVar("S", bound="Section")


def checked_options(section: type[S], **values: object) -> S:
    """Settings from the options of the same names, or an error that names the option."""
    from pydantic import ValidationError

    try:
        return section.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in fault["loc"][:1])
        raise InputError(f"{option}{fault['msg'].removeprefix('Value error, ')}.") from None


def ground(
    video: Annotated[Path, typer.Argument(help="A video file, or a folder of its parts.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the labels.")],
    masks: Annotated[
        Path | None, typer.Option(help="Instrument masks by frame: 000000.png, 000001.png, ...")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A detector from `intraop train instruments`.")
    ] = None,
    motion: Annotated[
        str, typer.Option(help="diffeomorphic, or a RANSAC baseline: homography or similarity.")
    ] = "diffeomorphic",
    transform: Annotated[
        str, typer.Option(help="The diffeomorphic model's global part: similarity or homography.")
    ] = "similarity",
    instrument: Annotated[
        str | None,
        typer.Option(help="Follow the one from the left, right, top or bottom, not the liveliest."),
    ] = None,
    phases: Annotated[Path | None, typer.Option(help="A phases file, in the video's time.")] = None,
    phase: Annotated[
        list[str] | None, typer.Option(help="A phase to label; may be repeated. [default: all]")
    ] = None,
    min_clip_s: Annotated[float, typer.Option(help="Shorter clips are dropped.")] = 10.0,
    max_clip_s: Annotated[float, typer.Option(help="Longer clips are divided.")] = 30.0,
    max_hidden_s: Annotated[
        float, typer.Option(help="A clip whose hotspot is hidden for longer is divided.")
    ] = 5.0,
    preview: Annotated[bool, typer.Option(help="Draw the labels in preview.mp4.")] = True,
) -> None:
    """Label in hindsight where the active instrument works on the tissue (DiffeoAfford).

    An interrupted run goes on where it stopped.
    """
    from intraop.datamodel.settings.grounding import GroundingSettings
    from intraop.study.grounding import ground_video

    settings = checked_options(
        GroundingSettings,
        motion=motion.lower(),
        transform=transform.lower(),
        instrument=instrument and instrument.lower(),
        min_clip_s=min_clip_s,
        max_clip_s=max_clip_s,
        max_hidden_s=max_hidden_s,
    )
    with progress_bar() as progress:
        labels = ground_video(
            video,
            output,
            settings,
            masks=masks,
            model=model,
            phases=phases,
            only=phase or (),
            preview=preview,
            progress=progress,
        )
    if len(labels.clips):
        columns = ["clip", "start_s", "end_s", "enters_from", "tips_kept", "tracked", "note"]
        show(labels.clips[columns].astype({"clip": float}))
    else:
        err.print(f"No instrument stays in view for {min_clip_s:g} s (--min-clip-s).")
    count = labels.clips["clip"].count()
    err.print(f"Wrote {len(labels.hotspots)} labelled frames of {count} clips to {output}")

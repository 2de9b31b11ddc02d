"""`intraop gaze`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, save


def gaze(
    source: Annotated[
        Path,
        typer.Argument(metavar="RECORDING", help="An eye tracker's recording folder or export."),
    ],
    output: OutputCsv,
    recording: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Which recording to read, if there are several."),
    ] = None,
    field_of_view_deg: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="WIDTH HEIGHT",
            help="The image's size in degrees, for a recording without geometry of its own.",
        ),
    ] = None,
) -> None:
    """Write an eye tracker's samples as one plain table."""
    from intraop.io.gaze import gaze_files, read_gaze

    check_output(output, *gaze_files(source))
    read = read_gaze(source, recording=recording, field_of_view_deg=field_of_view_deg)
    lost = read.samples["x"].isna().mean()
    err.print(f"Read {read.recorded.total_s:.1f} s from {read.device}; {lost:.1%} of gaze is lost.")
    for note in read.notes:
        err.print(note)
    # Far finer than any tracker, and it keeps rounding noise out of the file.
    save(read.samples.round(dict.fromkeys(read.samples, 6) | {"time_s": 9}), output)

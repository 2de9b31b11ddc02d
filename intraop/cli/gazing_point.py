"""`intraop evaluate gazing-point`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import check_output, out, save, show
from intraop.datamodel.errors import InputError


def gazing_point(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="TRACK TRUTH [TRACK TRUTH ...]",
            help="For each case, a track and the true gazing points: time_s, x_px, y_px.",
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The CSV file to write.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(help="The video's size, as 1920x1080. The radii are scaled to its height."),
    ] = None,
    radius_px: Annotated[
        list[float] | None, typer.Option(help="A radius in place of the published five. Repeat it.")
    ] = None,
) -> None:
    """The share of true gazing points that a track comes near, by radius (Sasaki et al.)."""
    from intraop.affordance.accuracy import gazing_point_accuracy
    from intraop.io.tracks import read_track

    if len(files) % 2:
        raise InputError("give two files for each case: the track, then the true points.")
    sides = re.fullmatch(r"([1-9]\d*)\s*[xX×]\s*([1-9]\d*)", size.strip()) if size else None
    if size and not sides:
        raise InputError(
            f"the size is '{size}'. Give the width and height in pixels, as 1920x1080."
        )
    if output:
        check_output(output, *files)
    cases = {
        str(number): (read_track(track), read_track(truth))
        for number, (track, truth) in enumerate(zip(files[::2], files[1::2], strict=True), 1)
    }
    table = gazing_point_accuracy(
        cases, (int(sides[1]), int(sides[2])) if sides else None, radius_px
    )
    wide = table.pivot(index=["radius_px", "case"], columns="averaging_s", values="accuracy")
    show(wide.rename(columns=lambda s: f"averaged {s:g} s" if s else "raw").reset_index())
    for row in table.drop_duplicates("case").itertuples():
        if row.n_missing:
            out.print(f"Case {row.case}: {row.n_missing} of {row.n} have no raw target, and miss.")
    if output:
        save(table, output)

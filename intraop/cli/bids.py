"""`intraop export-bids`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import err, progress_bar
from intraop.cli.study import StudyFolder


def export_bids(
    folder: StudyFolder,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder.")
    ],
) -> None:
    """Write a study's EEG, eye tracking and phases as a BIDS data set, with no names or dates."""
    from intraop.study import bids_export

    with progress_bar() as progress:
        notes = bids_export.export_bids(folder, output, progress)
    for note in notes:
        err.print(f"Note ({note.session} {note.stream}): {note.reason}")
    err.print(f"Wrote {output}. Add its authors and licence to dataset_description.json.")

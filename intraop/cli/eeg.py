"""`intraop eeg`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, progress_bar, save, show


def eeg(
    file: Annotated[Path, typer.Argument(help="BrainVision, EDF, BDF, EEGLAB, FIF or XDF.")],
    output: OutputCsv,
    phases: Annotated[
        Path | None, typer.Option(help="Phases in the EEG's own time, or the word `markers`.")
    ] = None,
    no_clean: Annotated[
        bool, typer.Option("--no-clean", help="Band-pass and average reference only.")
    ] = False,
    settings: Annotated[
        Path | None, typer.Option(help="A study.toml to take settings from.")
    ] = None,
    session: Annotated[str, typer.Option(help="The name for the session column.")] = "recording",
    stream: Annotated[str, typer.Option(help="Which EEG, if an XDF file holds several.")] = "",
) -> None:
    """Clean one EEG recording, and measure TAR, EI and OA in each phase."""
    from intraop.datamodel.settings.study import Settings
    from intraop.io.settings import read_settings
    from intraop.study.single import eeg_metrics

    check_output(output, file, phases, settings)
    chosen = read_settings(settings) if settings else Settings()
    if no_clean:
        chosen = chosen.model_copy(update={"eeg": chosen.eeg.model_copy(update={"clean": False})})
    with progress_bar() as progress:
        metrics = eeg_metrics(
            file, phases, chosen, session=session, stream=stream, progress=progress
        )
    show(metrics.drop(columns=["session", "pair", "condition"]))
    save(metrics, output)

"""The `intraop` command."""

import os
import sys
from typing import Annotated

import typer

from intraop.cli import anchors, study
from intraop.cli import train as training
from intraop.cli.align import align
from intraop.cli.annotations import annotations
from intraop.cli.bids import export_bids
from intraop.cli.camera_motion import camera_motion
from intraop.cli.compare import compare
from intraop.cli.console import err, out
from intraop.cli.eeg import eeg
from intraop.cli.frame import frame
from intraop.cli.gaze import gaze
from intraop.cli.gazing_point import gazing_point
from intraop.cli.ground import ground
from intraop.cli.instruments import instruments
from intraop.cli.lag import lag
from intraop.cli.predict import predict
from intraop.cli.survey import survey
from intraop.cli.train_hotspot import train_hotspot
from intraop.datamodel.errors import InputError

app = typer.Typer(
    help="Workload tables and gaze lag profiles from recordings of surgeons at work.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(study.demo)
app.command()(study.init)
app.command()(study.check)
app.command()(study.run)
app.command()(study.component)
app.command()(export_bids)
app.command()(eeg)
app.command()(gaze)
app.command()(align)
app.command()(instruments)
app.command()(ground)
app.command()(predict)
app.command()(frame)
app.command()(anchors.grasp)
app.command()(lag)
app.command()(compare)

evaluate = typer.Typer(help="Measure a method against annotators or gaze.", no_args_is_help=True)
app.add_typer(evaluate, name="evaluate")
evaluate.command()(annotations)
evaluate.command()(camera_motion)
evaluate.command()(gazing_point)
evaluate.command("anchors")(anchors.evaluate)
evaluate.command("anchor-spread")(anchors.spread)

train = typer.Typer(help="Train a model on your own footage.", no_args_is_help=True)
app.add_typer(train, name="train")
train.command("hotspot")(train_hotspot)
train.command()(training.instruments)
train.command("anchors")(anchors.train)

app.add_typer(survey, name="survey")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.print(f"intraop {version('intraop')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("MNE_LOGGING_LEVEL", "ERROR")
    try:
        app()
    except InputError as error:
        err.print(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        err.print(f"Error: {error}. Check the path, its permissions and the free disk space.")
        sys.exit(1)

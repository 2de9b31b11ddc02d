"""`intraop train hotspot`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import err, progress_bar, show
from intraop.cli.ground import checked_options
from intraop.cli.train import train_extra


def train_hotspot(
    labels: Annotated[
        list[Path], typer.Argument(help="Folders from `intraop ground`, or a folder of them.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The ONNX file to write; with --folds, a folder.")
    ],
    segformer: Annotated[
        str | None, typer.Option(help="A SegFormer checkpoint, in place of the light network.")
    ] = None,
    size_px: Annotated[
        tuple[int, int] | None,
        typer.Option(help="The input's width and height. [default: 384 224; SegFormer: 512 512]"),
    ] = None,
    steps: Annotated[int, typer.Option(help="Training steps.")] = 2000,
    batch_size: Annotated[int, typer.Option(help="Frames in each step.")] = 16,
    min_distance: Annotated[
        float, typer.Option(help="Least mean distance from tip to hotspot, in frame widths.")
    ] = 0.05,
    held_out: Annotated[float, typer.Option(help="The share of operations to test on.")] = 0.2,
    folds: Annotated[
        int | None, typer.Option(help="Cross-fit: each operation is left out of one model.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the training.")] = 0,
) -> None:
    """Train a model that predicts the hotspot, and test it on operations that it never saw.

    An interrupted run goes on where it stopped.
    """
    from intraop.datamodel.settings.hotspot import HotspotTraining

    options = checked_options(
        HotspotTraining,
        segformer=segformer,
        size_px=size_px,
        steps=steps,
        batch_size=batch_size,
        min_distance=min_distance,
        held_out=held_out,
        folds=folds,
        seed=seed,
    )
    with train_extra("Training"), progress_bar() as progress:
        from intraop.training import hotspot

        errors = hotspot.train_hotspot(labels, output, options, progress)
    if len(errors):
        show(errors)
    else:
        err.print("No operation was held out, so the model is untested.")
    err.print(f"Wrote {f'{folds} models' if folds else 'the model'} to {output}")

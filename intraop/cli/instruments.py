"""`intraop instruments`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, progress_bar, save
from intraop.cli.predict import ModelFile
from intraop.cli.train import train_extra
from intraop.datamodel.errors import InputError


def instruments(
    source: Annotated[
        Path, typer.Argument(help="A video, a folder of its parts, an image or a folder of images.")
    ],
    output: OutputCsv,
    model: ModelFile = None,
    masks: Annotated[
        Path | None,
        typer.Option(help="Measure this folder's masks (000000.png, ...) instead of detecting."),
    ] = None,
    sam2: Annotated[
        bool,
        typer.Option("--sam2", help="Refine masks with SAM2: slow, and needs the train extra."),
    ] = False,
    sam2_model: Annotated[
        str | None, typer.Option(help="Another SAM2 model: a Hugging Face name or a folder.")
    ] = None,
    save_masks: Annotated[
        Path | None, typer.Option(help="A new folder for a mask of each frame.")
    ] = None,
    preview: Annotated[
        Path | None, typer.Option(help="An MP4 file that shows what was found. It holds frames.")
    ] = None,
) -> None:
    """Find each instrument's tip, axis and visible length in a video or in images."""
    from intraop.study.instruments import find_instruments

    check_output(output, source, model, masks)
    if preview:
        if preview.suffix.lower() != ".mp4" or preview.exists():
            raise InputError("the preview must be a new .mp4 file. Name another.", preview)
        if source.resolve() == preview.resolve().parent:
            raise InputError(
                "the preview would be taken for footage here. Name another folder.", preview
            )
    refine = None
    if sam2 or sam2_model:
        with train_extra("SAM2"):
            from intraop.training.sam2 import SAM2_MODEL, Sam2Refiner

            refine = Sam2Refiner(sam2_model or SAM2_MODEL)
    with progress_bar() as progress:
        table = find_instruments(
            source,
            model=model,
            masks=masks,
            refine=refine,
            save_masks=save_masks,
            preview=preview,
            progress=progress,
        )
    save(table, output)
    if table.empty:
        err.print("No instrument was found. Check that the footage is laparoscopic and in colour.")

"""`intraop train instruments`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import check_output, err, out, progress_bar, show
from intraop.datamodel.errors import InputError

_TRAIN_PACKAGES = {"huggingface_hub", "onnx", "safetensors", "torch", "transformers"}


@contextmanager
def train_extra(purpose: str) -> Iterator[None]:
    """Turn a missing package of the `train` extra into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _TRAIN_PACKAGES:
            raise
        raise InputError(
            f"{purpose} needs {error.name}. Install the extra: pip install '.[train]'"
        ) from error


def instruments(
    labels: Annotated[
        Path, typer.Argument(help="A folder of Labelme files, or a COCO instances file.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    images: Annotated[
        Path | None, typer.Option(help="The images' folder, if the labels do not lead to it.")
    ] = None,
    held_out: Annotated[
        Path | None,
        typer.Option(help="Labels from other operations to test on; otherwise the last fifth."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="A label that marks instruments. Repeat it. By default all do."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="The detector to start from, if not the shipped one.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Training steps, of 16 images each.")] = 600,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Fine-tune the instrument detector on your own outlines, and report AP50 and IoU."""
    from intraop.io.atomic import replacing
    from intraop.io.labels import read_labels
    from intraop.study.instruments import load_detector

    with train_extra("Training"):
        from intraop.training.instruments import train_instruments

    check_output(output, labels, images, held_out, model, suffix=".onnx")
    start = load_detector(model)
    with replacing(output) as partial, progress_bar() as progress:
        partial.touch()  # an unwritable folder shows now, not after the training
        tuned = train_instruments(
            read_labels(labels, images, label),
            read_labels(held_out, images, label) if held_out else None,
            start=start,
            steps=steps,
            seed=seed,
            progress=progress,
        )
        partial.write_bytes(tuned.model)
    show(tuned.accuracy)
    for note in tuned.notes:
        out.print(note)
    err.print(f"Wrote the model to {output}")

"""`intraop evaluate annotations`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import check_output, err, out, show
from intraop.datamodel.errors import InputError


def annotations(
    points: Annotated[
        Path, typer.Argument(help="A table with image, annotator, group, x_px and y_px.")
    ],
    reference: Annotated[str, typer.Option(help="The group that the others are compared with.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    methods: Annotated[
        Path | None, typer.Option(help="Methods' points: image, method, x_px, y_px.")
    ] = None,
    experts: Annotated[
        str | None, typer.Option(help="The group whose mean point is the truth.")
    ] = None,
    gaze: Annotated[
        Path | None,
        typer.Option(help="Gaze as the truth: time_s, x_px, y_px, and video or image if needed."),
    ] = None,
    window_s: Annotated[
        list[float] | None,
        typer.Option(help="Average gaze within this time of an image. Repeatable; 0.5, 1 and 2."),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(help="The images' size, such as 854x480, for the image-centre baseline."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the bootstrap.")] = 0,
) -> None:
    """Compare annotators' and methods' points with expert consensus or with gaze."""
    from intraop.io.annotations import read_annotations, read_image_gaze, read_method_points
    from intraop.stats.annotations import WINDOWS_S, evaluate_annotations
    from intraop.study.annotations import check_evaluation_folder, write_annotation_evaluation

    check_evaluation_folder(output)
    evaluation = evaluate_annotations(
        read_annotations(points),
        reference,
        methods=read_method_points(methods) if methods else None,
        experts=experts,
        gaze=read_image_gaze(gaze) if gaze else None,
        windows_s=window_s or WINDOWS_S,
        size_px=_size_px(size) if size else None,
        seed=seed,
    )
    tables = evaluation.tables
    for name in tables:
        check_output(output / f"{name}.csv", points, methods, gaze)
    write_annotation_evaluation(evaluation, output)

    differences = tables["differences"].query("scale == 'box-cox'")
    in_pixels = ["difference_px", "ci_low_px", "ci_high_px"]
    show(differences[["truth", "group", *in_pixels, "p_bh", "status"]])
    if len(tables["equivalence"]):
        out.print()
        show(tables["equivalence"][["truth", "group", "ratio", "ci_low", "ci_high", "equivalent"]])
    if len(tables["exclusions"]):
        err.print("Some images or points were left out: see exclusions.csv.")
    if not size:
        err.print("Add --size WIDTHxHEIGHT for the image-centre baseline.")
    err.print(f"Wrote the tables, figures and methods text to {output}")


def _size_px(typed: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX×,]\s*([1-9]\d{0,5})\s*", typed)
    if not match:
        raise InputError(f"--size is '{typed}'. Give width and height in pixels, such as 854x480.")
    return int(match[1]), int(match[2])

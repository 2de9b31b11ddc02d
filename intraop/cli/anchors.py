"""`intraop grasp`, `intraop train anchors`, and their evaluations."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, out, progress_bar, save, show
from intraop.cli.train import train_extra
from intraop.datamodel.errors import InputError

Labels = Annotated[Path, typer.Argument(help="A folder of Labelme files.")]
Steps = Annotated[int, typer.Option(min=2, help="Training steps, of 16 pictures each.")]
Contrastive = Annotated[bool, typer.Option(help="Use the InfoNCE loss over the anchor's regions.")]
Warp = Annotated[bool, typer.Option(help="Augment by turning the adhesion.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31)]


def grasp(
    source: Annotated[Path, typer.Argument(help="A video, or with --point an image.")],
    model: Annotated[Path, typer.Option(help="A model from `intraop train anchors`.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A video's track (CSV) or an image's drawing.")
    ],
    dissection: Annotated[
        Path | None, typer.Option(help="A track of the dissection point, such as mapped gaze.")
    ] = None,
    point: Annotated[
        tuple[float, float] | None, typer.Option(help="An image's dissection point: X Y in pixels.")
    ] = None,
) -> None:
    """Predict where to grasp, given where to dissect. For research; not a medical device."""
    from intraop.affordance.grasping import GraspModel, GraspPredictor
    from intraop.io.models import read_model

    if dissection and not point:
        from intraop.io.tracks import read_track
        from intraop.io.video import open_video

        check_output(output, source, model, dissection)
        predictor = GraspPredictor(read_model(model, GraspModel), read_track(dissection))
        with progress_bar() as progress:
            track = predictor.predict(open_video(source), progress)
        save(track, output)
    elif point and not dissection:
        from intraop.io.images import read_image
        from intraop.report.anchors import grasp_figure
        from intraop.report.saving import save_figure

        if output.suffix.lower() not in (".png", ".pdf", ".svg") or output.exists():
            raise InputError("name a new .png, .pdf or .svg file for the drawing.", output)
        scene = read_model(model, GraspModel).predict(read_image(source), point)
        save_figure(grasp_figure(scene), output)
        x_px, y_px = scene.grasp_px
        out.print(f"Grasp at {x_px:.0f}, {y_px:.0f}, drawn in {output}")
    else:
        raise InputError("give either --dissection CSV for a video, or --point X Y for an image.")


def train(
    labels: Labels,
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    variant: Annotated[str, typer.Option(help="radial, absolute or keypoint.")] = "radial",
    steps: Steps = 1000,
    contrastive: Contrastive = True,
    warp: Warp = True,
    seed: Seed = 0,
) -> None:
    """Train a grasp model with attachment anchors."""
    from intraop.io.anchor_labels import read_grasp_scenes
    from intraop.io.atomic import replacing

    with train_extra("Training"):
        from intraop.training.anchors import train_anchors

    check_output(output, suffix=".onnx")
    with replacing(output) as partial, progress_bar() as progress:
        partial.touch()  # an unwritable folder shows now, not after the training
        models = train_anchors(
            read_grasp_scenes(labels, progress),
            [variant],
            steps=steps,
            contrastive=contrastive,
            warp=warp,
            seed=seed,
            progress=progress,
        )
        partial.write_bytes(models[variant])
    err.print(f"Wrote the model to {output}")


def evaluate(
    labels: Labels,
    output: OutputCsv,
    model: Annotated[
        Path | None, typer.Option(help="Score this model on the labels, and train none.")
    ] = None,
    split: Annotated[str, typer.Option(help="folds, procedure or surgeon.")] = "folds",
    folds: Annotated[int, typer.Option(min=2)] = 5,
    variant: Annotated[
        list[str] | None, typer.Option(help="Repeat it. By default all three are trained.")
    ] = None,
    steps: Steps = 1000,
    contrastive: Contrastive = True,
    warp: Warp = True,
    seed: Seed = 0,
) -> None:
    """Cross-validate grasp models: Precision@6%, RMSE, type precision and direction error."""
    from intraop.affordance.grasp_scores import score_models, summarise_scores
    from intraop.affordance.grasping import GraspModel
    from intraop.io.anchor_labels import read_grasp_scenes
    from intraop.io.models import read_model

    check_output(output, labels, model)
    with progress_bar() as progress:
        if model:
            if split != "folds" or variant:
                raise InputError(
                    "--model scores one trained model. Leave out --split and --variant."
                )
            models = [read_model(model, GraspModel)]
            scores = score_models(read_grasp_scenes(labels, progress), models)
        else:
            with train_extra("Cross-validation"):
                from intraop.training.anchors import VARIANTS, cross_validate
            scores = cross_validate(
                read_grasp_scenes(labels, progress),
                variant or VARIANTS,
                split=split,
                folds=folds,
                steps=steps,
                contrastive=contrastive,
                warp=warp,
                seed=seed,
                progress=progress,
            )
    save(scores, output)
    show(summarise_scores(scores))


def spread(labels: Labels, output: OutputCsv) -> None:
    """How much labelled anchors narrow the spread of grasps. The figure takes the output's stem."""
    from intraop.affordance.anchors import anchor_of, frames_of_reference, spread_table
    from intraop.io.anchor_labels import read_grasp_scenes
    from intraop.report.anchors import spread_figure
    from intraop.report.saving import save_figure

    check_output(output, labels)
    with progress_bar() as progress:
        scenes = read_grasp_scenes(labels, progress)
    table = spread_table(scenes)
    figure = spread_figure(frames_of_reference(scenes), [anchor_of(each).case for each in scenes])
    save_figure(figure, output.with_suffix(".svg"))
    save(table, output)
    show(table)

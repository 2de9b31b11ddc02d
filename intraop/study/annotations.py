"""An annotation evaluation as a folder of tables, figures and methods text."""

from pathlib import Path

from intraop.datamodel.errors import InputError
from intraop.io.atomic import replacing
from intraop.io.tables import write_csv
from intraop.report.annotation_figures import annotation_figures
from intraop.report.saving import save_figure
from intraop.stats.annotations import AnnotationEvaluation

_MARKER = "method_comparisons.csv"  # no other command writes it


def check_evaluation_folder(folder: Path) -> None:
    """Refuse a folder in which something other than an earlier evaluation could be replaced."""
    if folder.exists() and not (folder / _MARKER).exists():
        if not folder.is_dir():
            raise InputError("this is a file. Name a folder for the results.", folder)
        if any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError("this folder holds other files. Name a new or empty one.", folder)


def write_annotation_evaluation(evaluation: AnnotationEvaluation, folder: Path | str) -> None:
    """Write one CSV file per table, `figures/*.svg` and `methods.md`, replacing earlier ones."""
    folder = Path(folder)
    check_evaluation_folder(folder)
    tables = {folder / f"{name}.csv": table for name, table in evaluation.tables.items()}
    for path in sorted(tables, key=lambda path: path.name != _MARKER):
        write_csv(tables[path], path)
    # An earlier run's figures for other truths or methods must not pass for this run's.
    for pattern in ("residuals_*.svg", "equivalence.svg"):
        for path in (folder / "figures").glob(pattern):
            path.unlink()
    for name, figure in annotation_figures(evaluation.tables).items():
        save_figure(figure, folder / "figures" / f"{name}.svg")
    with replacing(folder / "methods.md") as partial:
        partial.write_text(f"{evaluation.methods}\n", encoding="utf-8")

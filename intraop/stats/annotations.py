"""Are a method's points as good as annotators'? Agreement, errors, models and equivalence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.stats.agreement import RESAMPLES, icc, median_equivalence
from intraop.stats.annotation_errors import (
    CENTRE,
    CONSENSUS,
    all_points,
    consensus,
    errors_px,
    mean_gaze,
)
from intraop.stats.mixed import MixedModel, mixed_model
from intraop.stats.multiplicity import benjamini_hochberg
from intraop.stats.ranks import wilcoxon
from intraop.stats.study_level import summarise
from intraop.stats.tidy import find_label, in_order

WINDOWS_S = (0.5, 1.0, 2.0)
_COLUMNS = {
    "icc": ["group", "axis", "n_images", "n_annotators", "icc", "ci_low", "ci_high", "p", "note"],
    "differences": [
        *("truth", "scale", "group", "reference", "difference_px", "ci_low_px", "ci_high_px"),
        *("estimate", "se", "df", "t", "p", "p_bh", "box_cox_power", "box_cox_shift_px", "n"),
        *("formula", "status", "note"),
    ],
    "equivalence": [
        *("truth", "group", "reference", "n_images", "median_difference_px", "margin_px"),
        *("ratio", "ci_low", "ci_high", "equivalent", "note"),
    ],
    "method_comparisons": [
        *("truth", "method", "reference", "n_images", "median_difference_px", "w", "p", "p_bh"),
    ],
    "residuals": ["truth", "scale", "fitted", "residual"],
    "exclusions": ["truth", "image", "group", "annotator", "reason"],
}
Row = dict[str, Any]


@dataclass(frozen=True)
class AnnotationEvaluation:
    """The tables by name, and the methods text.

    The names are `icc, errors, error_summary, differences, equivalence, method_comparisons,
    residuals, exclusions`. A result that the data cannot give is empty, with a `note`.
    """

    tables: dict[str, pd.DataFrame]
    methods: str


def evaluate_annotations(
    annotations: pd.DataFrame,
    reference: str,
    *,
    methods: pd.DataFrame | None = None,
    experts: str | None = None,
    gaze: pd.DataFrame | None = None,
    windows_s: Sequence[float] = WINDOWS_S,
    size_px: tuple[int, int] | None = None,
    seed: int = 0,
) -> AnnotationEvaluation:
    """Compare the errors of each group and method with those of the `reference` group.

    `annotations` has `image, annotator, group, x_px, y_px`, and `methods` has `image, method, x_px,
    y_px`. The truth is the mean point of the group `experts`, the mean `gaze` within each window
    of the image, or both. `size_px` (width, height) adds the image centre as a baseline.
    """
    points = all_points(annotations, methods, size_px)
    humans = points[: len(annotations)]
    groups = in_order(humans["group"])
    reference = find_label(reference, groups, "group of annotators called")
    truths: dict[str, pd.DataFrame] = {}
    if experts is not None:
        experts = find_label(experts, groups, "group of annotators called")
        if experts == reference:
            raise InputError("the experts are the truth, so another group must be the reference.")
        truths[CONSENSUS] = consensus(humans[humans["group"] == experts])
    if gaze is not None:
        truths |= mean_gaze(annotations, gaze, windows_s)
    if not truths:
        raise InputError("there is no truth. Name the experts' group (--experts) or give --gaze.")

    lone = [name for name in in_order(points["group"]) if name not in groups]
    rows: dict[str, list[Row]] = defaultdict(list, icc=list(_agreement(humans)))
    measured = []
    for name, truth in truths.items():
        judged = points[points["group"] != experts] if name == CONSENSUS else points
        errors = errors_px(judged, truth).assign(truth=name)
        found = {"exclusions": _exclusions(errors, truth)}
        measured.append(errors := errors.dropna(subset="error_px"))
        if reference not in errors["group"].to_numpy():
            raise InputError(f"group '{reference}' has no point on an image with {name}.")
        found["differences"], found["residuals"] = _models(errors, reference)
        found["equivalence"] = [_equivalence(errors, other, reference, seed) for other in lone]
        found["method_comparisons"] = _between_methods(errors, [m for m in lone if m != CENTRE])
        for table, new in found.items():
            rows[table] += [row | {"truth": name} for row in new]

    tables = {name: pd.DataFrame(rows[name], columns=columns) for name, columns in _COLUMNS.items()}
    errors = pd.concat(measured, ignore_index=True)
    tables["errors"] = errors[["truth", "image", "group", "annotator", "error_px"]]
    as_metrics = {"truth": "metric", "group": "phase", "error_px": "value"}
    summary = summarise(errors.rename(columns=as_metrics).assign(unit="px"))
    tables["error_summary"] = summary.drop(columns="condition").rename(
        columns={new: old for old, new in as_metrics.items()}
    )
    return AnnotationEvaluation(tables, _methods(tables, reference, experts))


def _agreement(humans: pd.DataFrame) -> Iterator[Row]:
    for group, points in humans.groupby("group", sort=False):
        for axis in "xy":
            row: Row = {"group": group, "axis": axis, "note": ""}
            ratings = points.pivot(index="image", columns="annotator", values=f"{axis}_px")
            try:
                found = icc(ratings)
            except InputError as error:
                yield row | {"note": error.reason}
                continue
            if lacking := len(ratings) - found.n_targets:
                row["note"] = f"images left out for lack of an annotator's point: {lacking}"
            yield (
                row | asdict(found) | {"n_images": found.n_targets, "n_annotators": found.n_raters}
            )


def _exclusions(errors: pd.DataFrame, truth: pd.DataFrame) -> list[Row]:
    known = errors["image"].isin(truth.index)
    images = errors.loc[~known, ["image"]].drop_duplicates().assign(reason="the image has no truth")
    points = errors[known & errors["error_px"].isna()].assign(reason="the point is empty")
    return [*images.to_dict("records"), *points.to_dict("records")]


def _models(errors: pd.DataFrame, reference: str) -> tuple[list[Row], list[Row]]:
    """Differences from the reference, and residuals, after Box-Cox and before it."""
    errors = errors.astype({"group": pd.CategoricalDtype(errors["group"].unique())})
    formula = "error_px ~ group + (1|image)"
    # With one annotator in every group, the groups' effects already are the annotators'.
    if (errors.groupby("group", observed=True)["annotator"].nunique() > 1).any():
        # Within group, since a name in two groups need not be one person with one bias.
        formula += " + (1|annotator:group)"
    differences, residuals = [], []
    for scale in ("box-cox", "pixels"):
        shared = {"scale": scale, "reference": reference, "formula": formula}
        try:
            fit = mixed_model(formula, errors, box_cox=scale == "box-cox")
        except InputError as error:
            differences.append(shared | {"status": "not fitted", "note": error.reason})
            continue
        differences += _differences(fit, reference).assign(**shared).to_dict("records")
        residuals += (
            pd.concat([fit.fitted, fit.residuals], axis=1).assign(scale=scale).to_dict("records")
        )
    return differences, residuals


def _differences(fit: MixedModel, reference: str) -> pd.DataFrame:
    table = fit.contrasts("group", reference=reference)
    in_pixels = ["estimate", "ci_low", "ci_high"]
    if fit.transform:
        in_pixels = ["back_estimate", "back_low", "back_high"]
        table = table.assign(
            box_cox_power=fit.transform.power, box_cox_shift_px=fit.transform.shift
        )
    table[["difference_px", "ci_low_px", "ci_high_px"]] = table[in_pixels].to_numpy()
    p_bh = benjamini_hochberg(table["p"])
    return table.assign(group=table["level"], p_bh=p_bh, n=fit.n, status=fit.status, note=fit.note)


def _by_image(errors: pd.DataFrame, group: str) -> pd.Series:
    return errors[errors["group"] == group].set_index("image")["error_px"]


def _equivalence(errors: pd.DataFrame, method: str, reference: str, seed: int) -> Row:
    row: Row = {"group": method, "reference": reference, "note": ""}
    raters = errors[errors["group"] == reference]
    raters = raters.pivot(index="image", columns="annotator", values="error_px")
    try:
        test = median_equivalence(
            _by_image(errors, method).reindex(raters.index), raters, seed=seed
        )
    except InputError as error:
        return row | {"note": error.reason}
    in_pixels = {"median_difference_px": test.median_difference, "margin_px": test.margin}
    return row | asdict(test) | in_pixels


def _between_methods(errors: pd.DataFrame, methods: list[str]) -> list[Row]:
    """Each later method against the first, paired by image."""
    rows: list[Row] = []
    for method in methods[1:]:
        later, first = _by_image(errors, method).align(_by_image(errors, methods[0]))
        test = wilcoxon(later, first)
        row = {"method": method, "reference": methods[0], "n_images": test.n, "w": test.statistic}
        rows.append(row | {"median_difference_px": (later - first).median(), "p": test.p})
    corrected = benjamini_hochberg([row["p"] for row in rows])
    return [row | {"p_bh": p_bh} for row, p_bh in zip(rows, corrected, strict=True)]


def _methods(tables: dict[str, pd.DataFrame], reference: str, experts: str | None) -> str:
    truths = [
        f"the mean point of the experts ({experts})" if name == CONSENSUS else f"the mean {name}"
        for name in tables["errors"]["truth"].unique()
    ]
    sentences = [
        "Consistency within each group of annotators was measured for each axis by ICC(3,k).",
        f"A point's error was its Euclidean distance in pixels from {', and from '.join(truths)}.",
        "Box-Cox-transformed errors were modelled by restricted maximum likelihood, with group as "
        "a fixed effect and, where the data allowed, crossed random intercepts for image and "
        "for annotator within group.",
        f"Each group was compared with the reference ({reference}) using Satterthwaite's degrees "
        "of freedom and the Benjamini-Hochberg correction, and differences were transformed back "
        "to pixels at the reference's mean.",
    ]
    if len(tables["equivalence"]):
        sentences.append(
            "For equivalence, the median over images of a method's error minus the reference "
            "annotators' median error was divided by the median disagreement between two of those "
            "annotators' errors. A method was equivalent if the 90% percentile interval of this "
            f"ratio, over {RESAMPLES:,} resamples of the images, lay between -1 and 1."
        )
    if len(tables["method_comparisons"]):
        sentences.append(
            "Methods were compared with the first by two-sided Wilcoxon signed-rank tests, with "
            "the Benjamini-Hochberg correction."
        )
    return " ".join(sentences)

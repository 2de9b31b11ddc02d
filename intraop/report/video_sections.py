"""The report's sections on the video: lag profiles, mapping and annotations."""

import pandas as pd

from intraop.datamodel.results import Results
from intraop.report import annotation_figures, lag_figures
from intraop.report.blocks import Block, Drawing, Listing, Section
from intraop.report.centre_bias_figure import centre_bias_figure
from intraop.report.model_figures import residuals_figure

_EMPTY = pd.DataFrame()


def lag_section(results: Results) -> Section:
    tables = results.tables
    if "lag_summary" not in tables:
        return Section("Lag profiles")
    summary, tests = tables["lag_summary"], tables["lag_tests"]
    blocks: list[Block] = [
        Drawing(
            ("lag_profiles",),
            "Mean recurrence ± 1.96 SEM (dashes mark chance), and each session's centroid lag.",
            lag_figures.lag_figure,
            (tables["lag_means"], summary, tests),
        )
    ]
    if len(distances := tables.get("distances", _EMPTY)):
        caption = (
            "Median distance from gaze in each session. Below the line, the candidate is nearer."
        )
        blocks.append(
            Drawing(("distances",), caption, lag_figures.distance_figure, (distances, tests))
        )
    radii = ["session", "phase", "candidate", "radius_deg", "peak_lag_s", "centroid_lag_s"]
    blocks += [
        Listing(
            "Exact Wilcoxon tests over sessions, under one Holm correction per condition", tests
        ),
        Listing("Each session's lags, beside its clock error", summary, folded=len(summary) > 30),
        Listing("Distances", distances, folded=True),
        Listing(
            "Lags at other radii", tables["lag_radii"][[*radii, "corrected_lag_s"]], folded=True
        ),
    ]
    text = (
        "A negative lag means that the candidate leads the surgeon's gaze. Background recurrence "
        "pulls the centroid towards zero, so read it beside the peak and the corrected lag. The "
        "built-in targets derive from instruments, and have not been validated against real "
        "surgeons' gaze."
    )
    return Section("Lag profiles", text, blocks)


def mapping_section(results: Results) -> Section:
    tables = results.tables
    sync = tables["sync"][tables["sync"]["method"] != "reference"]
    blocks: list[Block] = []
    if len(sync):
        blocks.append(Listing("Each stream's clock", sync, folded=len(sync) > 12))
    captions = {
        "monitors": "Monitors, numbered from the left",
        "gaze_delays": "How much later gaze is stamped than its scene video",
        "gaze_accuracy": "Gaze accuracy at the marked points",
        "coverage": "Share of gaze samples by status",
        "centre_bias": "Centre bias",
    }
    blocks += [
        Listing(caption, tables[name], folded=len(tables[name]) > 12)
        for name, caption in captions.items()
        if name in tables
    ]
    for condition, bias in results.centre_bias.items():
        caption = "Where on the video the surgeons' fixations fell."
        blocks.append(
            Drawing(
                ("centre_bias", condition or "all"), caption, centre_bias_figure, (bias, condition)
            )
        )
    text = (
        "Session time = offset_s + (1 + drift_ppm / 1e6) × device time. error_s comes from "
        "held-out matches. It leaves out delays that matching cannot see, such as that of gaze "
        "behind its scene video, or the latency of the promptest monitor."
    )
    return Section("Clocks and mapping", text, blocks)


def annotation_section(results: Results) -> Section:
    prefix = "annotation_"
    tables = {k.removeprefix(prefix): v for k, v in results.tables.items() if k.startswith(prefix)}
    if not tables:
        return Section("Annotations")
    figures = {
        "icc": ("Agreement within each group.", annotation_figures.icc_figure),
        "errors": ("Each group's distance from the truth.", annotation_figures.errors_figure),
        "differences": ("Differences from the reference group.", annotation_figures.forest_figure),
        "equivalence": ("Equivalence with the reference.", annotation_figures.equivalence_figure),
    }
    blocks: list[Block] = [
        Drawing(("annotation", name), caption, figure, (tables[name],))
        for name, (caption, figure) in figures.items()
        if len(tables[name])
    ]
    captions = {
        "icc": "ICC(3,k)",
        "differences": "Crossed mixed models, with Benjamini-Hochberg correction",
        "equivalence": "Median bootstrap equivalence",
        "method_comparisons": "Methods against each other: exact Wilcoxon tests",
    }
    blocks += [Listing(caption, tables[name], folded=True) for name, caption in captions.items()]
    residuals: list[Block] = [
        Drawing(
            ("annotation_residuals", str(truth), str(scale)),
            "",
            residuals_figure,
            (rows, f"{truth} ({scale})"),
        )
        for (truth, scale), rows in tables["residuals"].groupby(["truth", "scale"], sort=False)
    ]
    blocks.append(Section("Residuals before and after Box-Cox", "", residuals, folded=True))
    return Section("Annotations", "", blocks)

"""What the report shows, in order."""

from collections.abc import Iterator

import pandas as pd

from intraop.datamodel.results import Results, SessionResult
from intraop.report import comparison_figures, eeg_figures, model_figures, questionnaire_figures
from intraop.report.alignment_figures import coverage_figure, residual_figure
from intraop.report.blocks import Block, Drawing, Listing, Section
from intraop.report.paper_table import METRIC_NAMES, paper_table
from intraop.report.video_sections import annotation_section, lag_section, mapping_section

_PUPIL_CAVEAT = "The pupil also responds to the screen's brightness, which changes with the scene."
_CAVEATS = {
    "ipa": f"{_PUPIL_CAVEAT} IPA has not been shown here to track workload.",
    "pupil_mm": _PUPIL_CAVEAT,
    "screen_brightness": "The video's mean grey level, from 0 to 1. If it differs between "
    "conditions, so may the pupil.",
}
_WITHOUT_COLUMNS = ["left_out", "metric", "phase", "condition", "difference", "p", "p_holm"]
_EMPTY = pd.DataFrame()


def report_sections(results: Results) -> list[Section]:
    sections = [
        _workload(results),
        _questionnaires(results),
        _models(results),
        _robustness(results),
        lag_section(results),
        mapping_section(results),
        annotation_section(results),
        Section("Sessions", "", [s for s in map(_session, results.sessions) if s.blocks]),
        _exclusions(results),
        Section("Methods", "", [Section(*item) for item in results.methods.items()]),
    ]
    return [section for section in sections if section.blocks]


def _measured(results: Results) -> list[str]:
    present = results.tables["metrics"].dropna(subset="value")["metric"].unique()
    return [name for name in dict.fromkeys([*METRIC_NAMES, *present]) if name in present]


def _of(table: pd.DataFrame, *metrics: str) -> pd.DataFrame:
    return table[table["metric"].isin(metrics)].reset_index(drop=True)


def _values(results: Results, *metrics: str) -> pd.DataFrame:
    """The metrics' rows, with the phases in the tables' order."""
    rows = _of(results.tables["metrics"], *metrics)
    if results.reference and (rows["condition"] != "").any():
        rows = rows[rows["condition"] != ""]
    order = list(_of(results.tables["summary"], *metrics)["phase"].unique())
    rows = rows.sort_values("phase", key=lambda phases: phases.map(order.index), kind="stable")
    return rows.drop(columns=["valid_s", "note"]).reset_index(drop=True)


def _tests(tests: pd.DataFrame, *dropped: str) -> Listing:
    """Comparisons as they would be printed, without the columns that the page states already."""
    tested = tests.dropna(subset="difference")
    marked = tuple(tested["p_holm"] < 0.05) if "p_holm" in tests else ()
    notes = "; ".join(filter(None, tests["note"].dropna().unique()))
    table = paper_table(tests).drop(columns=list(dropped), errors="ignore")
    return Listing("", table, marked=marked, footnote=notes and f"Empty or absent: {notes}.")


def _workload(results: Results) -> Section:
    tables = results.tables
    blocks: list[Block] = []
    if "primary_outcomes" in tables:
        text = "The declared outcomes. Holm's correction is over all of them as one family."
        listing = _tests(tables["primary_outcomes"])
        blocks.append(Section("Primary outcomes", text, [listing]))
    for metric in _measured(results):
        if metric == "utility" or metric.startswith("surg_tlx"):
            continue
        tests, title = _of(tables["comparisons"], metric), METRIC_NAMES.get(metric, metric)
        drawing = Drawing(
            ("paired", metric),
            "Each point is one operation.",
            comparison_figures.paired_figure,
            (_values(results, metric), tests, results.reference),
            {"title": title},
        )
        summary = _of(tables["summary"], metric).drop(columns="metric")
        listings = [
            _tests(tests, "Metric"),
            Listing("Summary by condition", summary, folded=bool(len(tests))),
        ]
        drawn = [drawing] if summary["n"].sum() > 1 else []
        blocks.append(Section(title, _CAVEATS.get(metric, ""), [*drawn, *listings]))
    test = "sign-flip" if results.settings.design.paired else "two-sample permutation"
    text = (
        f"p is the two-sided {test} test, with a 95% interval for the difference. Holm's "
        "correction is over a metric's phases, and rows that stay below 0.05 are marked."
    )
    return Section("Workload", text if len(tables["comparisons"]) else "", blocks)


def _questionnaires(results: Results) -> Section:
    tables, settings = results.tables, results.settings
    blocks: list[Block] = []
    if scores := [name for name in _measured(results) if name.startswith("surg_tlx")]:
        tests = _of(tables["comparisons"], *scores)
        radar = Drawing(
            ("surg_tlx_subscales",),
            "Mean subscales of each condition.",
            questionnaire_figures.radar_figure,
            (_values(results, *scores), tests, results.reference),
            {"scale": settings.surg_tlx.scale},
        )
        paired = Drawing(
            ("paired", scores[0]),
            "Each point is one operation.",
            comparison_figures.paired_figure,
            (_values(results, scores[0]), _of(tests, scores[0]), results.reference),
            {"title": METRIC_NAMES[scores[0]]},
        )
        summary = Listing("", _of(tables["summary"], *scores))
        listing = _tests(tests, "Phase", "Holm p") if len(tests) else summary
        text = "Each score has its own test: p is not corrected over the subscales."
        blocks.append(Section("SURG-TLX", text, [radar, paired, listing]))
    if "utility" in _measured(results):
        ratings = Drawing(
            ("utility",),
            "The surgeons' ratings in each phase.",
            questionnaire_figures.utility_figure,
            (_values(results, "utility"), results.reference),
            {"scale": settings.utility.scale},
        )
        summary = Listing("", _of(tables["summary"], "utility").drop(columns="metric"))
        tested = _tests(_of(tables["comparisons"], "utility"), "Metric")
        blocks.append(Section("Utility", "", [ratings, summary, tested]))
    return Section("Questionnaires", "", blocks)


def _models(results: Results) -> Section:
    text = (
        "A check on the permutation tests, which remain primary: REML fits with Satterthwaite "
        "degrees of freedom. models.csv has the coefficients and variances too."
    )
    return Section("Mixed models", text, list(_each_model(results)))


def _each_model(results: Results) -> Iterator[Block]:
    models = results.tables.get("models")
    if models is None or models.empty:
        return
    overall = models[(models["kind"] == "type3") & models["term"].str.contains("condition")]
    overall = overall[~overall["metric"].str.startswith("surg_tlx_")]
    columns = ["metric", "term", "F", "num_df", "df", "p", "status"]
    yield Listing("Type III tests of the condition", overall[columns], folded=len(overall) > 40)
    for metric in _measured(results):
        rows = _of(models, metric)
        # A subscale's model says no more than its paired test.
        if rows.empty or metric.startswith("surg_tlx_") or metric == "utility":
            continue
        first = rows.iloc[0]
        contrasts = rows[rows["kind"] == "contrast"].replace({"phase": {"": "(mean of phases)"}})
        columns = ["term", "phase", "estimate", "se", "ci_low", "ci_high", "t", "df", "p", "p_holm"]
        blocks: list[Block] = [Listing("", contrasts[columns])]
        if len(residuals := _of(results.tables["model_residuals"], metric)):
            caption = "The tests assume residuals that are normal and evenly spread."
            figure = model_figures.residuals_figure
            blocks.append(Drawing(("residuals", metric), caption, figure, (residuals, metric)))
        title = f"{METRIC_NAMES.get(metric, metric)}: {first['status']}"
        text = ". ".join(filter(None, [first["formula"], first["note"]]))
        yield Section(title, text, blocks, folded=True)


def _robustness(results: Results) -> Section:
    tables = results.tables
    blocks: list[Block] = []
    if len(confounds := tables.get("confounds", _EMPTY)):
        text = (
            "Conditions that differ in these may differ in a metric for that reason alone. "
            "p is not corrected, since that would hide an imbalance."
        )
        blocks.append(Section("Possible confounds", text, [_tests(confounds)]))
    if len(without := tables.get("without_surgeon", _EMPTY)):
        tests = tables.get("primary_outcomes", tables["comparisons"]).dropna(subset="p")
        caption = "The primary outcomes."
        if "primary_outcomes" not in tables:
            tests, caption = tests.nsmallest(8, "p").sort_index(), "The smallest p values."
        inner: list[Block] = [Listing("Every test", without[_WITHOUT_COLUMNS], folded=True)]
        if len(tests):
            figure = comparison_figures.leave_one_out_figure
            inner.insert(0, Drawing(("without_surgeon",), caption, figure, (without, tests)))
        text = (
            "An effect that rests on one surgeon may not hold for others. Surgeons are numbered "
            "in their order in sessions.csv."
        )
        blocks.append(Section("Without each surgeon in turn", text, inner))
    if "power" in tables:
        text = (
            "The chance that a paired t test with this many pairs finds an effect, "
            "uncorrected. It is a guide to the sign-flip test's power, which is a little lower."
        )
        blocks.append(Section("Power", text, [Listing("", tables["power"])]))
    return Section("Robustness", "", blocks)


def _session(result: SessionResult) -> Section:
    name, details = result.session, result.details
    blocks: list[Block] = []
    if quality := details.get("eeg"):
        caption = "The EEG's spectrum before and after cleaning."
        blocks.append(Drawing(("spectra", name), caption, eeg_figures.spectra_figure, (quality,)))
        caption = "Removed and borderline components. Overrule one with `intraop component`."
        figure = eeg_figures.components_figure
        blocks.append(Drawing(("components", name), caption, figure, (quality,)))
    if residuals := {k: v for k, v in details.get("residuals", {}).items() if len(v) > 2}:
        caption = "How far each matched moment lies from the fitted clock."
        blocks.append(Drawing(("clocks", name), caption, residual_figure, (residuals,)))
    if "coverage" in result.tables:
        caption = "Where the gaze samples went."
        coverage = {
            f"{row['phase']} ({'surgeon' if row['stream'] == 'gaze' else 'assistant'})": row
            for row in result.tables["coverage"].to_dict("records")
        }
        blocks.append(Drawing(("coverage", name), caption, coverage_figure, (coverage,)))
    return Section(name, "", blocks, folded=True)


def _exclusions(results: Results) -> Section:
    table = results.tables["exclusions"]
    if table.empty:
        return Section("Exclusions")
    # One cause empties several metrics at once, so it is shown once.
    keys = ["session", "pair", "stream", "phase", "reason"]
    table = table.groupby(keys, sort=False)["metric"].agg(", ".join).reset_index()
    listing = Listing(f"What was left out, and why ({len(table)} rows)", table, folded=True)
    return Section("Exclusions", "", [listing])

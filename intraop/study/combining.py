"""From the sessions' results to the study's tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from intraop import gaze, stats
from intraop.datamodel.centre_bias import CentreBias
from intraop.datamodel.errors import InputError, suggestion
from intraop.datamodel.names import name_key
from intraop.datamodel.results import (
    EXCLUSION_COLUMNS,
    METRIC_COLUMNS,
    QUALITY_COLUMNS,
    SYNC_COLUMNS,
    Problem,
    SessionResult,
)
from intraop.datamodel.sessions import SessionRow
from intraop.datamodel.settings.study import Settings
from intraop.stats.comparison import comparison_table
from intraop.stats.tidy import with_subjects

Tables = dict[str, pd.DataFrame]

STATISTICS = "statistics"
_ALWAYS = {
    "metrics": METRIC_COLUMNS,
    "quality": QUALITY_COLUMNS,
    "sync": SYNC_COLUMNS,
    "exclusions": EXCLUSION_COLUMNS,
}
_CONFOUNDING_METRICS = ["blink_rate", "screen_brightness"]
_OVER_THE_VIDEO = ["sge_video", "gte_video"]
_SAME_MAGNIFICATION = 1.1
_POWER_DZ = (0.5, 0.8, 1.0, 1.5)


def reference_condition(rows: Sequence[SessionRow], settings: Settings) -> str | None:
    """The condition that the others are compared with; None if there is nothing to compare."""
    known = list(dict.fromkeys(row.condition for row in rows if row.condition))
    if len(known) < 2:
        return None
    stated = settings.design.reference
    matches = [name for name in known if name_key(name) == name_key(stated or "control")]
    if not matches and stated:
        advice = suggestion(stated, known)
        raise InputError(f"[design] reference is '{stated}', which no session has. {advice}")
    if not matches:
        raise InputError(
            f"which of the conditions {', '.join(known)} is the reference? "
            f'Add to study.toml: [design] reference = "{known[0]}".'
        )
    design = pd.DataFrame(map(asdict, rows)).assign(phase="")
    design["metric"] = design["session"]
    with_subjects(design, settings.design.paired)
    return matches[0]


def gathered(results: Sequence[SessionResult]) -> Tables:
    """Each table with every session's rows, and one spelling of each phase."""
    names = dict.fromkeys([*_ALWAYS, *(name for result in results for name in result.tables)])
    tables: Tables = {}
    spellings: dict[str, str] = {}
    for name in names:
        parts = [result.tables[name] for result in results if name in result.tables]
        filled = [part for part in parts if len(part)] or parts[:1]
        table = pd.concat(filled, ignore_index=True) if filled else None
        tables[name] = pd.DataFrame(columns=_ALWAYS[name]) if table is None else table
        if "phase" in tables[name]:
            typed = tables[name]["phase"].dropna().unique()
            first = {phase: spellings.setdefault(name_key(phase), phase) for phase in typed}
            tables[name]["phase"] = tables[name]["phase"].map(first)
    return tables


def in_time_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sorted so that phases first appear in their usual order, even if a session lacks one."""
    sequences = [list(rows.unique()) for _, rows in table.groupby("session", sort=False)["phase"]]
    order: list[str] = []
    for sequence in sorted(sequences, key=len, reverse=True):
        for place, phase in enumerate(sequence):
            if phase not in order:
                order.insert(order.index(sequence[place - 1]) + 1 if place else 0, phase)
    metrics = list(table["metric"].unique())
    ranks = pd.DataFrame(
        {"metric": table["metric"].map(metrics.index), "phase": table["phase"].map(order.index)}
    )
    return table.loc[ranks.sort_values(["phase", "metric"], kind="stable").index]


def design_labels(rows: Sequence[SessionRow]) -> pd.DataFrame:
    """`session, order, surgeon`. Surgeons are numbered, since their names are not to be shared."""
    names = list(dict.fromkeys(row.surgeon for row in rows if row.surgeon))
    numbered = {name: f"surgeon {number}" for number, name in enumerate(names, start=1)}
    return pd.DataFrame(
        {
            "session": [row.session for row in rows],
            "order": pd.Series([row.order for row in rows], dtype=float),
            "surgeon": [numbered.get(row.surgeon, "") for row in rows],
        }
    )


def statistics(
    tables: Tables, labels: pd.DataFrame, reference: str | None, settings: Settings
) -> Tables:
    """The study-level tables. `exclusions` has what they left out."""
    metrics = in_time_order(tables["metrics"])
    found = {
        "summary": stats.summarise(metrics),
        "comparisons": comparison_table([], settings.design.paired),
    }
    if "lag_summary" in tables:
        conditions = tables["lag_summary"][["session", "condition"]].drop_duplicates()
        profiles = tables["lag_profiles"].drop(columns="condition").merge(conditions)
        found["lag_means"] = stats.mean_profiles(profiles)
        found["lag_tests"] = stats.lag_tests(tables["lag_summary"], tables["distances"])
    if reference is None or metrics["condition"].nunique() < 2:
        return found
    compared, excluded = _comparable(metrics.merge(labels, how="left"), tables.get("monitors"))
    try:
        found |= _tests(compared, tables.get("phase_facts"), reference, settings)
    except InputError as error:  # the design was checked, so sessions have failed
        found["exclusions"] = pd.DataFrame(
            [{"stream": STATISTICS, "reason": f"nothing was compared: {error.reason}"}]
        )
    found["exclusions"] = pd.concat([excluded, found["exclusions"]], ignore_index=True)
    return found


def _tests(
    metrics: pd.DataFrame, facts: pd.DataFrame | None, reference: str, settings: Settings
) -> Tables:
    design = settings.design
    comparison = stats.compare(metrics, reference, paired=design.paired, seed=settings.seed)
    models = stats.study_models(
        metrics, reference, protocol=settings.protocol, paired=design.paired
    )
    found = {
        "comparisons": comparison.table,
        "exclusions": comparison.exclusions,
        "models": models.table,
        "model_residuals": models.residuals,
        "without_surgeon": stats.leave_one_out(
            metrics, reference, paired=design.paired, seed=settings.seed
        ),
    }
    if design.primary:
        found["primary_outcomes"] = stats.primary_outcomes(comparison.table, design.primary)
    if facts is not None:
        facts = pd.concat([facts, metrics[metrics["metric"].isin(_CONFOUNDING_METRICS)]])
        found["confounds"] = stats.confounds(
            in_time_order(facts.reset_index(drop=True)),
            reference,
            paired=design.paired,
            seed=settings.seed,
        )
    pairs = int(comparison.table["n_pairs"].max()) if design.paired and len(comparison.table) else 0
    if pairs > 5:  # with fewer, the sign-flip test cannot reach 0.05, whatever a t test could
        powers = [stats.paired_power(dz, pairs) for dz in _POWER_DZ]
        found["power"] = pd.DataFrame({"n_pairs": pairs, "dz": _POWER_DZ, "power": powers})
    return found


def _comparable(
    metrics: pd.DataFrame, monitors: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Without the entropies over the video if the conditions saw it at different magnifications."""
    excluded = pd.DataFrame(columns=["metric", "reason"])
    if monitors is None:
        return metrics, excluded
    own = monitors[monitors["stream"] == "gaze"].dropna(subset=["magnification", "share"])
    seen = (own["magnification"] * own["share"]).groupby([own["condition"], own["session"]]).sum()
    by_condition = seen[seen > 0].groupby("condition").mean()
    if not by_condition.max() > _SAME_MAGNIFICATION * by_condition.min():
        return metrics, excluded
    listed = ", ".join(f"{value:.2f} under '{name}'" for name, value in by_condition.items())
    reason = f"not compared: zoom alone changes it, and the mean magnification was {listed}"
    excluded = pd.DataFrame({"metric": _OVER_THE_VIDEO, "reason": reason})
    return metrics[~metrics["metric"].isin(_OVER_THE_VIDEO)], excluded


def centre_bias(
    rows: Sequence[SessionRow], results: Sequence[SessionResult]
) -> tuple[pd.DataFrame, dict[str, CentreBias]]:
    """A row for each session and phase, and all fixations together for each condition."""
    records, parts = [], defaultdict(list)
    for row, result in zip(rows, results, strict=True):
        for phase, bias in result.details.get("centre_bias", {}).items():
            records.append(
                (row.session, row.condition, phase, bias.n_points, *bias.mean_px, bias.mahalanobis)
            )
            parts[row.condition, bias.size_px].append(bias)
    # Frames of different sizes have different centres, so they are not pooled.
    mixed = len({size_px for _, size_px in parts}) > 1
    pooled = {
        f"{condition} {width} x {height}".strip() if mixed else condition: gaze.pooled_centre_bias(
            found
        )
        for (condition, (width, height)), found in parts.items()
    }
    columns = ["session", "condition", "phase", "n_fixations", "mean_x_px", "mean_y_px"]
    return pd.DataFrame(records, columns=[*columns, "mahalanobis"]), pooled


def exclusions(
    tables: Tables, left_out: pd.DataFrame | None, problems: Sequence[Problem]
) -> pd.DataFrame:
    """Failures, then empty values, then what cleaning and the statistics left out."""
    failed = pd.DataFrame(map(asdict, problems), columns=["session", "stream", "reason"])
    empty = tables["metrics"][tables["metrics"]["value"].isna()].rename(columns={"note": "reason"})
    parts = [failed, empty, tables["exclusions"], *([] if left_out is None else [left_out])]
    table = pd.concat([part.reindex(columns=EXCLUSION_COLUMNS).astype(object) for part in parts])
    return table.fillna("").astype(str).reset_index(drop=True)

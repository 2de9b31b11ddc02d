"""One mixed model for each metric of a study: models.csv."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.settings.base import Protocol
from intraop.stats.mixed import MixedModel, mixed_model
from intraop.stats.multiplicity import holm
from intraop.stats.tidy import conditions, in_order, text, tidy, with_subjects

_NUMBERS = ["estimate", "se", "ci_low", "ci_high", "t", "F", "num_df", "df", "p", "p_holm", "n"]
COLUMNS = [
    *("metric", "kind", "term", "phase", "condition", "reference"),
    *(*_NUMBERS, "formula", "status", "note"),
]


@dataclass(frozen=True)
class StudyModels:
    """models.csv, and `metric, fitted, residual` for the diagnostic plots."""

    table: pd.DataFrame
    residuals: pd.DataFrame


def study_models(
    metrics: pd.DataFrame, reference: str, *, protocol: Protocol = "default", paired: bool = True
) -> StudyModels:
    """Fit `value ~ condition * phase + order + (1|pair) + (1|operation)` to each metric.

    The published protocol has the pair's intercept alone, and an unpaired design the operation's.
    A term that the data cannot support is left out, and `note` says so. A row's `kind` is
    `contrast` (a condition minus the reference, within a phase or over all), `type3`,
    `coefficient` or `variance`. A metric that cannot be fitted gets one row, of status
    `not fitted`.
    """
    table = tidy(metrics, ["condition"])
    names = conditions(table, reference)
    rows: list[dict[str, Any]] = []
    residuals: list[tuple[str, float, float]] = []
    if names:
        table = _model_columns(with_subjects(table, paired), names)
        for metric, values in table.groupby("metric", sort=False):
            try:
                fit, notes = _fit(values.dropna(subset="value"), protocol, paired)
            except InputError as error:
                rows.append({"metric": metric, "status": "not fitted", "note": error.reason})
                continue
            shared = {"metric": metric, "n": fit.n, "formula": fit.formula, "status": fit.status}
            shared["note"] = "; ".join(filter(None, [*notes, fit.note]))
            only_phase = str(values.at[fit.fitted.index[0], "phase"])
            rows += [shared | row for row in _rows(fit, only_phase)]
            residuals += zip([str(metric)] * fit.n, fit.fitted, fit.residuals, strict=True)
    models = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(_NUMBERS, float))
    labels = {name: text(models[name]).astype(str) for name in COLUMNS if name not in _NUMBERS}
    return StudyModels(
        models.assign(**labels), pd.DataFrame(residuals, columns=["metric", "fitted", "residual"])
    )


def _model_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    phases = table["phase"].unique()
    table = table[(table["condition"] != "") & (table["subject"] != "")]
    order = text(table["order"]) if "order" in table else pd.Series("", table.index)
    numbers = pd.to_numeric(order, errors="coerce")
    columns = {
        "metric": table["metric"],
        "value": table["value"],
        "condition": pd.Categorical(table["condition"], names),
        "phase": pd.Categorical(table["phase"], phases),
        "order": numbers if numbers[order != ""].notna().all() else order.where(order != ""),
        "pair": pd.factorize(table["subject"])[0],
        "operation": table.groupby(["subject", "condition"], sort=False).ngroup(),
    }
    return pd.DataFrame(columns)


def _fit(rows: pd.DataFrame, protocol: Protocol, paired: bool) -> tuple[MixedModel, list[str]]:
    """The fullest model that the rows support, and what it had to leave out."""
    present = in_order(rows["condition"])
    if len(present) < 2 or rows["condition"].cat.categories[0] not in present:
        raise InputError("it needs values under the reference and under another condition.")
    notes = []
    filled = rows.groupby("phase", observed=True)["condition"].nunique() == len(present)
    if not filled.any():
        raise InputError("no phase has values under every condition.")
    if not filled.all():
        lacking = ", ".join(filled.index[~filled])
        notes.append(f"phases left out, having no values under a condition: {lacking}")
        rows = rows[rows["phase"].isin(filled.index[filled])]

    repeated = rows["operation"].duplicated().any()
    if not (paired or repeated):
        raise InputError("each operation has one value and no pair, which needs no mixed model.")
    if rows["pair"].nunique() < 3:
        raise InputError(f"it needs three or more {'pairs' if paired else 'operations'}.")
    terms = ["condition * phase" if filled.sum() > 1 else "condition"]
    if rows["order"].notna().any():
        if obstacle := _obstacle_to_order(rows):
            notes.append(f"order left out: {obstacle}")
        else:
            terms.append("order")
    if paired:
        terms.append("(1|pair)")
    if repeated and (protocol == "default" or not paired):
        terms.append("(1|operation)")
    return mixed_model(f"value ~ {' + '.join(terms)}", rows), notes


def _obstacle_to_order(rows: pd.DataFrame) -> str:
    if rows["order"].isna().any():
        return "some operations have none"
    if rows["order"].nunique() == 1:
        return "it does not vary"
    if (rows.groupby("condition", observed=True)["order"].nunique() == 1).all():
        return "it is confounded with condition, so the condition's effect includes any of order"
    return ""


def _rows(fit: MixedModel, only_phase: str) -> list[dict[str, Any]]:
    phased = "phase" in fit.levels
    within = _records(fit.contrasts("condition", by="phase" if phased else None))
    for level in fit.levels["condition"][1:]:
        family = [row for row in within if row["level"] == level]
        for row, p_holm in zip(family, holm([row["p"] for row in family]), strict=True):
            row.update(phase=row.get("by", only_phase), p_holm=p_holm)
    overall = _records(fit.contrasts("condition")) if phased else []
    contrasts = [
        row | {"condition": row["level"], "term": f"{row['level']} vs {row['reference']}"}
        for row in overall + within
    ]
    kinds = {
        "contrast": contrasts,
        "type3": [row | {"df": row["den_df"]} for row in _records(fit.type3)],
        "coefficient": _records(fit.coefficients),
        "variance": [{"term": name, "estimate": value} for name, value in fit.variances.items()],
    }
    return [row | {"kind": kind} for kind, rows in kinds.items() for row in rows]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [dict(zip(table.columns, row, strict=True)) for row in np.asarray(table)]

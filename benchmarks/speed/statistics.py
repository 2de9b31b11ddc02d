"""The statistics, on simulated tables."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.stats import permutation_test

from intraop import stats
from intraop.io.annotations import read_annotations, read_method_points
from intraop.io.metrics import read_metrics
from intraop.simulate.annotations import EXPERTS, REFERENCE, SIZE_PX, simulate_annotations
from intraop.simulate.metrics import simulate_metrics
from intraop.study.annotations import write_annotation_evaluation
from speed.row import Peer, measure, row, seconds

METRICS = [f"metric{number}" for number in range(25)]


def rows(scratch, kept):
    for images in (141, 1410):
        table = crossed_table(images)
        peer = Peer.timed("statsmodels", statsmodels, table) if images < 1000 else None
        yield row("Crossed mixed model", f"{images} × 12", seconds(ours, table), peer=peer)
    for pairs in (12, 120):
        yield from study_rows(pairs, scratch / "metrics.csv")
    for images in (141, 1410):
        yield annotation_row(images, scratch / "points.csv", scratch / "methods.csv")


def crossed_table(images):
    rng = np.random.default_rng(0)
    image, annotator = np.indices((images, 12)).reshape(2, -1)
    group = annotator // 3
    y = 0.5 * group + rng.normal(0, 1, images)[image] + rng.normal(0, 0.3, 12)[annotator]
    columns = {"image": image, "annotator": annotator, "group": group.astype(str)}
    return pd.DataFrame(columns | {"y": y + rng.normal(0, 1.4, len(y))})


def ours(table):
    return stats.mixed_model("y ~ group + (1|image) + (1|annotator)", table).coefficients


def statsmodels(table):
    parts = {"image": "0 + C(image)", "annotator": "0 + C(annotator)"}
    with warnings.catch_warnings(action="ignore"):
        return smf.mixedlm("y ~ group", table, "0", parts, groups=np.zeros(len(table))).fit()


def scipy_tests(study):
    for _, rows in study.groupby(["metric", "phase"]):
        differences = np.diff(rows["value"].to_numpy().reshape(-1, 2)).ravel()
        permutation_test((differences,), np.mean, permutation_type="samples")


def study_rows(pairs, path):
    study = simulate_metrics(pairs, metrics=METRICS)
    study.to_csv(path, index=False)
    given = f"{pairs} pairs × 7 phases × {len(METRICS)} metrics"
    yield measure(
        *("compare", given, path, "--reference", "control"),
        call=lambda _: stats.compare(read_metrics(path), "control"),
        output=".csv",
        # With more pairs, SciPy makes fewer draws than we do.
        peer=Peer.timed("SciPy, p only", scipy_tests, study) if pairs <= 12 else None,
    )
    yield row("A study's mixed models", given, seconds(stats.study_models, study, "control"))


def annotation_row(images, points, methods):
    simulated = simulate_annotations(images)
    simulated.annotations.to_csv(points, index=False)
    simulated.methods.to_csv(methods, index=False)

    def call(output):
        options = {"methods": read_method_points(methods), "experts": EXPERTS, "size_px": SIZE_PX}
        found = stats.evaluate_annotations(read_annotations(points), REFERENCE, **options)
        write_annotation_evaluation(found, output)

    return measure(
        *("evaluate annotations", f"{images} images", points, "--methods", methods),
        *("--experts", EXPERTS, "--reference", REFERENCE, "--size", "{}x{}".format(*SIZE_PX)),
        call=call,
        output="",
    )

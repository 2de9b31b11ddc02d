"""Speed of the statistics on simulated tables: python benchmarks/statistics_speed.py"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.stats import permutation_test
from timing import print_table, time_call, time_command

from intraop import stats
from intraop.simulate.annotations import EXPERTS, REFERENCE, SIZE_PX, simulate_annotations
from intraop.simulate.metrics import simulate_metrics

METRICS = [f"metric{number}" for number in range(25)]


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


def best_of_three(function, *args):
    runs = [time_call(function, *args) for _ in range(3)]
    return runs[0][0], min(cost.cpu_s for _, cost in runs)


def crossed_row(images, with_peer):
    table = crossed_table(images)
    coefficients, cpu_s = best_of_three(ours, table)
    row = {"Work": f"crossed model, {images} x 12", "CPU s": cpu_s}
    if not with_peer:
        return row
    peer, peer_s = best_of_three(statsmodels, table)
    np.testing.assert_allclose(
        coefficients[["estimate", "se"]].T, [peer.fe_params, peer.bse_fe], 0.02
    )
    return row | {"Peer": "statsmodels", "Peer's CPU s": peer_s, "Times faster": peer_s / cpu_s}


def scipy_tests(study):
    for _, rows in study.groupby(["metric", "phase"]):
        differences = np.diff(rows["value"].to_numpy().reshape(-1, 2)).ravel()
        permutation_test((differences,), np.mean, permutation_type="samples")


def study_rows(pairs, folder):
    study, size = simulate_metrics(pairs, metrics=METRICS), f"{pairs} pairs x 7 x 25"
    for analysis in (stats.compare, stats.leave_one_out, stats.study_models):
        cpu_s = time_call(analysis, study, "control")[1].cpu_s
        row = {"Work": f"{analysis.__name__}, {size}", "CPU s": cpu_s}
        if analysis is stats.compare and pairs <= 12:  # beyond, SciPy makes fewer draws than we do
            peer_s = time_call(scipy_tests, study)[1].cpu_s
            row |= {"Peer": "SciPy, p only", "Peer's CPU s": peer_s, "Times faster": peer_s / cpu_s}
        yield row
    study.to_csv(folder / "metrics.csv", index=False)
    words = [folder / "metrics.csv", "--reference", "control", "-o", folder / "out.csv"]
    cost = time_command("compare", *words)
    yield {"Work": f"intraop compare, {size}", "CPU s": cost.cpu_s, "Peak MB": cost.peak_mb}


def annotation_rows(images, folder):
    simulated = simulate_annotations(images)
    options = {"methods": simulated.methods, "experts": EXPERTS, "size_px": SIZE_PX}
    _, cost = time_call(stats.evaluate_annotations, simulated.annotations, REFERENCE, **options)
    yield {"Work": f"evaluate_annotations, {images} images", "CPU s": cost.cpu_s}
    simulated.annotations.to_csv(folder / "points.csv", index=False)
    simulated.methods.to_csv(folder / "methods.csv", index=False)
    cost = time_command(
        *("evaluate", "annotations", folder / "points.csv", "--methods", folder / "methods.csv"),
        *(
            "--experts",
            EXPERTS,
            "--reference",
            REFERENCE,
            "--size",
            "854x480",
            "-o",
            folder / "out",
        ),
    )
    work = f"intraop evaluate annotations, {images} images"
    yield {"Work": work, "CPU s": cost.cpu_s, "Peak MB": cost.peak_mb}


if __name__ == "__main__":
    stats.paired_power(1.0, 12)  # so that no Python call is charged for importing pingouin
    rows = [crossed_row(141, with_peer=True), crossed_row(1410, with_peer=False)]
    with tempfile.TemporaryDirectory() as scratch:
        for pairs in (12, 120):
            rows += study_rows(pairs, Path(scratch))
        for images in (141, 1410):
            rows += annotation_rows(images, Path(scratch))
    print_table(rows)

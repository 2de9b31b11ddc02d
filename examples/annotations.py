"""Is a method as accurate as annotators? An evaluation of simulated points with known scatter.

    python examples/annotations.py FOLDER

The three input tables are saved too, as patterns for `intraop evaluate annotations`.
"""

import sys
from pathlib import Path

from intraop.io.tables import write_csv
from intraop.simulate.annotations import EXPERTS, REFERENCE, SIZE_PX, simulate_annotations
from intraop.stats import evaluate_annotations
from intraop.study.annotations import write_annotation_evaluation

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "annotations-example")
simulated = simulate_annotations()
for name, table in vars(simulated).items():
    write_csv(table, folder / f"simulated_{name}.csv")

evaluation = evaluate_annotations(
    simulated.annotations,
    REFERENCE,
    methods=simulated.methods,
    experts=EXPERTS,
    gaze=simulated.gaze,
    size_px=SIZE_PX,
)
write_annotation_evaluation(evaluation, folder / "results")
columns = ["truth", "group", "ratio", "ci_low", "ci_high", "equivalent"]
print(evaluation.tables["equivalence"][columns].round(2).to_string(index=False))

"""Add a metric of your own to a study, and compare it between conditions.

python examples/own_metric.py [STUDY]

Without a study, it simulates a small one.
"""

import sys
import tempfile

import intraop


def fixation_duration_s(analysis, within):
    """The median length of the fixations that start in the phase."""
    fixations = analysis.fixations[within.contains(analysis.fixations["start_s"])]
    return (fixations["end_s"] - fixations["start_s"]).median()


def main(folder):
    study = intraop.Study.load(folder)
    study.add_metric("fixation_s", fixation_duration_s, stream="gaze", unit="s")
    comparisons = study.compare()
    own = comparisons[comparisons["metric"] == "fixation_s"]
    print(own[["metric", "phase", "n_pairs", "difference", "p"]].to_string(index=False))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as simulated:
            intraop.simulate.write_demo(simulated, pairs=2, filmed=0)
            main(simulated)

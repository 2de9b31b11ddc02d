"""Attachment anchors on simulated scenes: spread, and accuracy on unseen scenes.

Needs the `train` extra. docs/anchors.md gives `--steps 1000 --ablations`, which takes longer.
"""

import argparse

import numpy as np
from timing import print_table

from intraop.affordance.anchors import frames_of_reference, spread_table
from intraop.affordance.grasp_scores import HIT_RADIUS, score_grasps
from intraop.affordance.grasping import GraspModel
from intraop.simulate.anchors import simulate_grasps
from intraop.training.anchors import VARIANTS, train_anchors


def true_anchor_scores(training, unseen):
    """The mean training grasp of each case, placed by the true anchor: a perfect anchor model."""
    cases = np.array([scene.anchor.case for scene in training])
    grasps = frames_of_reference(training)["anchor"][:, 0] / 100
    errors = []
    for scene in unseen:
        usual_px = grasps[cases == scene.anchor.case].mean(axis=0) * scene.side_px
        errors.append((scene.anchor.denormalise(usual_px) - scene.grasp_px) / scene.side_px)
    distances = np.linalg.norm(errors, axis=1)
    return {
        "n": len(unseen),
        "precision_pct": 100 * np.mean(distances <= HIT_RADIUS),
        "rmse_pct": 100 * np.sqrt(np.mean(distances**2)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--ablations", action="store_true", help="also train without each aid")
    options = parser.parse_args()
    training, unseen = simulate_grasps(600, seed=0), simulate_grasps(900, seed=2)
    print_table(spread_table(training).to_dict("records"))

    models = train_anchors(training, VARIANTS, steps=options.steps)
    for aid in ("contrastive", "warp") if options.ablations else ():
        trained = train_anchors(training, steps=options.steps, **{aid: False})
        models[f"radial, no {aid}"] = trained["radial"]
    rows = [{"model": "dissection point", **score_grasps(unseen, None)}]
    rows += [{"model": name, **score_grasps(unseen, GraspModel(m))} for name, m in models.items()]
    print_table([*rows, {"model": "true anchor", **true_anchor_scores(training, unseen)}])


if __name__ == "__main__":
    main()

"""Label, train and draw attachment anchors on simulated scenes. Needs the `train` extra.

python examples/anchors.py NEW_FOLDER
"""

import sys
from pathlib import Path

from intraop.affordance import GraspModel, score_models, spread_table
from intraop.io.anchor_labels import read_grasp_scenes, write_grasp_scenes
from intraop.report.anchors import grasp_figure
from intraop.report.saving import save_figure
from intraop.simulate.anchors import simulate_grasps
from intraop.training.anchors import train_anchors

folder = Path(sys.argv[1])
write_grasp_scenes(simulate_grasps(300, seed=0), folder / "labels")
scenes = read_grasp_scenes(folder / "labels")
print(spread_table(scenes).round(2).to_string(index=False))

trained = train_anchors(scenes, steps=250)["radial"]
(folder / "grasp.onnx").write_bytes(trained)

model, unseen = GraspModel(trained), simulate_grasps(90, seed=1)
print(score_models(unseen, [model]).round(2).T.to_string(header=False))
for scene in unseen[:3]:
    predicted = model.predict(scene.image, scene.dissection_px)
    save_figure(grasp_figure(predicted), folder / f"{scene.name}.png")

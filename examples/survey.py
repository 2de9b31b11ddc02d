"""Build a small preference survey from simulated video.

python examples/survey.py NEW_FOLDER
intraop survey serve NEW_FOLDER/survey
"""

import sys
from pathlib import Path

from intraop.io.video_writer import write_video
from intraop.simulate.laparoscope import simulate_laparoscope
from intraop.survey import build_survey

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
operation = simulate_laparoscope(40, seed=0, size_px=(640, 360))
write_video(folder / "operation.mp4", operation.frames())
operation.target.to_csv(folder / "between.csv", index=False)
operation.tips.query("instrument == 2").to_csv(folder / "right_tip.csv", index=False)
(folder / "videos.csv").write_text(
    "video,between,right_tip\noperation.mp4,between.csv,right_tip.csv\n"
)

survey = build_survey(
    folder / "videos.csv", folder / "survey", clip_s=8, clips_per_video=2, versions=1
)
(token,) = survey.invite(1)
print(f"Start the server, then open http://127.0.0.1:8000/s/{token}/")

"""The steps that each read the whole laparoscopic video, run over one decoding of it."""

from contextlib import suppress

from threadpoolctl import threadpool_limits

from intraop.datamodel.errors import InputError
from intraop.datamodel.sessions import WEARERS
from intraop.io.shared_decoding import run_together
from intraop.study.pipeline import Pipeline
from intraop.study.predictions import video_readers


def read_video_once(pipeline: Pipeline) -> None:
    """Compute both wearers' alignments and the predictors. They are then found in the cache.

    A step that fails here fails again, at once, for whoever needs its value.
    """
    mapping, streams = pipeline.mapping, pipeline.streams
    if not mapping.possible("gaze"):
        return
    with suppress(InputError):
        wearers = list(filter(mapping.possible, WEARERS))
        steps = [*map(mapping.alignment, wearers), *video_readers(pipeline)]
        waiting = [step for step in steps if not step.is_stored()]
        if len(waiting) > 1:
            # The index comes first, since it tells where in the video to look.
            mapping.index.done()
            streams.gaze().done()
            paths = [file.path for file in streams.video.value.files]
            with threadpool_limits(1):  # else the wearers' own limits, ending in any order, stay on
                run_together(paths, [step.done for step in waiting])

"""A study's annotated images, evaluated as part of its run."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from intraop import stats
from intraop.datamodel.errors import InputError
from intraop.datamodel.settings.study import AnnotationSettings
from intraop.io.annotations import read_annotations, read_image_gaze, read_method_points
from intraop.io.filenames import find_table
from intraop.study.cache import Cache
from intraop.study.steps import Step

if TYPE_CHECKING:
    from intraop.stats.annotations import AnnotationEvaluation


@dataclass(frozen=True)
class Annotations:
    points: pd.DataFrame
    methods: pd.DataFrame | None
    gaze: pd.DataFrame | None

    def evaluate(
        self, cache: Cache, settings: AnnotationSettings, seed: int
    ) -> "AnnotationEvaluation":
        return Step(cache, "annotations", _evaluate, self, settings, seed).value


def read_study_annotations(folder: Path) -> Annotations:
    stems = "annotations", "annotation_methods", "annotation_gaze"
    points, methods, gaze = (find_table(folder / stem) for stem in stems)
    if points is None:
        raise InputError("[annotations] is set, but there is no annotations.csv. Add it.", folder)
    return Annotations(
        read_annotations(points),
        read_method_points(methods) if methods else None,
        read_image_gaze(gaze) if gaze else None,
    )


def _evaluate(
    given: Annotations, settings: AnnotationSettings, seed: int
) -> "AnnotationEvaluation":
    assert settings.reference
    numbers = pd.factorize(given.points["annotator"])[0] + 1  # names are not to be shared
    return stats.evaluate_annotations(
        given.points.assign(annotator=[f"annotator {number}" for number in numbers]),
        settings.reference,
        methods=given.methods,
        experts=settings.experts,
        gaze=given.gaze,
        size_px=settings.size_px,
        seed=seed,
    )

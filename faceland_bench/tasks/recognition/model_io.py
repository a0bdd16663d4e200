"""What a recognition model is shown: each image's domain, and the points to align it by."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from faceland_bench.datasets.new_images import NewImages
from faceland_bench.entrants.models import ModelCard
from faceland_bench.entrants.training_data import LabelledFaces, TrainingData
from faceland_bench.errors import some, warn
from faceland_bench.formats.submission import Submission
from faceland_bench.imaging.faces import Faces
from faceland_bench.metrics.arrays import Ints, complete
from faceland_bench.protocol import selection
from faceland_bench.protocol.subset import Subset
from faceland_bench.tasks.model_io import ModelIO
from faceland_bench.tasks.recognition.alignment_points import AlignmentPoints, own_points


class RecognitionIO(ModelIO):
    alignment = AlignmentPoints("none")

    def set_alignment(
        self, align: str, landmarks: Submission | None, subsets: Iterable[Subset]
    ) -> None:
        self.alignment = AlignmentPoints.choose(align, landmarks, list(subsets))

    def unlabelled_faces(self, subset: Subset, fold: int | None) -> Faces:
        anchors = self.alignment.of(subset, fold, tested=True)
        return replace(super().unlabelled_faces(subset, fold), anchors=anchors)

    def labelled_faces(self, subset: Subset, fold: int | None) -> LabelledFaces:
        anchors = self.alignment.of(subset, fold, tested=False)
        return replace(super().labelled_faces(subset, fold), anchors=anchors)

    def usable(self, faces: Faces) -> Ints:
        """The faces whose points were detected and are not degenerate."""
        maps = faces.aligned("lightcnn-144", 144)
        return np.arange(len(faces)) if maps is None else np.flatnonzero(complete(maps))

    def item_inputs(self, faces: Faces, index: int) -> dict[str, Any]:
        return {"gallery": bool(faces.in_gallery[index])}

    def with_input_form(self, card: ModelCard, training: TrainingData, subset: Subset) -> ModelCard:
        gallery = subset.protocol.gallery.where
        return msgspec.structs.replace(card, alignment=self.alignment.mode, gallery=gallery)

    def provenance(self) -> dict[str, str]:
        return {"alignment": self.alignment.describe()}

    def new_faces(self, given: NewImages, card: ModelCard) -> Faces:
        manifest, anchors = given.manifest, None
        if card.alignment != "none" and manifest.points is not None:
            anchors = own_points(manifest)[given.rows, : 5 if card.alignment == "five" else 2]
        elif card.alignment != "none":
            warn("The model was trained on aligned faces; with no points, these count as aligned.")
        gallery = np.ones(len(manifest), bool)
        if card.gallery and card.gallery.keys() <= set(manifest.table.columns):
            gallery = selection.matching(manifest, card.gallery)
        elif card.gallery:
            warn(f"With no {some(card.gallery)} column, every image is of the gallery's domain.")
        return replace(given.faces(), in_gallery=gallery[given.rows], anchors=anchors)

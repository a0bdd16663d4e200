"""What a task's models are shown, and how their output is checked and saved."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.datasets.new_images import NewImages
from faceland_bench.entrants.models import ModelCard
from faceland_bench.entrants.training_data import LabelledFaces, TrainingData
from faceland_bench.errors import BenchError
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Submission
from faceland_bench.imaging.faces import Faces, Reader
from faceland_bench.metrics.arrays import Floats, Ints, Mask, numeric
from faceland_bench.protocol.subset import Subset

Predict = Callable[[Faces], NDArray[Any]]


class ModelIO:
    """By default a model sees each image's box, or all of it, and gives one vector for it."""

    submission_name: ClassVar[str] = "embeddings.npz"
    """What a run's submission is saved as."""
    formats: ClassVar[tuple[str, ...]] = (".npz", ".json")
    """What `predict` can write."""
    is_in_protocol_scheme: ClassVar[bool] = False
    """Whether a model's output is points in the scheme that its protocol names."""
    item_size: ClassVar[int | None] = 112
    """The side of the crops of `load`, unless the user says; None for whole images."""

    def __init__(self, label_columns: tuple[str, ...] = ()) -> None:
        self.label_columns = label_columns

    def set_alignment(
        self, align: str, landmarks: Submission | None, subsets: Iterable[Subset]
    ) -> None:
        """Take the options `--align` and `--landmarks`, for a run that uses these subsets."""
        if landmarks or align != "auto":
            raise BenchError("--landmarks and --align are for recognition protocols.")

    def unlabelled_faces(self, subset: Subset, fold: int | None) -> Faces:
        """All the faces of a test or validation subset."""
        manifest = subset.manifest
        boxes = (
            np.full((len(subset), 4), np.nan)
            if manifest.boxes is None
            else manifest.boxes[subset.rows]
        )
        reader = Reader(manifest.image_files, manifest.image_numbers[subset.rows])
        return Faces(reader, boxes, subset.in_gallery, None)

    def labelled_faces(self, subset: Subset, fold: int | None) -> LabelledFaces:
        """All the faces of a subset with their labels, and with boxes that are not jittered."""

        def text(name: str) -> pl.Series:
            present = name in subset.manifest.table.columns
            return subset.column(name) if present else pl.repeat("", len(subset), eager=True)

        faces = ModelIO.unlabelled_faces(self, subset, fold)
        return LabelledFaces(
            faces.read,
            faces.boxes,
            faces.in_gallery,
            None,
            subjects=np.array(subset.subjects.to_list()),
            ranges=np.array(text("range").to_list()),
            cameras=np.array(text("camera").to_list()),
            frames=text("frame").cast(pl.Float64, strict=False).fill_null(0).to_numpy(),
            points=np.zeros((len(subset), 0, 2)),
            normalisers=np.zeros(len(subset)),
            jitter=np.zeros(len(subset)),
            hidden=np.zeros((len(subset), 0), bool),
            labels={name: np.array(subset.column(name).to_list()) for name in self.label_columns},
        )

    def usable(self, faces: Faces) -> Ints:
        """The faces that a model can be shown. The others count as failures."""
        return np.arange(len(faces))

    def faces_of_items(self, subset: Subset) -> Sequence[Any]:
        """For each of `Task.items`, the index that takes its labels from the subset's faces."""
        return range(len(subset))

    def item_inputs(self, faces: Faces, index: int) -> dict[str, Any]:
        """What an item of `load` holds besides its crop and its labels."""
        return {}

    def item_labels(
        self, faces: LabelledFaces, index: Any, to_image: Floats, order: list[int] | None
    ) -> dict[str, Any]:
        """The labels of an item of `load`. `order` is that of a mirrored face."""
        return {}

    def stored_output(self, output: Any, count: int, subset: Subset) -> NDArray[Any]:
        """What `Entrant.predict` returned for `count` items, as one checked array."""
        checked = self.check_output(numeric(output, "the entrant's output"), count, subset)
        if not np.isfinite(checked).any():
            raise BenchError("the model's output is not finite anywhere, so training diverged.")
        return checked

    def check_output(self, output: NDArray[Any], count: int, subset: Subset) -> NDArray[Any]:
        """A model's output for `count` faces, as it is stored."""
        if output.shape[:-1] != (count,):
            raise BenchError(f"expected an output of ({count}, D), found {output.shape}.")
        return output.astype(np.float32)

    def with_input_form(self, card: ModelCard, training: TrainingData, subset: Subset) -> ModelCard:
        """The card, with what is needed to give the model new images as it was given these."""
        return card

    def provenance(self) -> dict[str, str]:
        return {}

    def new_faces(self, given: NewImages, card: ModelCard) -> Faces:
        return given.faces()

    def predict_new(self, predict: Predict, given: NewImages, card: ModelCard) -> NDArray[Any]:
        faces = self.new_faces(given, card)
        usable = self.usable(faces)
        if usable.size == 0:
            raise BenchError("no image has the points that this model aligns by.")
        return spread(predict(faces.take(usable)).astype(np.float32), usable, len(faces))

    def write(self, path: Path, submission: Submission) -> None:
        """Save in the format that the path's extension names."""
        (write_json if path.suffix.lower() == ".json" else write_npz)(path, submission)

    def without_faceless(
        self, values: NDArray[Any], given: NewImages, find: Callable[[Faces], Mask]
    ) -> NDArray[Any]:
        """The output with NaN for what `find` says is no face, if the task minds that."""
        return values

    def overlay_names(self, given: NewImages) -> list[str]:
        raise BenchError("--overlay is for landmark models.")

    def draw(self, folder: Path, given: NewImages, values: NDArray[Any]) -> None:
        raise NotImplementedError


def spread(values: NDArray[Any], rows: Ints, count: int) -> NDArray[Any]:
    """`count` rows, with the values at `rows` and NaN elsewhere."""
    whole = np.full((count, *values.shape[1:]), np.nan, values.dtype)
    whole[rows] = values
    return whole

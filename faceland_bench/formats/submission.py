"""What every reader returns: rows of numbers with their ids, and what the entry declares."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.binary_files import MAX_NUMBERS
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.point_names import PointNames
from faceland_bench.metrics.arrays import Floats, Ints, Mask

ID_NAMES = (
    "id", "ids", "image_id", "image", "imgpath", "file", "filename", "file_name", "image_name",
    "image_path", "path", "paths", "img", "img_name", "img_path", "imagename", "imagepath",
    "filepath", "file_path", "filenames", "files", "image_file", "name", "names",
)  # fmt: skip
POINT_NAMES = ("points", "landmarks", "keypoints", "predictions", "preds", "kps", "pts")
VECTOR_NAMES = (
    "embeddings",
    "embedding",
    "features",
    "feature",
    "feats",
    "vector",
    "vectors",
    "encoding",
    "encodings",
)


class Declared(msgspec.Struct, omit_defaults=True):
    name: str | None = None
    training_data: str | list[str] | None = None
    trained_on_fold: int | None = None
    url: str | None = None
    scheme: str | int | None = None
    seen: list[str] = []
    """Marks of what the model was trained on; see `protocol.leaks`."""


def declared(fields: dict[str, Any]) -> Declared:
    try:
        return msgspec.convert(fields, Declared, strict=False)
    except msgspec.ValidationError as error:
        raise BenchError(f"{error}.") from error


@dataclass(frozen=True)
class Predictions:
    """A model's output, or a file's labels, with one row for each id.

    Attributes
    ----------
    ids : polars.Series
        The id of each row. Several faces of an image are `image#1`, `image#2` and so on.
    values : array
        Points, an embedding or a probe's scores for each id; NaN where there is none.
    gallery_ids : polars.Series or None
        For a score matrix, the id of each column.
    images : polars.Series or None
        The image that each face is in, where the file says so.
    boxes : array of shape (faces, 4) or None
        Each face's own box: left, top, right and bottom.
    scores : array of shape (faces,) or None
        The detector's confidence in each face.
    hidden : array of shape (faces, points) or None
        Which points are labelled although they cannot be seen.
    point_names : PointNames or None
        The names of the points, where the file has names that belong to no known scheme.
    seen : sequence of str
        Marks of what the model was trained on, for the leak check.
    attributes : polars.DataFrame or None
        What a file of labels says of each face besides, as a manifest's columns, such as `crowd`.

    Examples
    --------
    >>> import faceland_bench as fb
    >>> _ = fb.run("mean-shape", "demo-landmarks", "runs", fold=1)
    >>> model = "runs/demo-landmarks/mean-shape/fold-1"
    >>> predictions = fb.predict(model, np.ones((80, 80)), assume_faces=True)
    >>> predictions.ids.to_list(), predictions.values.shape
    (['0'], (1, 5, 2))
    """

    ids: pl.Series
    values: NDArray[Any]
    gallery_ids: pl.Series | None = None
    images: pl.Series | None = None
    boxes: Floats | None = None
    scores: Floats | None = None
    hidden: Mask | None = None
    point_names: PointNames | None = None
    seen: Sequence[str] = field(default=(), repr=False)
    attributes: pl.DataFrame | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.values.ndim == 0 or len(self.ids) != len(self.values):
            raise BenchError(f"found {len(self.ids):,} ids for an array of {self.values.shape}.")
        if len(self.ids) == 0 and self.images is None:  # a detector may well find nothing
            raise BenchError("holds no predictions.")

    def filtered(self, keep: Mask | Ints) -> Predictions:
        """Only these rows."""
        rows = np.flatnonzero(keep) if keep.dtype == bool else keep
        names = ("ids", "values", "images", "boxes", "scores", "hidden", "attributes")
        columns = {name: getattr(self, name) for name in names}
        return replace(self, **{k: v[rows] for k, v in columns.items() if v is not None})

    @property
    def has_points(self) -> bool:
        return bool(np.isfinite(self.values).any())

    @property
    def has_boxes(self) -> bool:
        return self.boxes is not None and bool(np.isfinite(self.boxes).any())

    def as_shapes(self) -> Predictions:
        """The values as (faces, points, 2). A third value a point, such as a score, is dropped."""
        values = self.values
        if values.ndim == 2 and values.shape[1] % 2 == 0:
            values = values.reshape(len(values), values.shape[1] // 2, 2)
        if values.ndim == 4 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim == 3 and values.shape[1] in (2, 3) and values.shape[2] > 3:
            values = values.swapaxes(1, 2)
        if values.ndim != 3 or values.shape[2] not in (2, 3) or self.gallery_ids is not None:
            raise BenchError(
                f"expected [x, y] pairs for each face, found an array of {values.shape[1:]} a face."
            )
        return replace(self, values=values[..., :2].astype(np.float64, copy=False))

    def reordered(self, order: list[int]) -> Predictions:
        """The same faces with their points in this order."""
        hidden = None if self.hidden is None else self.hidden[:, order]
        return replace(self, values=self.values[:, order], hidden=hidden)

    def as_labels(self) -> Predictions:
        """The same for true points, where a third value of 0, 1 or 2 is COCO's visibility."""
        shapes = self.as_shapes()
        if self.values.shape[2:] != (3,):
            return shapes
        flags = np.nan_to_num(self.values[..., 2])
        if not (flags.any() and np.isin(flags, (0, 1, 2)).all()):
            return shapes
        points = np.where(flags[..., None] == 0, np.nan, shapes.values)
        return replace(
            shapes, values=points, hidden=flags == 1 if flags.max() == 2 else self.hidden
        )

    def as_vectors(self) -> Predictions:
        """The same rows with values of shape (images, dimensions)."""
        values = self.values
        if values.ndim == 3 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 2:
            raise BenchError(
                f"expected one vector an image, found an array of {values.shape[1:]} an image. "
                "Are these landmarks?"
            )
        return replace(self, values=values if values.size else np.full((len(values), 1), np.nan))


Parts = dict[int | None, Predictions]
"""Predictions by fold; the key None holds one model's output for all folds."""


@dataclass
class Submission:
    parts: Parts
    declared: Declared = field(default_factory=Declared)
    source: str = "the submission"
    sha256: str = ""


def text_ids(ids: Sequence[Any] | NDArray[Any]) -> pl.Series:
    """Ids as text. Whole numbers lose any `.0`, which MATLAB would give them."""
    if isinstance(ids, np.ndarray):
        if ids.dtype.kind == "f" and (ids % 1 == 0).all():
            ids = ids.astype(np.int64)
        ids = (np.char.decode(ids) if ids.dtype.kind == "S" else ids).ravel().tolist()
    try:
        return pl.Series("id", list(map(str, ids)), pl.String).str.strip_chars()
    except (UnicodeError, TypeError) as error:
        raise BenchError("an id is not valid text.") from error


def fold_number(text: object) -> int:
    digits = str(text).strip().lower().removeprefix("fold").lstrip("_- ").removesuffix(".0")
    if not (digits.isdecimal() and len(digits) < 7 and int(digits) >= 1):
        raise BenchError(f"expected a fold number, found '{str(text)[:40]}'. Folds count from 1.")
    return int(digits)


def by_fold(rows: Predictions, folds: pl.Series | None) -> Parts:
    """Split rows by a column of fold numbers, if there is one."""
    if folds is None:
        return {None: rows}
    numbers = folds.replace_strict({text: fold_number(text) for text in folds.unique()}).to_numpy()
    return {int(number): rows.filtered(numbers == number) for number in np.unique(numbers)}


def face_ids(images: pl.Series) -> pl.Series:
    """An id for each face: its image's, followed by `#1`, `#2`, … where the image has several."""
    image = pl.col("id")
    numbered = pl.format("{}#{}", image, image.cum_count().over(image))
    choice = pl.when(image.is_duplicated()).then(numbered).otherwise(image)
    return images.to_frame("id").select(id=choice).to_series()


def numbered_faces(images: Sequence[str] | pl.Series, values: NDArray[Any]) -> Predictions:
    """The faces of a format that lists them by image."""
    names = images.alias("id") if isinstance(images, pl.Series) else text_ids(images)
    return Predictions(face_ids(names), values, images=names)


ReadLists = Callable[[pl.Series, Sequence[Any] | NDArray[Any]], Predictions]
"""Makes rows from ids and what is listed for each, where that is not one array an id."""


def no_faces() -> Predictions:
    return numbered_faces([], np.empty((0, 0)))


def stack(ids: Sequence[str], items: Sequence[Any]) -> NDArray[np.float64]:
    """One array from equally shaped items. None or an empty item becomes a row of NaN."""
    with suppress(ValueError, TypeError, OverflowError):
        if (regular := np.array(items, np.float64)).ndim > 1:
            return regular
    arrays = {}
    for place, item in enumerate(items):
        try:
            array = np.asarray(() if item is None else item, np.float64)
        except (ValueError, TypeError, OverflowError) as error:
            raise BenchError(f"{ids[place]}: expected a regular list of numbers.") from error
        if array.size and not np.isnan(array).all():
            arrays[place] = array
    shapes = Counter(array.shape for array in arrays.values())
    usual = shapes.most_common(1)[0][0] if shapes else (0,)
    if odd := [place for place, array in arrays.items() if array.shape != usual]:
        raise BenchError(
            f"expected an array of {usual} for every id, found {arrays[odd[0]].shape} "
            f"for {some(ids[place] for place in odd)}."
        )
    values = blank(len(items), usual)
    for place, array in arrays.items():
        values[place] = array
    return values


def blank(rows: int, shape: tuple[int, ...]) -> NDArray[np.float64]:
    if rows * int(np.prod(shape)) > MAX_NUMBERS:
        raise BenchError(f"{rows:,} arrays of {shape} pass the limit of {MAX_NUMBERS:,} numbers.")
    return np.full((rows, *shape), np.nan)

"""What every reader returns: rows of numbers with their ids, and what the entry declares."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench.binary_files import MAX_NUMBERS
from faceland_bench.errors import BenchError, some

Task = Literal["landmarks", "recognition"]
ID_NAMES = (
    "id", "ids", "image_id", "image", "imgpath", "file", "filename", "file_name", "image_name",
    "image_path", "path", "paths", "name", "names",
)  # fmt: skip
POINT_NAMES = ("points", "landmarks", "keypoints", "predictions", "preds")
VECTOR_NAMES = ("embeddings", "embedding", "features", "feature", "feats", "vector")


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
    ids: pl.Series
    values: NDArray[Any]
    """One row an id: points, an embedding or a probe's scores. NaN where there is none."""
    gallery_ids: pl.Series | None = None
    """Set only for a score matrix."""
    unordered_faces: bool = False
    """Whether `image#2` merely means another face of that image, in no agreed order."""
    seen: Sequence[str] = field(default=(), repr=False)
    """Marks of what the model behind these rows was trained on."""

    def __post_init__(self) -> None:
        if self.values.ndim == 0 or len(self.ids) != len(self.values):
            raise BenchError(f"found {len(self.ids):,} ids for an array of {self.values.shape}.")
        if len(self.ids) == 0:
            raise BenchError("holds no predictions.")

    def as_shapes(self) -> "Predictions":
        """The values as (faces, points, 2). A third value a point, such as a score, is dropped."""
        values = self.values
        if values.ndim == 2 and values.shape[1] % 2 == 0:
            values = values.reshape(len(values), values.shape[1] // 2, 2)
        if values.ndim != 3 or values.shape[2] not in (2, 3) or self.gallery_ids is not None:
            raise BenchError(
                f"expected [x, y] pairs for each face, found an array of {values.shape[1:]} a face."
            )
        return replace(self, values=values[..., :2].astype(np.float64, copy=False))

    def as_vectors(self) -> "Predictions":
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
    return {
        int(n): replace(rows, ids=rows.ids.filter(numbers == n), values=rows.values[numbers == n])
        for n in np.unique(numbers)
    }


def numbered_faces(images: list[str], values: NDArray[Any]) -> Predictions:
    """Predictions for formats with several faces an image, which become `image#1`, `image#2`, …"""
    totals, seen = Counter(images), Counter[str]()
    ids = []
    for image in images:
        seen[image] += 1
        ids.append(image if totals[image] == 1 else f"{image}#{seen[image]}")
    return Predictions(text_ids(ids), values, unordered_faces=len(totals) < len(images))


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

"""The manifest: one row a face, with its image, subject, modality, points, boxes and groups."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.datasets.unlabelled import without_placeholders
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.face_layouts import read_face_table
from faceland_bench.formats.face_tables import (
    BOX_COLUMNS,
    FACE_COLUMNS,
    face_columns,
    with_numbers,
)
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.point_names import PointNames
from faceland_bench.formats.submission import ID_NAMES, Predictions, face_ids
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import Floats, Ints, Mask
from faceland_bench.outputs import Guard

FILE_NAME = "manifest.csv"
FRAME, PALETTE = "file_frame", "file_palette"
FACE_NUMBER = r"#\d+$"
_NEVER_FALSE_COLOUR = ["visible", "photo", "sketch"]
MODALITIES = {"vis": "visible", "near-infrared": "nir", "near_infrared": "nir", "lwir": "thermal"}


@dataclass(frozen=True, eq=False)
class Manifest:
    """A dataset's faces, one a row.

    Build one with `Manifest.of`, which sorts the rows by id so that their order never matters.

    Attributes
    ----------
    table : polars.DataFrame
        The text columns: `id`, and usually `subject`, `modality` and `path`.
    points : array of shape (faces, points, 2) or None
        The labels, with NaN for an unlabelled point.
    boxes, face_boxes : array of shape (faces, 4) or None
        The region to crop, and the face's own box.
    folder : pathlib.Path
        What relative paths start from.
    hidden : array of shape (faces, points) or None
        Which points are labelled although they cannot be seen.
    dataset : str
        The name of the registered dataset that it is a copy of, if it is one.

    Examples
    --------
    >>> Manifest.of({"id": ["b", "a"], "subject": ["2", "1"]}).subjects.to_list()
    ['1', '2']
    """

    table: pl.DataFrame
    points: Floats | None
    boxes: Floats | None
    folder: Path
    face_boxes: Floats | None = None
    hidden: Mask | None = None
    dataset: str = ""
    point_names: PointNames | None = None

    @classmethod
    def of(
        cls,
        table: pl.DataFrame | Mapping[str, Sequence[str]],
        points: NDArray[Any] | None = None,
        boxes: NDArray[Any] | None = None,
        folder: files.PathLike = ".",
        *,
        face_boxes: NDArray[Any] | None = None,
        hidden: Mask | None = None,
    ) -> Manifest:
        """Check and sort the rows. Placeholders such as `-1,-1` become unlabelled points."""
        table = pl.DataFrame(table)
        if table.is_empty():
            raise BenchError("holds no images.")
        for column in {"id", "subject"} & set(table.columns):
            if (table[column] == "").any():
                row = table.filter(pl.col(column) == "").row(0)
                raise BenchError(f"a row has no {column}: {some(row, 4)}.")
        if "modality" in table.columns:
            table = table.with_columns(pl.col("modality").str.to_lowercase().replace(MODALITIES))
        if not table["id"].is_sorted():
            order = table["id"].arg_sort().to_numpy()
            table = table[order]
            points, boxes, face_boxes, hidden = (
                None if values is None else values.take(order, axis=0)
                for values in (points, boxes, face_boxes, hidden)
            )
        ids = table["id"]
        if (repeated := ids.filter(ids == ids.shift()).unique(maintain_order=True)).len():
            raise BenchError(
                f"{repeated.len():,} ids are repeated (first: {some(repeated)}). Give each face "
                "its own id, and name its frame in the column 'image'."
            )
        if points is not None:
            points = without_placeholders(points.reshape(len(table), -1, 2))
        if hidden is not None and points is not None:
            hidden = hidden & ~np.isnan(points[..., 0])
        hidden = hidden if hidden is not None and hidden.any() else None
        return cls(table, points, boxes, Path(folder).absolute(), face_boxes, hidden)

    @classmethod
    def of_faces(cls, faces: Predictions) -> Manifest:
        """Labels that came in a format of predictions."""
        table = faces.ids.to_frame("id")
        if faces.images is not None:
            table = pl.DataFrame({"id": face_ids(faces.images), "image": faces.images})
        if faces.attributes is not None:
            table = table.hstack(faces.attributes)
        points = faces.values if faces.values.size else None
        manifest = cls.of(table, points, face_boxes=faces.boxes, hidden=faces.hidden)
        return replace(manifest, point_names=faces.point_names)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> pl.Series:
        return self.table["id"]

    def column(self, name: str) -> pl.Series:
        """One column, as text. It is an error if there is no such column."""
        if name not in self.table.columns:
            raise BenchError(
                f"the manifest has no column '{name}'; it has {some(self.table.columns, 20)}."
            )
        return self.table[name]

    def coded(self, name: str) -> tuple[list[str], Ints]:
        """A column's distinct values, and each row's place among them."""
        if name not in self._coded:
            distinct = self.column(name).unique()
            codes = self.column(name).cast(pl.Enum(distinct)).to_physical().to_numpy()
            self._coded[name] = distinct.to_list(), codes
        return self._coded[name]

    @cached_property
    def _coded(self) -> dict[str, tuple[list[str], Ints]]:
        return {}

    @cached_property
    def images(self) -> pl.Series:
        """The image that each face is in: the column `image`, or else its id without any `#2`.

        Faces with different paths are never of one image.
        """
        if "image" in self.table.columns:
            named = self.table["image"].zip_with(self.table["image"] != "", self.ids)
        elif self.ids.str.contains("#", literal=True).any():
            named = self.ids.str.replace(FACE_NUMBER, "")
        else:
            return self.ids
        paths = self.table.get_column("path", default=named)
        if pl.DataFrame({"image": named, "path": paths}).n_unique() > named.n_unique():
            return self.ids
        return self.ids if named.equals(self.ids) else named.alias("id")

    @cached_property
    def image_table(self) -> pl.DataFrame:
        """The first row of each image, with the image's name as its id."""
        return self.table.with_columns(id=self.images).unique(
            "id", keep="first", maintain_order=True
        )

    @cached_property
    def labelled_counts(self) -> Ints:
        """How many of each face's points are labelled."""
        assert self.points is not None
        if np.isfinite(self.points.sum()):
            return np.full(len(self), self.points.shape[1])
        return np.count_nonzero(np.isfinite(self.points[..., 0]), axis=1)

    @cached_property
    def subjects(self) -> pl.Series:
        """With no `subject` column, each image is its own subject."""
        return self.table["subject"] if "subject" in self.table.columns else self.images

    @cached_property
    def subject_names(self) -> pl.Series:
        return self.subjects.unique().sort()

    @cached_property
    def subject_codes(self) -> Ints:
        """Each image's subject as its place among `subject_names`."""
        if self.subjects is self.ids:
            return np.arange(len(self))
        order = pl.Enum(self.subject_names)
        return self.subjects.cast(order).to_physical().to_numpy().astype(np.intp)

    @property
    def synthetic(self) -> bool:
        marks = self.table.get_column("synthetic", default=pl.Series([""])).unique()
        return bool(marks.str.to_lowercase().is_in(["true", "yes", "1"]).any())

    @cached_property
    def path_texts(self) -> list[str]:
        """Each row's absolute path, or an empty text where it has none."""
        if "path" not in self.table.columns:
            return [""] * len(self)
        folder, names = (
            str(self.folder),
            self.table["path"].str.replace_all("\\", "/", literal=True),
        )
        return [os.path.join(folder, name) if name else "" for name in names]

    @cached_property
    def image_files(self) -> list[ImageFile]:
        """Each row's path, with its frame and palette where the manifest gives those."""
        blank = pl.repeat("", len(self), eager=True)
        frames, palettes, kinds = (
            self.table.get_column(name, default=blank) for name in (FRAME, PALETTE, "modality")
        )
        palettes = palettes.set((palettes == "") & kinds.is_in(_NEVER_FALSE_COLOUR), "none")
        if len(odd := frames.filter(~frames.str.contains(r"^\d{0,9}$"))):
            raise BenchError(f"expected frame numbers from 0 under '{FRAME}', found {odd[0]}.")
        numbers = frames.cast(pl.Int64, strict=False)
        return list(map(ImageFile, self.path_texts, numbers, palettes, strict=True))

    @cached_property
    def image_numbers(self) -> Ints:
        """For each face, the first row that has the same image."""
        if "path" not in self.table.columns:
            return np.arange(len(self))
        place = [name for name in ("path", FRAME) if name in self.table.columns]
        first = self.table.with_row_index("_row").select(pl.col("_row").min().over(place))
        return first.to_series().to_numpy().astype(np.intp)

    def paths(self, rows: Ints) -> list[ImageFile]:
        """The image files of these rows. It is an error if one has none."""
        found = [self.image_files[row] for row in rows]
        if lacking := [row for row, file in zip(rows, found, strict=True) if not file.path]:
            raise BenchError(
                f"{len(lacking):,} images have no path in the manifest (first: "
                f"{some(self.ids.gather(lacking[:2]))}). Scoring needs none, but this does: "
                "import a copy that holds the images."
            )
        return found

    def as_saved_in(self, folder: files.PathLike) -> pl.DataFrame:
        """The whole table. Paths stay relative only if they lie below `folder`."""
        table, target = self.table, Path(folder).absolute()
        if "path" in table.columns and target != self.folder:
            inside = self.folder.is_relative_to(target)
            prefix = (self.folder.relative_to(target) if inside else self.folder).as_posix()
            paths = [n if not n or os.path.isabs(n) else f"{prefix}/{n}" for n in table["path"]]
            table = table.with_columns(path=pl.Series(paths))
        return with_numbers(table, self.points, self.boxes, self.face_boxes, self.hidden)

    def write(self, folder: files.PathLike, guard: Guard | None = None) -> Path:
        """Save as `folder`/manifest.csv. Another manifest there is finished work, and is kept."""
        path, text = Path(folder, FILE_NAME).absolute(), self.as_saved_in(folder).write_csv()
        origin = f"another import ({files.short_hash([text.encode()])})"
        (guard or Guard()).write(path, text, origin)
        return path


def read_manifest(path: files.PathLike, options: ReadOptions | None = None) -> Manifest:
    """Read a manifest or a `--truth` table, which may have only ids and points."""
    path = Path(path, FILE_NAME) if os.path.isdir(path) else Path(path)

    def lists_images(names: list[str]) -> bool:
        known = {"subject", "path", *BOX_COLUMNS, *FACE_COLUMNS, *face_columns(names)} & set(names)
        return len(names) > 1 and bool(known and set(ID_NAMES) & set(names))

    faces = read_face_table(path, options or ReadOptions(), None, lists_images)
    text = faces.text
    if (boxes := faces.face_boxes) is not None:  # 0,0,0,0 and -1,-1,-1,-1 stand for no face
        boxes[(boxes == boxes[:, :1]).all(axis=1) & (boxes[:, 0] <= 0)] = np.nan
    if "image" in text.columns and text["image"].equals(text["id"]):
        text = text.with_columns(id=face_ids(text["image"]))
    elif (
        faces.face_boxes is not None
        and "image" not in text.columns
        and not text["id"].is_unique().all()
    ):
        text = text.with_columns(image="id", id=face_ids(text["id"]))  # boxes listed by file name
    for name in set(text.columns) - {"id", "image", "subject", "path"}:
        if text[name].str.ends_with(".0").any():  # 5.0 and 5 are one group
            short = text[name].str.replace(r"^(\d+)\.0$", "$1")
            text = text.with_columns(short) if short.n_unique() < text[name].n_unique() else text
    with located(path):
        manifest = Manifest.of(
            text,
            faces.points,
            faces.boxes,
            path.parent,
            face_boxes=faces.face_boxes,
            hidden=faces.hidden,
        )
    return replace(manifest, point_names=faces.point_names)

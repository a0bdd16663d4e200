"""Reading fields out of file names, and attaching annotations to the files that matched."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faceland_bench import files, schemes
from faceland_bench.datasets.dataset import ImportOptions
from faceland_bench.datasets.frames import with_frames
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError, some, warn
from faceland_bench.formats import csv_files, folders, point_files
from faceland_bench.formats.detection_lists import CROWD, IGNORE
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.reading import LABELS, read_submission
from faceland_bench.formats.submission import Predictions, face_ids
from faceland_bench.imaging.image_file import VIDEO_TYPES
from faceland_bench.metrics.arrays import Floats, complete

_TOKEN = re.compile(r"(\{\w+(?::d)?\}|\*\*/|\*)")
_WILDCARDS = {"*": "[^/]*?", "**/": "(?:.*/)?"}


def to_regex(pattern: str) -> str:
    """`{field}` is text within one name, `{field:d}` digits, `*` anything, `**/` any folders.

    The pattern matches the end of a path without its extension. One that has `(?P<` in it is
    taken as a regular expression.
    """
    if "(?P<" in pattern:
        return pattern
    text = pattern.replace("\\", "/")
    if text.lower().endswith((*common.IMAGE_TYPES, *VIDEO_TYPES, *folders.BESIDE_IMAGES, ".*")):
        text = point_files.stem(text)
    parts, seen = [], set()
    for place, token in enumerate(_TOKEN.split(text)):
        if place % 2 == 0:
            parts.append(pl.escape_regex(token))
        elif token in _WILDCARDS:
            parts.append(_WILDCARDS[token])
        else:
            name, _, digits = token[1:-1].lower().partition(":")
            body = r"\d+" if digits or name == "frame" else "[^/]+?"
            parts.append(f"(?:{body})" if name in seen else f"(?P<{name}>{body})")
            seen.add(name)
    return f"(?i)(?:^|/)(?:{''.join(parts)})(?:\\.[a-z]+)??$"


def fields(stems: pl.Series, pattern: str) -> pl.DataFrame:
    """The fields of each path, null where the pattern does not match."""
    try:
        groups = stems.str.extract_groups(to_regex(pattern))
    except pl.exceptions.PolarsError as error:
        raise BenchError(f"the pattern '{pattern}' is not valid ({error}).") from error
    if "subject" not in groups.struct.fields:
        raise BenchError(f"the pattern '{pattern}' needs a {{subject}} field.")
    return groups.struct.unnest().select(pl.exclude(r"^\d+$"))


def _stems(names: Sequence[str]) -> pl.Series:
    return pl.Series("id", names, pl.String).str.replace(r"\.[^./]*$", "")


def _assignments(texts: Sequence[str], form: str) -> list[tuple[str, str]]:
    if bad := [text for text in texts if "=" not in text]:
        raise BenchError(f"expected {form}, found '{bad[0]}'.")
    return [(text.partition("=")[0], text.partition("=")[2]) for text in texts]


def _matched(stems: pl.Series, patterns: Sequence[str]) -> pl.DataFrame:
    """Each path's fields under the first pattern that fits. `;field=value` adds a constant."""
    parts = []
    for entry in patterns:
        pattern, *constants = entry.split(";")
        table = fields(stems, pattern).with_columns(id=stems)
        table = table.with_columns(
            **{k: pl.lit(v) for k, v in _assignments(constants, ";FIELD=VALUE")}
        )
        stems = stems.filter(table["subject"].is_null())
        parts.append(table.filter(pl.col("subject").is_not_null()))
    return pl.concat(parts, how="diagonal").fill_null("")


def read_tree(
    source: Path, options: ImportOptions
) -> tuple[pl.DataFrame, Predictions | None, list[str]]:
    """The table, each row's labels and a report. Without images, the annotations are the rows."""
    names, patterns = files.walk(source), options.pattern
    pictures = common.recordings_in(names)
    marks = _annotations(source, names, pictures, options)
    if not pictures and marks is None:
        raise BenchError("holds no images and no annotation files.")
    if pictures:
        listing = pl.DataFrame({"id": _stems(pictures), "path": pictures})
    else:
        assert marks is not None
        bare = _images(marks).unique(maintain_order=True).str.replace_all("\\", "/", literal=True)
        types = "|".join(kind[1:] for kind in common.IMAGE_TYPES)
        listing = bare.str.replace(rf"(?i)\.({types})$", "").to_frame("id")
    if not patterns:
        raise BenchError(
            "say how its names are built, with --pattern. They look like "
            f"{some(listing['id'], 3)}; "
            "a pattern looks like '{subject}/{range}_{sequence}_{frame}.png'."
        )
    matched = _matched(listing["id"].unique(maintain_order=True), patterns)
    table = listing.join(matched, on="id").sort("id")
    if table.is_empty():
        raise BenchError(f"no file fits the pattern. Names look like {some(listing['id'], 3)}.")
    for target, new in _assignments(options.map, "FIELD:OLD=NEW"):
        field, _, old = target.partition(":")
        if field not in table.columns:
            raise BenchError(f"--map names the field '{field}', which no pattern has.")
        same = pl.col(field).str.to_lowercase() == old.lower()
        table = table.with_columns(pl.when(same).then(pl.lit(new)).otherwise(field).alias(field))
    report = [f"{len(table):,} of {len(listing):,} files match. The first reads as:"]
    report.append(
        "  " + ", ".join(f"{key}={value}" for key, value in table.row(0, named=True).items())
    )
    if len(table) < len(listing):
        left = listing.join(matched, on="id", how="anti")["id"]
        warn(f"{len(left):,} files fit no pattern and are left out (first: {some(left)}).")
    if pictures:
        table = with_frames(table, source)
    if marks is None:
        return table, None, report
    return *_attach(table, _rearranged(marks, options), report), report


def _images(marks: Predictions) -> pl.Series:
    return marks.ids if marks.images is None else marks.images


def _annotations(
    source: Path, names: list[str], pictures: list[str], options: ImportOptions
) -> Predictions | None:
    reading = ReadOptions(None, options.pts_origin, options.columns, scheme=options.scheme)
    if options.annotations is not None:
        parts = read_submission(options.annotations, LABELS, reading).parts
        if None not in parts:
            raise BenchError(f"{options.annotations}: annotations must not be divided into folds.")
        return parts[None]
    if pictures:  # a .txt or .json is an annotation only beside an image of the same name
        loose_types = (".txt", ".json", ".dat", ".feat")
        stems = set(_stems(pictures)) if any(n.lower().endswith(loose_types) for n in names) else ()
        names = [
            n for n in names if not n.lower().endswith(loose_types) or point_files.stem(n) in stems
        ]
    if not (chosen := folders.best_format(names, folders.BESIDE_IMAGES)):
        return None
    return folders.read_files(source, chosen, reading, csv_files.read_points).as_labels()


def _has_any(table: pl.DataFrame, flag: str) -> bool:
    return flag in table.columns and bool((table[flag] == "1").any())


def _attach(
    table: pl.DataFrame, marks: Predictions, report: list[str]
) -> tuple[pl.DataFrame, Predictions]:
    """Annotations find their images by id; a folder of their own in front does not matter."""
    index, images = IdIndex(table), _images(marks)
    rows = index.rows(images)
    for other in (r"^[^/]*/", r"^.*/"):
        if (rows < 0).all():
            rows = index.rows(
                images.str.replace_all("\\", "/", literal=True).str.replace(other, "")
            )
    if (rows < 0).all():
        raise BenchError(
            f"no annotation ({some(marks.ids)}) names one image ({some(table['id'])}). "
            "They must have the same names."
        )
    if (rows < 0).any():
        stray = marks.ids.filter(rows < 0)
        warn(
            f"{len(stray):,} annotations name no one image and are left out (first: {some(stray)})."
        )
    marks, rows = marks.filtered(rows >= 0), rows[rows >= 0]
    names = pl.DataFrame({"row": rows, "name": _images(marks)}).unique()
    if (marks.images is None and len(names) < len(rows)) or names["row"].is_duplicated().any():
        raise BenchError(f"{table['id'][int(np.bincount(rows).argmax())]} has several annotations.")
    bare = np.setdiff1d(np.arange(len(table)), rows)
    faces = table[np.concatenate([rows, bare])]
    if faces["id"].is_duplicated().any() and not table["id"].is_duplicated().any():
        faces = faces.with_columns(image="id", id=face_ids(faces["id"]))
    if marks.attributes is not None:
        own = marks.attributes.select(
            name for name in (CROWD, IGNORE) if _has_any(marks.attributes, name)
        )
        faces = faces.with_columns(column.extend_constant("", len(bare)) for column in own)
    if marks.values.size or marks.boxes is None:
        report.append(f"{complete(marks.values).sum():,} have {marks.values.shape[1]} points.")
    else:
        report.append(f"They hold {complete(marks.boxes).sum():,} boxes.")
    if marks.point_names:
        report.append(f"They are numbered in the order {some(marks.point_names.names, 200)}.")

    def padded(values: Any, filler: float) -> Any:
        if values is None:
            return None
        return np.concatenate(
            [values, np.full((len(bare), *values.shape[1:]), filler, values.dtype)]
        )

    boxes, hidden = padded(marks.boxes, np.nan), padded(marks.hidden, False)
    return faces, Predictions(faces["id"], padded(marks.values, np.nan), boxes=boxes, hidden=hidden)


def check_orientation(points: Floats, scheme: schemes.Scheme) -> None:
    """Refuse labels whose left is the subject's, or whose x and y are swapped."""
    if scheme == schemes.FIVE and (advice := schemes.other_order(points)):
        raise BenchError(f"the five points {advice}")
    if not (scheme.five and all(scheme.five)):
        return
    five = scheme.to_five(points[:: max(1, len(points) // 2000)])
    five = five[complete(five)]
    for name, (left, right) in {"eyes": (0, 1), "mouth corners": (3, 4)}.items():
        across = five[:, right] - five[:, left]
        if len(five) and np.mean(across[:, 0] > abs(across[:, 1])) < 0.1:
            raise BenchError(
                f"the {name} do not run from image-left to image-right. If left means the "
                "subject's, pass --point-order 1,0,2,4,3; if the files are (y, x), --swap-xy."
            )


def _rearranged(marks: Predictions, options: ImportOptions) -> Predictions:
    """The user's own word on their files: which points to take, and which axis comes first."""
    if options.point_order:
        try:
            marks = marks.reordered([int(index) for index in options.point_order.split(",")])
        except (ValueError, IndexError) as error:
            last = marks.values.shape[1] - 1
            raise BenchError(
                f"--point-order takes indices from 0 to {last}, such as 1,0,2,4,3."
            ) from error
    return replace(marks, values=marks.values[..., ::-1]) if options.swap_xy else marks

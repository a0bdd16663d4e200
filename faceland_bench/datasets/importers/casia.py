"""CASIA NIR-VIS 2.0, from its protocol lists. Images and eye positions are optional.

The manifest has a column for each fold, `fold_1` to `fold_10` and `fold_dev`, that gives each
image's role. Where a fold's training lists are absent, its other subjects are its training side.
"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.ids import loose
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError, some, warn
from faceland_bench.formats import point_files

_LIST = common.NAME + r"(?:vis|nir)_(train|gallery|probe)_(\d+|dev)\.txt$"
_EYE_LIST = common.NAME + r"(s\d)_(?:nir|vis)_eyes\.txt$"
_SAMPLE = r"(?:^|/)(s\d)/(nir|vis)/(\d{5})/([^/]+)$"
_TRAINING_SUBJECTS = 357
_ID_RULES = (
    (
        r"(^|/)(s\d)_(nir|vis)_(\d{5})_([^/ ]+?)(\.\w+ \d+)?$",
        "$1$2/$3/$4/$5",
    ),  # repacked in one folder
    (r"(^|/)(nir|vis)_128x128/", "$1$2/"),
)


def _keys(names: list[str]) -> list[str | None]:
    """`s2/NIR/10153/001` for any spelling of that image's path; None for other names."""
    part = loose(pl.Series(names, dtype=pl.String), _ID_RULES).str.extract_groups(_SAMPLE).struct
    spelt = part[0] + "/" + part[1].str.to_uppercase() + "/" + part[2] + "/"
    return (spelt + part[3].str.to_uppercase()).to_list()


def _listed(path: Path) -> list[str]:
    lines = [line.split()[0] for line in files.read_text(path).splitlines() if line.strip()]
    keys = _keys(lines)
    if None in keys:
        raise BenchError(
            f"{path}: expected paths like s2\\NIR\\10153\\001.bmp, found "
            f"{some([lines[keys.index(None)]])}."
        )
    return [key for key in keys if key]


def _listed_eyes(source: Path, names: list[str]) -> dict[str | None, NDArray[np.float64]]:
    """Each session lists `path x y x y`, with paths that may start below its own folder."""
    eyes = {}
    for name, match in common.found(_EYE_LIST, names):
        rows = [
            line.split() for line in files.read_text(source / name).splitlines() if line.strip()
        ]
        try:
            points = np.array([row[1:] for row in rows], np.float64).reshape(len(rows), 2, 2)
        except ValueError as error:
            raise BenchError(f"{name}: expected a path and x y for each of two eyes.") from error
        whole, below = (_keys([start + row[0] for row in rows]) for start in ("", f"{match[1]}/"))
        for first, second, pair in zip(whole, below, points, strict=True):
            eyes[first or second] = pair[np.argsort(pair[:, 0])]
    return eyes


def read(source: Path, options: ImportOptions) -> Imported:
    """`crops` takes the images of the `_128x128` folders in place of the full ones."""
    if source.name.lower() == "protocols" and (source.parent / "s1").is_dir():
        source = source.parent
    names = files.walk(source)
    rows: dict[str, dict[str, Any]] = {}
    trained: dict[str, set[str]] = {}
    for name, match in common.found(_LIST, names):
        role, column = match[1].lower(), f"fold_{match[2].lower()}"
        trained.setdefault(column, set())
        for key in _listed(source / name):
            if rows.setdefault(key, {"id": key}).setdefault(column, role) != role:
                raise BenchError(f"{name}: {key} is both {rows[key][column]} and {role}.")
            if role == "train":
                trained[column].add(key.split("/")[2])
    if not rows:
        raise BenchError(
            "holds no lists such as vis_gallery_1.txt. Name the folder with protocols/."
        )

    pictures = common.preferred(common.images_in(names))
    cropped = [name for name in pictures if "_128x128" in name.lower()]
    use_crops = options.crops or (len(cropped) == len(pictures) > 0)
    pictures = cropped if use_crops else [n for n in pictures if "_128x128" not in n.lower()]
    paths = dict(zip(_keys(pictures), pictures, strict=True))
    marks = [] if use_crops else [name for name in names if name.lower().endswith(".pos")]
    eye_files = dict(zip(_keys([point_files.stem(name) for name in marks]), marks, strict=True))
    eyes = {} if use_crops else _listed_eyes(source, names)
    for key in filter(None, paths):
        rows.setdefault(key, {"id": key})["path"] = paths[key]
    for key, row in rows.items():
        session, modality, subject, _ = key.split("/")
        row |= {"subject": subject, "modality": modality, "session": session}
        if key in eyes:
            row["points"] = eyes[key]
        elif key in eye_files:
            row["points"] = common.read_eyes(source / eye_files[key])

    report = _infer_training(list(rows.values()), trained)
    first = {"id": "", "subject": "", "modality": ""}
    manifest = common.from_rows(source, [first | row for row in rows.values()], "lists")
    if pictures and (lacking := [key for key, row in rows.items() if "path" not in row]):
        warn(f"{len(lacking):,} listed images are not in the folder (first: {some(lacking)}).")
    return Imported(manifest, report)


def _infer_training(rows: list[dict[str, Any]], trained: dict[str, set[str]]) -> list[str]:
    known = {row["subject"] for row in rows if row.keys() & trained.keys()}
    inferred = []
    for column, listed in trained.items():
        tested = {row["subject"] for row in rows if row.get(column) in ("gallery", "probe")}
        if shared := sorted(listed & tested):
            raise BenchError(
                f"the training lists of {column} hold {len(shared)} of its test subjects "
                f"({some(shared)}). Are they copies of the dev lists?"
            )
        if listed:
            common.expect(f"training subjects in {column}", _TRAINING_SUBJECTS, len(listed))
            continue
        inferred.append(column.removeprefix("fold_"))
        others = known - tested
        for row in rows:
            if row["subject"] in others:
                row[column] = "train"
    inferred.sort(key=lambda fold: (len(fold), fold))
    note = (
        f"Folds {some(inferred, 11)} have no training lists, so they train on their other subjects."
    )
    return [note] if inferred else []


DATASET = Dataset(
    "CASIA NIR-VIS 2.0",
    "Ask CASIA's Center for Biometrics and Security Research for an agreement. Its "
    "protocols folder alone is enough for scoring.",
    read,
    options=("crops",),
    id_rules=_ID_RULES,
)

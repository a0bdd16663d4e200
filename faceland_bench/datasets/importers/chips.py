"""The Chips thermal faces: `images/<subject>_<n>.jpeg`, with YOLO boxes in a folder beside it."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files, threads
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.submission import face_ids
from faceland_bench.formats.yolo import corners
from faceland_bench.imaging import false_colour, palettes
from faceland_bench.imaging.decoding import read_image
from faceland_bench.imaging.image_file import ImageFile
from faceland_bench.metrics.arrays import Floats

_IMAGE = r"^(.*/)?images/((\d+|group\d+)_\d+)\.jpe?g$"
_FRAME_SIZE = (160, 120)
_PALETTES = ("grey", "hot", "iron", "rain", "spectrum")
_VALIDATION = ("1", "2")


def _boxes(path: Path) -> Floats:
    """One file has no space after the class, as in `00.1625`."""
    text = re.sub(r"(?m)^0(?=0\.)", "0 ", files.read_text(path, 1 << 20))
    try:
        values = np.array(text.split(), np.float64).reshape(-1, 5)
    except ValueError as error:
        raise BenchError(f"{path}: expected YOLO lines of a class and four fractions.") from error
    return corners(values[:, 1:], np.array(_FRAME_SIZE)) if len(values) else np.full((1, 4), np.nan)


def _palette(path: Path) -> str:
    """The file names do not say which of the five palettes a frame is in. A few are in two."""
    colours = read_image(ImageFile(str(path), None, palettes.NONE), colour=True)
    with located(path):
        if colours.shape[1::-1] != _FRAME_SIZE:
            raise BenchError("is not 160 × 120, so this is not the original copy.")
        name = false_colour.recognise(colours) or "grey"
    return name if name in _PALETTES else "torn"


def read(source: Path, options: ImportOptions) -> Imported:
    frames = dict(common.found(_IMAGE, files.walk(source)))
    if not frames:
        raise BenchError("holds no images/1_1.jpeg and the like. Is this the right folder?")
    boxes = [
        _boxes(source / f"{match[1] or ''}annotations_yolo_format/{match[2]}.txt")
        for match in frames.values()
    ]
    subjects = [match[3].lower() for match in frames.values()]
    table = pl.DataFrame(
        {
            "image": [match[2] for match in frames.values()],
            "subject": subjects,
            "modality": "thermal",
            "path": list(frames),
            "palette": list(threads.mapped(_palette, [source / name for name in frames])),
            "split": ["val" if subject in _VALIDATION else "test" for subject in subjects],
        }
    )
    common.expect("frames", 1275, len(table))
    faces = table[np.repeat(np.arange(len(table)), list(map(len, boxes)))]
    faces = faces.insert_column(0, face_ids(faces["image"]))
    return Imported(Manifest.of(faces, folder=source, face_boxes=np.concatenate(boxes)))


DATASET = Dataset(
    "The Chips thermal face dataset (Cook)",
    "Clone github.com/dev-chip/chips-thermal-face-dataset. It is for non-commercial research, and "
    "must be cited.",
    read,
)

"""TFW: `{train,val,test}/{indoor,outdoor}.csv`, with the frames in a folder of the same name.

After a header, each row is a frame's name, a box's corners and five points. The authors' own code
reads them by position, and so does this.
"""

import re
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError
from faceland_bench.formats.headers import is_number, open_table
from faceland_bench.formats.point_files import stem
from faceland_bench.formats.submission import face_ids

_LIST = r"^(.*/)?(train|val|test)/(indoor|outdoor)\.csv$"
_COLUMNS = 15
_FRAMES_OF_A_SCENE = 100


def _subject(name: str, split: str, setting: str) -> str:
    """Controlled indoor frames name their subject. Other frames are only numbered.

    Of those, each run of consecutive numbers stands for one scene.
    """
    if named := re.fullmatch(r"(\d+)(_\d+){4,}", name):
        return named[1]
    number = re.search(r"\d+$", name)
    return f"{split}-{setting}-{int(number[0]) // _FRAMES_OF_A_SCENE if number else name}"


def read(source: Path, options: ImportOptions) -> Imported:
    names = files.walk(source)
    present, tables, numbers = set(names), [], []
    for list_name, match in common.found(_LIST, names):
        split, setting = match[2].lower(), match[3].lower()
        table = open_table(
            source / list_name,
            lambda header: len(header) == _COLUMNS and not is_number(header[1]),
            "a frame's name, the four numbers of a box and the ten of five points",
        )
        cells = table.read({"name": 0}, range(1, 5), points=range(5, _COLUMNS))
        rows = []
        for name in cells.text["name"]:
            # The grey frames hold the same levels as those in false colour.
            paths = (f"{stem(list_name)}{ending}/{name}" for ending in ("_gray", ""))
            path = next((path for path in paths if path in present), "")
            image = f"{split}/{setting}/{stem(name)}"
            rows.append((image, _subject(stem(name), split, setting), path, split, setting))
        tables.append(
            pl.DataFrame(rows, ["image", "subject", "path", "split", "setting"], orient="row")
        )
        numbers.append(cells.numbers)
    if not tables:
        raise BenchError("holds no test/indoor.csv and the like. Is this the right folder?")
    faces = pl.concat(tables).with_columns(modality=pl.lit("thermal"))
    common.expect("frames", 9982, faces["image"].n_unique())
    common.expect("faces", 16509, len(faces))
    points, boxes = np.split(np.concatenate(numbers), [10], axis=1)
    faces = faces.insert_column(0, face_ids(faces["image"]))
    return Imported(Manifest.of(faces, points, folder=source, face_boxes=boxes))


DATASET = Dataset(
    "TFW, thermal faces in the wild (Kuzdeuov et al. 2022)",
    "Download it as github.com/IS2AI/TFW describes.",
    read,
)

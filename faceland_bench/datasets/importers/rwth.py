"""The RWTH Aachen thermal face database: 68 points in LJSON or `.pts` beside each image."""

from collections import Counter
from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError, warn
from faceland_bench.formats import point_files

_FRAME = common.NAME + r"(irface_(sub\d{3})_(seq\d\d)_frm(\d{5}))[^/]*$"
_LETTERS = {"seq02": "A", "seq06": "B", "seq07": "C", "seq03": "D", "seq04": "D"}
_COUNTS = {"A": 546, "B": 377, "C": 1782, "D": 230}


def read(source: Path, options: ImportOptions) -> Imported:
    names = files.walk(source)
    # The emotions tree repeats frames; the complete snapshot is the dataset.
    names = [name for name in names if "facedb_snapshot_complete" in name.lower()] or names
    pictures = common.preferred(common.images_in(names))
    images = {match[1].lower(): name for name, match in common.found(_FRAME, pictures)}
    labels = {
        match[1].lower(): (name, match)
        for kind in (".pts", ".ljson")
        for name, match in common.found(_FRAME, (n for n in names if n.lower().endswith(kind)))
    }
    rows = [
        {
            "id": point_files.stem(name).rpartition("/")[2],
            "subject": match[2].lower(),
            "modality": "thermal",
            "path": images.get(key, ""),
            "sequence": match[3].lower(),
            "frame": str(int(match[4])),
            "points": point_files.read_many(source, [name], options.pts_origin)[0].reshape(-1, 2),
        }
        for key, (name, match) in labels.items()
    ]
    if Counter(_LETTERS.get(row["sequence"]) for row in rows) == _COUNTS:
        rows = [row | {"sequence": _LETTERS[row["sequence"]]} for row in rows]
    manifest = common.from_rows(source, rows, "irface_sub001_seq02_frm00055….ljson or .pts files")
    if manifest.points is None or manifest.points.shape[1] != 68:
        raise BenchError("expected 68 points a face.")
    common.expect("annotated images", sum(_COUNTS.values()), len(manifest))
    if any(name.lower().endswith(".pts") for name, _ in labels.values()):
        warn(
            f"The .pts files are read as {options.pts_origin}-based, which is unconfirmed; "
            "prefer LJSON."
        )
    return Imported(manifest)


DATASET = Dataset(
    "RWTH Aachen thermal face database",
    "Register as github.com/marcinkopaczka/thermalfaceproject describes.",
    read,
    options=("pts_origin",),
    id_rules=((r"\.(jpg|png)_lfb$", ""),),
)

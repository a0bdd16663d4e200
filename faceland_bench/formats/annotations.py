"""Several annotators' points for the same images: rows of `id,annotator,x0,y0,…`."""

import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.face_tables import read_faces
from faceland_bench.formats.headers import open_table
from faceland_bench.formats.submission import Predictions
from faceland_bench.metrics.arrays import complete


def read_annotations(path: files.PathLike) -> Predictions:
    """One row for each annotator of each image."""
    expected = "id,annotator,x0,y0,…"
    table = open_table(path, lambda names: "annotator" in names, expected)
    faces = read_faces(table, ("annotator",), None)
    if faces.points is None:
        raise BenchError(f"{path}: expected the columns {expected}")
    text = faces.text
    problems = {
        "repeats an annotator of": text.is_duplicated(),
        "lacks a coordinate of": pl.Series(~complete(faces.points)),
        "has fewer than three annotators for": text.select(pl.len().over("id") < 3)[:, 0],
    }
    for problem, rows in problems.items():
        if rows.any():
            row = rows.arg_true()[0]
            raise BenchError(f"{path}, row {row + 1}: {problem} {text['id'][row]}.")
    return Predictions(text["id"], faces.points)

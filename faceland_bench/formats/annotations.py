"""Several annotators' points for the same images: rows of `id,annotator,x0,y0,…`."""

import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError
from faceland_bench.formats.face_tables import has_points, id_place
from faceland_bench.formats.submission import Predictions
from faceland_bench.formats.tables import open_table, point_columns
from faceland_bench.metrics.arrays import complete


def read_annotations(path: files.PathLike) -> Predictions:
    """One row for each annotator of each image."""
    expected = "id,annotator,x0,y0,…"
    table = open_table(path, lambda names: "annotator" in names and has_points(names), expected)
    text = {"id": id_place(table), "annotator": table.place("annotator")}
    cells = table.read(text, point_columns(table))
    problems = {
        "repeats an annotator of": cells.text.is_duplicated(),
        "lacks a coordinate of": pl.Series(~complete(cells.numbers)),
        "has fewer than three annotators for": cells.text.select(pl.len().over("id") < 3)[:, 0],
    }
    for problem, rows in problems.items():
        if rows.any():
            row = rows.arg_true()[0]
            raise BenchError(f"{path}, line {cells.lines[row]}: {problem} {cells.text['id'][row]}.")
    return Predictions(cells.text["id"], cells.numbers).as_shapes()

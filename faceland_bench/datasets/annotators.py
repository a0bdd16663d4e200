"""Several annotators' points, joined to a manifest."""

from collections import defaultdict

from faceland_bench import files, schemes
from faceland_bench.datasets.ids import IdIndex
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.annotations import read_annotations
from faceland_bench.metrics.arrays import Floats


def read_clouds(path: files.PathLike, index: IdIndex, scheme: schemes.Scheme) -> dict[int, Floats]:
    """For each annotated manifest row, its annotators' points."""
    marks = read_annotations(path)
    with located(path):
        rows = index.rows(marks.ids)
        if (rows < 0).any():
            raise BenchError(
                f"{some(marks.ids.filter(rows < 0))} name no one image of the dataset."
            )
        points = scheme.adopt(marks.values)
    places = defaultdict(list)
    for place, row in enumerate(rows.tolist()):
        places[row].append(place)
    return {row: points[own] for row, own in places.items()}

"""The sizes of a manifest's images, for predictions that are fractions of them."""

import os

import polars as pl

from faceland_bench.datasets.ids import IdIndex
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.formats.detection_lists import HEIGHT, WIDTH
from faceland_bench.formats.options import Size
from faceland_bench.formats.yolo import size_of


def image_sizes(manifest: Manifest, names: list[str]) -> list[Size | None]:
    """From the manifest's columns, or else from the image files. None where neither tells."""
    table = manifest.image_table
    paths = Manifest(table, None, None, manifest.folder).path_texts
    blank = pl.repeat("", len(table), eager=True)
    widths, heights = (
        table.get_column(name, default=blank).cast(pl.Float64, strict=False)
        for name in (WIDTH, HEIGHT)
    )

    def size(row: int) -> Size | None:
        if row < 0:
            return None
        if widths[row] and heights[row]:
            return round(widths[row]), round(heights[row])
        return size_of(paths[row]) if os.path.isfile(paths[row]) else None

    return list(map(size, IdIndex(table, manifest.dataset).rows(pl.Series(names)).tolist()))

"""Saying in a manifest how its files are read: which frame, and in which palette."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from faceland_bench import files
from faceland_bench.datasets.manifest import FRAME, PALETTE, Manifest
from faceland_bench.errors import located
from faceland_bench.imaging.image_file import STACK_TYPES, VIDEO_TYPES


def with_frames(table: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """A row for each frame of a video or stack, with ids such as `clip/000012`."""
    candidates = [
        name for name in table["path"] if name.lower().endswith((*STACK_TYPES, *VIDEO_TYPES))
    ]
    if not candidates:
        return table
    from faceland_bench.imaging.recordings import frame_count

    counts = {}
    for name in candidates:
        with located(folder / name):
            if count := frame_count(str(folder / name)):
                counts[name] = count
    if not counts:
        return table
    numbers = pl.int_ranges(pl.col("path").replace_strict(counts, default=None))
    frame = pl.col(FRAME).cast(pl.String)
    table = table.with_columns(numbers.alias(FRAME)).explode(FRAME)
    own = pl.col("frame") if "frame" in table.columns else pl.lit("")
    return table.with_columns(
        frame.fill_null(""),
        id=pl.concat_str("id", frame.str.zfill(6), separator="/", ignore_nulls=True),
        frame=frame.fill_null(own),
    )


def with_palette(manifest: Manifest, palette: files.PathLike) -> Manifest:
    """The palette is that of the thermal images, or of all if none is said to be thermal."""
    from faceland_bench.imaging.palettes import checked

    table, name = manifest.table, pl.lit(checked(palette))
    if "modality" in table.columns and (table["modality"] == "thermal").any() and palette != "none":
        name = pl.when(pl.col("modality") == "thermal").then(name).otherwise(pl.lit(""))
    return replace(manifest, table=table.with_columns(name.alias(PALETTE)))

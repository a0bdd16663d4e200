"""Hashes of a manifest's images. They are cached, so that each image is decoded for this once."""

import os
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from faceland_bench import files, threads
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError
from faceland_bench.imaging.image_file import ImageFile

_LENGTH = 16
_COLUMNS = dict.fromkeys(("stamp", "pixels", "file"), pl.String)
_IN_MEMORY: WeakKeyDictionary[Manifest, pl.DataFrame] = WeakKeyDictionary()


def _place(file: ImageFile) -> str:
    return f"{file.frame}|{file.palette}|{file.path}"


def _stamp(file: ImageFile) -> str | None:
    """What changes whenever the file does; None if there is no such file."""
    try:
        status = os.stat(file.path)
    except OSError, ValueError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{_place(file)}"


def _hashed(stamp: str, file: ImageFile) -> tuple[str, str | None, str | None]:
    """An unreadable or blank image, such as a dropped frame, shows nobody and has no hashes."""
    from faceland_bench.imaging.decoding import read_image

    try:
        image = read_image(file)
    except BenchError:
        return stamp, None, None
    if image.min() == image.max():
        return stamp, None, None
    pixels = [str(image.shape).encode(), image.astype(np.float32).tobytes()]
    whole = files.sha256(file.path)[:_LENGTH] if file.frame is None else None
    return stamp, files.short_hash(pixels, _LENGTH), whole


def _with_cache(manifest: Manifest, stamps: pl.DataFrame) -> pl.DataFrame:
    name = files.short_hash([os.fsencode(manifest.folder.resolve())], _LENGTH)
    cache, known = files.home() / ".image-hashes" / f"{name}.arrow", pl.DataFrame(schema=_COLUMNS)
    with suppress(OSError, pl.exceptions.PolarsError):
        known = pl.read_ipc(cache.read_bytes())
    new = stamps.with_row_index().drop_nulls().unique("stamp").join(known, on="stamp", how="anti")
    if len(new):
        work = [(stamp, manifest.image_files[row]) for row, stamp in new.sort("index").iter_rows()]
        hashed = pl.DataFrame(
            list(threads.mapped(lambda item: _hashed(*item), work)), _COLUMNS, orient="row"
        )
        path = pl.col("stamp").str.splitn(":", 4).struct[3]
        known = pl.concat([known, hashed]).filter(path.is_last_distinct())
        with suppress(OSError), files.atomic(cache) as scratch:  # the cache only saves time
            known.write_ipc(scratch)
    return stamps.join(known, on="stamp", how="left", maintain_order="left")


def image_digests(manifest: Manifest) -> pl.DataFrame:
    """For each row, the hash of its `pixels` and of its `file`; null where it has no image.

    The hash of the pixels is the same in any lossless format and depth.
    """
    if manifest not in _IN_MEMORY:
        stamps = [_stamp(file) if file.path else None for file in manifest.image_files]
        table = pl.DataFrame({"stamp": pl.Series(stamps, dtype=pl.String)})
        _IN_MEMORY[manifest] = _with_cache(manifest, table).drop("stamp")
    return _IN_MEMORY[manifest]

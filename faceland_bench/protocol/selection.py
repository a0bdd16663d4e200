"""Which rows of a manifest a protocol's sections mean."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import seeding
from faceland_bench.datasets.manifest import MODALITIES, Manifest
from faceland_bench.errors import BenchError
from faceland_bench.formats.tables import is_blank
from faceland_bench.metrics.arrays import Ints, Mask
from faceland_bench.protocol.spec import Side, Where

TEMPLATE, MEDIA = "template", "media"
_RECORDING = ("subject", "modality", "volume", "range", "sequence", "camera")


def matching(manifest: Manifest, where: Where) -> Mask:
    """Text compares without case, and numbers by value."""
    keep = np.ones(len(manifest), bool)
    for name, wanted in where.items():
        values = {_plain(value) for value in (wanted if isinstance(wanted, list) else [wanted])}
        if name == "modality":  # the manifest's own were given these spellings
            values = {MODALITIES.get(str(value), value) for value in values}
        distinct, codes = manifest.coded(name)
        keep &= np.array([_plain(value) in values for value in distinct])[codes]
    return keep


def _plain(value: str | float) -> str | float:
    try:
        return float(value)
    except ValueError:
        return str(value).lower()


def every_nth_frame(manifest: Manifest, keep: Mask, step: int) -> Mask:
    """Every `step`-th frame number of each recording, counting from its first."""
    if step == 1:
        return keep
    frames = manifest.column("frame").cast(pl.Float64, strict=False).to_numpy()
    if (bad := np.flatnonzero(keep & ~(frames % 1 == 0))).size:
        raise BenchError(f"{manifest.ids[int(bad[0])]} has no whole number in the column 'frame'.")
    recording = [name for name in _RECORDING if name in manifest.table.columns]
    table = manifest.table.with_columns(frame=np.where(keep, frames, np.inf))
    first = table.select(pl.col("frame").min().over(recording or pl.lit(0))).to_series().to_numpy()
    return keep & (np.where(keep, frames - first, 0).astype(np.int64) % step == 0)


def first_alike(manifest: Manifest, rows: Ints, column: str, apart: NDArray[Any]) -> Ints:
    """For each row, the place of the first with its subject and its value in a column.

    Rows that differ in `apart` are never alike. One that has no value is like no other.
    """
    if column not in manifest.table.columns:
        return np.arange(len(rows))
    values = manifest.column(column).gather(rows)
    table = pl.DataFrame({"subject": manifest.subject_codes[rows], "value": values, "apart": apart})
    first = pl.col("place").min().over(table.columns)
    choice = pl.when(is_blank(pl.col("value"))).then("place").otherwise(first)
    return table.with_row_index("place").select(choice).to_series().to_numpy().astype(np.intp)


def drawn(manifest: Manifest, rows: Ints, *seed: object) -> Ints:
    """The distinct rows, in a seeded order that depends on their ids alone."""
    row_of = dict(zip(manifest.ids.gather(rows), rows, strict=True))
    return np.array([row_of[name] for name in seeding.shuffled(row_of, *seed)], np.intp)


def side(manifest: Manifest, rows: Ints, spec: Side, *seed: object) -> Ints:
    """The gallery or the probes among `rows`, with a seeded choice where a subject has too many.

    A template is chosen whole, and counts as one.
    """
    rows = rows[matching(manifest, spec.where)[rows]]
    if spec.per_subject is None:
        return rows
    first = rows[first_alike(manifest, rows, TEMPLATE, np.zeros(len(rows)))]
    order = drawn(manifest, first, *seed)
    table = pl.DataFrame({"subject": manifest.subject_codes[order], "row": order})
    return rows[np.isin(first, table.group_by("subject").head(spec.per_subject)["row"].to_numpy())]

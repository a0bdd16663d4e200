"""Recognising whom a model was trained on, so that one built on it is not tested on them.

A subject is marked by its name within its manifest's folder, which survives edited images, and by
the content of some of its image files, which survives moving, renaming and importing again.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files, seeding
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError
from faceland_bench.metrics.arrays import Ints
from faceland_bench.protocol.subset import Subset
from faceland_bench.running import models
from faceland_bench.scoring.signature import short_hash

_IMAGES_A_SUBJECT = 16


def _rows_by_subject(manifest: Manifest, rows: Ints) -> dict[str, list[int]]:
    table = pl.DataFrame({"subject": manifest.subjects.gather(rows), "row": rows})
    return dict(table.group_by("subject").agg("row").iter_rows())


def _marks(manifest: Manifest, subject: str, rows: Ints) -> set[str]:
    found = {short_hash([f"{manifest.folder.resolve()}:{subject}".encode()], 12)}
    for path in filter(None, manifest.paths_if_any(rows)):
        if path.is_file() and path.stat().st_size:
            found.add(files.sha256(path)[:16])
    return found


def marks(subset: Subset) -> set[str]:
    found = set()
    for subject, rows in _rows_by_subject(subset.manifest, subset.rows).items():
        some = np.array(rows)[seeding.evenly(len(rows), _IMAGES_A_SUBJECT)]
        found |= _marks(subset.manifest, subject, some)
    return found


def starts(inputs: Iterable[str]) -> dict[Path, set[str]]:
    """The models among an entrant's input files, and the marks of all that each has seen."""
    folders = (Path(name).parent for name in inputs)
    return {f: set(models.read_card(f).seen) for f in folders if (f / models.CARD).is_file()}


def refuse_seen(inputs: Iterable[str], tested: Subset, fold: int) -> None:
    """Every image of a test subject counts, also those that the protocol does not test on."""
    manifest = tested.manifest
    for start, seen in starts(inputs).items():
        rows = np.flatnonzero(np.isin(manifest.subject_codes, tested.subject_codes))
        own = _rows_by_subject(manifest, rows)
        if shared := sum(bool(seen & _marks(manifest, s, np.array(r))) for s, r in own.items()):
            raise BenchError(f"{start} was trained on {shared} test subjects of fold {fold}.")

"""Anyone's own images, named by a pattern, with a starter protocol."""

import json
from pathlib import Path

import polars as pl

from faceland_bench import schemes
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import patterns
from faceland_bench.datasets.manifest import Manifest


def read(source: Path, options: ImportOptions) -> Imported:
    table, faces, report = patterns.read_tree(source, options)
    if "modality" not in table.columns:
        table = table.with_columns(modality=pl.lit(options.modality))
    table = table.with_columns(pl.col("modality").replace("", options.modality))
    kind = None
    if faces is None:
        manifest = Manifest.of(table, folder=source)
    elif faces.values.size == 0:
        manifest = Manifest.of(table, folder=source, face_boxes=faces.boxes)
    else:
        kind = schemes.resolve(faces.values.shape[1], options.scheme)
        patterns.check_orientation(faces.values, kind)
        manifest = Manifest.of(
            table, faces.values, folder=source, face_boxes=faces.boxes, hidden=faces.hidden
        )
    return Imported(manifest, report, _starter(manifest, kind))


def _where(modality: str) -> str:
    return f"where = {{ modality = {json.dumps(modality, ensure_ascii=False)} }}\n"


def _starter(manifest: Manifest, scheme: schemes.Scheme | None) -> str:
    """Landmarks if there are points, detection if there are only boxes, and else recognition.

    Visible images are the source for transfer, or the gallery.
    """
    has_boxes = manifest.face_boxes is not None
    column = manifest.column("modality")
    if manifest.points is not None:
        column = column.filter(manifest.labelled_counts > 0)
    modalities = sorted(column.unique(), key=lambda name: (name not in ("visible", "photo"), name))
    folds = min(5, manifest.subjects.n_unique() // (1 if scheme or has_boxes else 2))
    split = f'rule = "partition"\nfolds = {folds}\n' if folds > 1 else 'rule = "none"\n'
    test = '[test]\nmanifest = "manifest.csv"\n'
    if scheme is None and has_boxes:
        return f'task = "detection"\nfolds = "own"\n\n{test}\n[split]\n{split}'
    if scheme is None:
        return (
            f'task = "recognition"\nfolds = "own"\n\n{test}\n[split]\n{split}\n'
            f"[gallery]\n{_where(modalities[0])}per_subject = 1\n\n"
            f"[probes]\n{_where(modalities[-1])}"
        )
    target = "thermal" if "thermal" in modalities else modalities[-1]
    text = (
        f'task = "landmarks"\nfolds = "own"\nscheme = "{scheme.name}"\n'
        f'normaliser = "{"pupils" if scheme.five else "diagonal"}"\n\n{test}{_where(target)}\n'
        f"[split]\n{split}\n[box]\nmargin = {0.7 if scheme.count <= 5 else 0.2}\n"
        f"jitter = {0.2 if scheme.five else 0.1}\n"
    )
    if "visible" in modalities and target != "visible":
        text += f'\n[auxiliary]\n{_where("visible")}pairs = "random"\n'
    return text


DATASET = Dataset(
    "Your own images, named by a pattern",
    read=read,
    is_generic=True,
    options=(
        "pattern",
        "annotations",
        "map",
        "modality",
        "scheme",
        "point_order",
        "swap_xy",
        "pts_origin",
        "columns",
    ),
)

"""The ARL Polarimetric Thermal Face Dataset's landmark release, whose file names are not public.

The user gives patterns. Subjects and ids are rebuilt from the fields, so that two labs get the
same folds whatever their files are called.
"""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from faceland_bench import schemes
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common, patterns
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError

_RANGES = {"1": "2.5", "2": "5", "3": "7.5", "2.5": "2.5", "5": "5", "5.0": "5", "7.5": "7.5"}
_SEQUENCES = {
    "b": "neutral", "baseline": "neutral", "neutral": "neutral",
    "e": "expression", "exp": "expression", "expression": "expression",
}  # fmt: skip
_MODALITIES = {
    "thermal": "thermal", "lwir": "thermal", "s0": "thermal",
    "visible": "visible", "vis": "visible", "vi": "visible", "rgb": "visible",
}  # fmt: skip
_THERMAL_FRAMES = {"1": (60, 60 * 3 * 384), "2": (51, 51 * 248)}


def _number(text: str) -> str | None:
    digits = text.lstrip("abcdefghijklmnopqrstuvwxyz_- ")
    return str(int(digits)) if digits.isdecimal() else None


_FIELDS: dict[str, tuple[Callable[[str], str | None], str]] = {
    "volume": (lambda text: {"1": "1", "2": "2"}.get(_number(text or "1") or ""), "1 or 2"),
    "subject": (lambda text: _number(text) and str(_number(text)).zfill(2), "a number, as in A07"),
    "modality": (lambda text: _MODALITIES.get(text or "thermal"), "thermal or visible"),
    "range": (
        lambda text: _RANGES.get(text.removeprefix("r").rstrip("m ")),
        "2.5, 5, 7.5 or R1–R3",
    ),
    "sequence": (_SEQUENCES.get, "neutral (B) or expression (E)"),
    "frame": (_number, "a whole number"),
}


def _canonical(table: pl.DataFrame) -> pl.DataFrame:
    absent = [name for name in (*_FIELDS, "camera") if name not in table.columns]
    table = table.with_columns(**dict.fromkeys(absent, pl.lit("")))
    for name, (convert, expected) in _FIELDS.items():
        if name == "range":  # Volume 2 has one range
            only = (pl.col("volume") == "2") & (pl.col("range") == "")
            table = table.with_columns(range=pl.when(only).then(pl.lit("2.5")).otherwise("range"))
        values = {text: convert(text.lower()) for text in table[name].unique()}
        if bad := sorted(text for text, value in values.items() if value is None):
            fix = f"Translate it with --map {name}:{bad[0]}=…" if bad[0] else (
                f"Add {{{name}}} to the pattern, or end it with ;{name}=…"
            )  # fmt: skip
            raise BenchError(f"expected {expected} as the {name}, found '{bad[0]}'. {fix}")
        table = table.with_columns(pl.col(name).replace_strict(values))
    table = table.with_columns(subject=pl.format("v{}-{}", "volume", "subject"))
    # A thermal id counts frames from the recording's first, whether that is called 0 or 1.
    frame, thermal = pl.col("frame").cast(pl.Int64), pl.col("modality") == "thermal"
    count = frame - frame.min().over("subject", "modality", "range", "sequence", "camera") + 1
    camera = pl.when(~thermal & (pl.col("camera") != "")).then(pl.col("camera").str.to_lowercase())
    parts = ("subject", "modality", camera, pl.col("range") + "m", "sequence")
    return table.with_columns(
        id=pl.concat_str(
            *parts, count.cast(pl.String).str.zfill(4), separator="_", ignore_nulls=True
        ),
        path=pl.col("path" if "path" in table.columns else "id"),
    )


def read(source: Path, options: ImportOptions) -> Imported:
    parts = ("Registered/Polarimetric", "Polarimetric")
    if not options.pattern and any(
        next((source / p).glob("A??_R?_?_??_f??.png"), None) for p in parts
    ):
        raise BenchError(
            "is the registered recognition release, with 16 aligned frames a range and no "
            "landmarks. The landmark protocols need the unregistered, annotated frames."
        )
    table, faces, report = patterns.read_tree(source, options)
    if faces is None:
        raise BenchError(
            "has no landmark files beside its images; name them with --annotations. (The "
            "registered recognition release has none, and is not the landmark benchmark.)"
        )
    points = faces.values
    if points.shape[1] != 5:
        raise BenchError(
            f"expected 5 points, found {points.shape[1]}. Pick them with --point-order."
        )
    patterns.check_orientation(points, schemes.FIVE)
    table = _canonical(table)
    thermal = table.filter(pl.col("modality") == "thermal")
    for (volume,), part in sorted(thermal.partition_by("volume", as_dict=True).items()):
        subjects, frames = _THERMAL_FRAMES[volume]
        common.expect(f"subjects in Volume {volume}", subjects, part["subject"].n_unique())
        common.expect(f"thermal frames in Volume {volume}", frames, len(part))
    return Imported(Manifest.of(table, points, folder=source, hidden=faces.hidden), report)


DATASET = Dataset(
    "DEVCOM ARL Polarimetric Thermal Face Dataset, Volumes 1 and 2",
    "Ask the DEVCOM Army Research Laboratory for a release agreement (see Poster et al. "
    "2021, doi 10.1109/ACCESS.2021.3070233).",
    read,
    needs="--pattern PATTERN",
    options=("pattern", "annotations", "map", "point_order", "swap_xy", "pts_origin", "columns"),
)

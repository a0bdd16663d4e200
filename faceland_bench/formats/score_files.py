"""Scores that carry their own labels: bob's files, and pyeer's separate lists."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from faceland_bench import files
from faceland_bench.binary_files import load_npy
from faceland_bench.errors import BenchError
from faceland_bench.formats.tables import open_table, read_lines
from faceland_bench.metrics.arrays import numeric

_BOB_CSV = ("probe_subject_id", "bio_ref_subject_id", "score")
_PROBE_KEYS = ("probe_template_id", "probe_key", "probe_reference_id", "key")
_REFERENCE_KEYS = ("bio_ref_template_id", "bio_ref_key", "bio_ref_reference_id")
_SEPARATORS = ",;\t\r\xa0"  # besides the space


@dataclass(frozen=True)
class ScoreList:
    scores: NDArray[np.float64]
    genuine: NDArray[np.bool_]
    pairs: pl.DataFrame | None = None
    """Where the file says: each pair's `probe` and `reference` subject, its probe `image` and
    its reference's `template`.
    """


def _fields(path: Path) -> pl.DataFrame:
    """The `fields` and `line` number of each line that is neither empty nor a # comment."""
    data = read_lines(path)
    if b"\x1f" in data:
        raise BenchError(f"{path}: holds control characters. Is it a binary file?")
    if not data.isascii():
        files.decode(data, path)
    text = pl.col("text")
    lines = pl.scan_csv(
        data,
        has_header=False,
        separator="\x1f",  # so that each line is one cell
        quote_char=None,
        schema={"text": pl.String},
        raise_if_empty=False,
    )
    lines = lines.with_row_index("line", 1).filter(text.str.contains(r"^\s*[^#\s,;]"))
    first = lines.head(1).collect(engine="streaming")["text"]
    if first.is_empty():
        raise BenchError(f"{path}: holds no scores.")
    if b"," in data and re.search(r"[ \t;]", first[0].strip().replace(", ", ",")):
        # With another separator at work, a comma between digits is a decimal mark.
        text = text.str.replace(r"(\d),(\d[\deE+-]*\s*)$", "$1.$2")
    if others := [mark for mark in _SEPARATORS if mark.encode() in data]:
        text = text.str.replace_many(others, [" "] * len(others))
    fields = text.str.split(" ").list.filter(pl.element() != "")
    return lines.select("line", fields=fields).collect(engine="streaming")


def _numbers(path: Path, lines: pl.DataFrame, field: int) -> NDArray[np.float64]:
    cells = lines["fields"].list.get(field).str.strip_chars('"')
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls():
        row = values.is_null().arg_true()[0]
        raise BenchError(
            f"{path}, line {lines['line'][row]}: expected a number, found '{cells[row][:40]}'. "
            "Start a title or header line with #. For predictions, add --protocol or --truth."
        )
    return values.to_numpy()


def _width(path: Path, lines: pl.DataFrame) -> int:
    widths = lines["fields"].list.len()
    if (odd := (widths != widths[0]).arg_true()).len():
        raise BenchError(
            f"{path}, line {lines['line'][odd[0]]}: has {widths[odd[0]]} fields where line "
            f"{lines['line'][0]} has {widths[0]}. Start a title line with #."
        )
    return int(widths[0])


def _last_fields(path: Path) -> NDArray[np.float64]:
    if path.suffix.lower() == ".npy":
        return numeric(load_npy(path), str(path)).astype(np.float64).ravel()
    lines = _fields(path)
    scores = _numbers(path, lines, -1)
    first = lines["fields"].list.first()
    if _width(path, lines) == 2 and first.str.contains(r"^-?\d+$").all() and not (scores % 1).any():
        raise BenchError(
            f"{path}: lines such as '0,957' may be one score with a decimal comma or two fields. "
            "Write one score a line with a decimal point."
        )
    return scores


def read_separate(genuine: Path, impostors: Path) -> ScoreList:
    same, other = _last_fields(genuine), _last_fields(impostors)
    return ScoreList(np.concatenate([same, other]), np.arange(len(same) + len(other)) < len(same))


def read_labelled(path: Path) -> ScoreList:
    """bob's CSV, or its 2-, 4- or 5-column text."""
    head = files.read_bytes(path, head=1 << 14).lower()
    if re.search(rb"probe.subject.id", head):
        return _read_bob_csv(path)
    if path.suffix.lower() in (".json", ".jsonl", ".npz", ".mat", ".npy", ".xml"):
        raise BenchError(f"{path}: carries no labels of its own. Add --protocol or --truth.")
    if any(
        {b"label", b"score"} <= {cell.strip(b' "') for cell in re.split(rb"[,;\t|]", line)}
        for line in head.removeprefix(codecs.BOM_UTF8).splitlines()
    ):
        table = open_table(path, {"label", "score"}.issubset, "label, score")
        return _by_label(
            path, *table.read({}, [table.place("label"), table.place("score")]).numbers.T
        )
    lines = _fields(path)
    if str(lines["fields"][0][-1]).strip('"').lower() == "score" and len(lines) > 1:
        lines = lines[1:]
    width, scores = _width(path, lines), _numbers(path, lines, -1)
    if width == 2:
        return _by_label(path, _numbers(path, lines, 0), scores)
    if width not in (4, 5):
        raise BenchError(
            f"{path}: expected 2, 4 or 5 columns, found {width}. For a list of genuine scores add "
            "--impostors; for predictions add --protocol or --truth."
        )
    field = pl.col("fields").list.get
    named = {"template": field(1)} if width == 5 else {}
    pairs = lines.select(reference=field(0), probe=field(-3), image=field(-2), **named)
    return _paired(scores, pairs)


def _by_label(path: Path, labels: NDArray[np.float64], scores: NDArray[np.float64]) -> ScoreList:
    if not set(np.unique(labels)) <= {-1, 1} and not set(np.unique(labels)) <= {0, 1}:
        raise BenchError(
            f"{path}: a label, or the first of two columns, is 1 (genuine) or -1 (impostor)."
        )
    return ScoreList(scores, labels == 1)


def _read_bob_csv(path: Path) -> ScoreList:
    table = open_table(path, set(_BOB_CSV).issubset, ", ".join(_BOB_CSV))
    probe, reference, score = map(table.place, _BOB_CSV)
    text = {"probe": probe, "reference": reference}
    for column, names in {"image": _PROBE_KEYS, "template": _REFERENCE_KEYS}.items():
        if present := [name for name in names if name in table.names]:
            text[column] = table.place(present[0])
    cells = table.read(text, [score])
    if (blank := (cells.text["probe"] == "") | (cells.text["reference"] == "")).any():
        raise BenchError(f"{path}, line {cells.lines[blank.arg_true()[0]]}: names no subject.")
    return _paired(cells.numbers[:, 0], cells.text)


def _paired(scores: NDArray[np.float64], pairs: pl.DataFrame) -> ScoreList:
    return ScoreList(scores, (pairs["probe"] == pairs["reference"]).to_numpy(), pairs)

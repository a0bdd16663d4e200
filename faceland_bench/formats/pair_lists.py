"""Lists with a pair of images in each row: score files, and the trial lists that label them.

A column is known by its name. Without a header, it is known by bob's or LFW's definition, or by
being the only one that can be the score, or the label.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.binary_files import load_npy
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats import bare_lists, containers
from faceland_bench.formats.face_tables import face_columns
from faceland_bench.formats.headers import TableFile, is_number
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.pair_columns import (
    DISTANCES,
    EITHER_SIDE,
    FOLD,
    GROUPS,
    LABELS,
    MAY_BE_DECISIONS,
    SCORES,
    SIDES,
    STAGES,
    SYSTEMS,
    WORDS,
    genuine_pairs,
    label_meanings,
)
from faceland_bench.formats.point_columns import has_points
from faceland_bench.formats.tables import NOT_A_NUMBER, Table
from faceland_bench.metrics.arrays import Floats, Mask, Numbers, numeric

_SAMPLE = 2000


@dataclass(frozen=True)
class PairList:
    names: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Whichever it has of the `reference` and `probe` subject, and their `template` and `image`.

    The columns share one Enum, since a long list repeats few names and numbers are far quicker.
    """
    scores: Floats | None = None
    genuine: Mask | None = None
    has_probes: bool = False
    """Whether the list says which side is the probe, as ranks need."""
    are_distances: bool = False
    groups: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Columns that divide the pairs, such as `fold`."""

    @property
    def known_names(self) -> pl.Series:
        """Every name in the list, in sorted order."""
        kind = self.names.dtypes[0] if self.names.width else None
        return kind.categories if isinstance(kind, pl.Enum) else pl.Series(dtype=pl.String)


def numbers_of(names: pl.Series) -> Numbers:
    """The place among `known_names` of each name in one of a list's columns."""
    return names.to_physical().cast(pl.Int32).to_numpy()


def _as_enum(names: pl.DataFrame) -> pl.DataFrame:
    if names.width == 0:
        return names
    distinct = names.select(pl.all().unique().implode()).row(0)
    return names.cast(pl.Enum(sorted(set().union(*distinct))))


def _groups(text: pl.DataFrame) -> pl.DataFrame:
    varied = [
        column for column in text if column.name in (*GROUPS, *SYSTEMS) and column.n_unique() > 1
    ]
    for column in varied:
        values = column.unique().sort()
        if column.name in SYSTEMS or values.str.to_lowercase().is_in(STAGES).sum() > 1:
            raise BenchError(
                f"its column '{column.name}' mixes {some(values, 3)}, which one figure should not "
                "pool. Give each its own file."
            )
    return pl.DataFrame(varied)


def _is_header(table: Table) -> bool:
    names = set(table.names)
    if not names.isdisjoint((*SCORES, *DISTANCES)):
        return not has_points(table)
    sides = [name for name in names if EITHER_SIDE.fullmatch(name)]
    has_sides = len(sides) == 2 or not (
        names.isdisjoint(SIDES["image"]) or names.isdisjoint(SIDES["template"])
    )
    return has_sides and not names.isdisjoint(LABELS) and not names & {"x", "y"}


def _refuse_decisions(name: str, by_score: Mask) -> None:
    if np.count_nonzero(np.diff(by_score)) == 1:
        raise BenchError(
            f"its column '{name}' follows from the scores, and so may be the model's decision. "
            "Call the true labels 'label'."
        )


def _read_headed(table: Table) -> PairList:
    table = replace(table, names=["fold" if FOLD.fullmatch(n) else n for n in table.names])
    places = {role: table.first_of(names) for role, names in SIDES.items()}
    has_probes = places["image"] is not None
    either = [place for place, name in enumerate(table.names) if EITHER_SIDE.fullmatch(name)]
    if len(either) == 2 and not has_probes:
        places["template"], places["image"] = either
    places |= {name: table.first_of([name]) for name in (*GROUPS, *SYSTEMS)}
    if has_probes and places["template"] is None:  # in speaker recognition, a model is enrolled
        places["template"], places["model"] = places["model"], None
    labels = [name for name in LABELS if name in table.names]
    scores = [name for name in (*SCORES, *DISTANCES) if name in table.names]
    if len(scores) > 1 and scores[0] != "score" or len(labels) > 1 and labels[0] != "label":
        raise BenchError(
            f"has the columns {some([*scores, *labels], 6)}. Call those to use 'score' and 'label'."
        )
    places["label"] = table.first_of(labels)
    text = {role: place for role, place in places.items() if place is not None}
    cells = table.read(text, [table.place(name) for name in scores[:1]])
    names = pl.DataFrame([cells.text[role] for role in SIDES if role in text])
    for column in names.select(pl.col("^(reference|probe)$")):
        if (blank := column == "").any():
            raise BenchError(f"line {cells.lines[blank.arg_true()[0]]} names no subject.")
    for column in names:  # pandas writes 3.0 for 3 in a column that has gaps
        if column.str.ends_with(".0").any():
            names = names.with_columns(column.str.replace(r"^(\d+)\.0$", "$1"))
    values = cells.numbers[:, 0] if scores else None
    genuine = genuine_pairs(cells.text["label"]) if labels else None
    if values is not None and genuine is not None and labels[0] in MAY_BE_DECISIONS:
        _refuse_decisions(labels[0], genuine[np.argsort(values)])
    return PairList(
        names,
        values,
        genuine,
        has_probes,
        are_distances=bool(scores) and scores[0] in DISTANCES,
        groups=_groups(cells.text),
    )


def _numbers(cells: pl.Series, lines: pl.Series) -> Floats:
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls():
        unread = values.is_null() & ~cells.str.to_lowercase().is_in(NOT_A_NUMBER)
        if unread.any():
            row = unread.arg_true()[0]
            raise BenchError(
                f"line {lines[row]}: expected a number, found '{cells[row][:40]}'. Start a title "
                "or header line with #. For predictions, add --protocol or --truth."
            )
    return values.to_numpy()


def _kinds(columns: list[pl.Series]) -> tuple[list[int], list[int]]:
    """The places of the columns that could be the score, and of those that could be the label."""
    numbers, fractions, labels = [], [], []
    for place, column in enumerate(columns):
        sample = column.gather_every(max(1, len(column) // _SAMPLE))
        values = sample.cast(pl.Float64, strict=False)
        if label_meanings(sample) and len(set((label_meanings(column) or {}).values())) == 2:
            labels.append(place)
        elif (
            values.null_count() <= len(sample) / 2
            or sample.str.to_lowercase().is_in(NOT_A_NUMBER).any()
        ):
            numbers.append(place)
            if (values.fill_nan(0) % 1 != 0).any():
                fractions.append(place)
    return fractions or numbers, labels


def _is_bobs(columns: list[pl.Series], scores: list[int], labels: list[int]) -> bool:
    """`claimed_id [model] real_id probe score`, unless a column is a label or an index."""
    if len(columns) not in (4, 5) or len(columns) - 1 not in scores or len(labels) == 1:
        return False
    claimed, real, probe = (
        set(columns[place].head(50 * _SAMPLE).unique()) for place in (0, -3, -2)
    )
    is_index = len(claimed) == min(len(columns[0]), 50 * _SAMPLE) > 4 * len(real) - 1
    return not is_index and not (probe == real != claimed and len(real) > 1)


def _read_bare(file: TableFile, options: ReadOptions) -> PairList:
    *columns, lines = bare_lists.fields(file).get_columns()
    scores, labels = _kinds(columns)
    if len(columns) == 1:
        return PairList(scores=_numbers(columns[0], lines))
    if (
        len(columns) == 2
        and labels == [0, 1]
        or len(columns) == 2
        and not labels
        and label_meanings(columns[0])
    ):  # by bob's definition
        scores, labels = [1], [0]
    elif _is_bobs(columns, scores, labels):
        roles = {"reference": 0, "probe": -3, "image": -2} | (
            {"template": 1} if len(columns) == 5 else {}
        )
        names = pl.DataFrame({role: columns[place] for role, place in roles.items()})
        return PairList(names, _numbers(columns[-1], lines), has_probes=True)
    if len(columns) == 3 and len(labels) == 1 and len(scores) == 2:  # numbered images, no scores
        scores = []
    others = [column for place, column in enumerate(columns) if place not in (*scores, *labels)]
    if len(scores) > 1 or len(labels) > 1 or len(others) > 2 or not (scores or labels):
        raise BenchError(
            f"has {len(columns)} columns and no header, and nothing tells which is which. Describe "
            f"them with {options.columns_flag}, such as '_,reference_subject,probe_subject,score' "
            "or 'a,b,score,label'. For predictions, add --protocol or --truth."
        )
    return PairList(
        pl.DataFrame({"template": others[0], "image": others[1]} if len(others) == 2 else {}),
        _numbers(columns[scores[0]], lines) if scores else None,
        genuine_pairs(columns[labels[0]]) if labels else None,
    )


def _is_lfws(file: TableFile) -> bool:
    first, second, *_ = [text for _, text in file.lines()] + ["", ""]
    has_sizes = re.fullmatch(r"\s*\d+(\s+\d+)?\s*", first)
    return bool(has_sizes and re.fullmatch(r"\s*\S*[^\d\s.]\S*\s+\d+\s+\d+\s*", second))


def _read_lfw(file: TableFile) -> PairList:
    """The number of sets and their size; then `name n1 n2` or `name1 n1 name2 n2` on each line."""
    sizes, *rows = filter(None, map(str.split, file.data.decode().splitlines()))
    sets, size = (1, *map(int, sizes))[-2:]
    if len(rows) != 2 * sets * size:
        raise BenchError(f"promises {2 * sets * size:,} pairs, and has {len(rows):,}.")
    pairs = []
    for row in rows:
        cells = [*row[:2], row[0], *row[2:]] if len(row) == 3 else row
        if len(cells) != 4 or not (cells[1] + cells[3]).isdecimal():
            raise BenchError(f"expected LFW's 'name n1 n2' or 'name1 n1 name2 n2', found {row}.")
        first, second = (f"{name}/{name}_{number:0>4}" for name, number in (cells[:2], cells[2:]))
        pairs.append((cells[0], cells[2], first, second))
    names = pl.DataFrame(pairs, ["reference", "probe", "template", "image"], orient="row")
    folds = pl.DataFrame({"fold": np.arange(len(rows)) // (2 * size) + 1}).cast(pl.String)
    return PairList(names, groups=_groups(folds))


def read_pairs(path: files.PathLike, options: ReadOptions) -> PairList:
    with located(path):
        if Path(path).suffix.lower() in (".json", ".jsonl", ".npz", ".mat", ".npy", ".xml", ".pt"):
            raise BenchError("carries no labels of its own. Add --protocol or --truth.")
        file = TableFile(path)
        if table := file.described(options) if options.columns else file.find(_is_header):
            listed = _read_headed(table)
        else:
            listed = _read_lfw(file) if _is_lfws(file) else _read_bare(file, options)
        listed = replace(listed, names=_as_enum(listed.names))
        if {"reference", "probe"} <= set(listed.names.columns):
            same = (listed.names["reference"] == listed.names["probe"]).to_numpy()
            if listed.genuine is not None and (odd := listed.genuine != same).any():
                raise BenchError(f"the label of pair {odd.argmax() + 1} contradicts its subjects.")
            return replace(listed, genuine=same)
    return listed


def _lists_faces(table: Table) -> bool:
    return bool(face_columns(table.names)) or (has_points(table) and not _is_header(table))


def lists_pairs(source: object, options: ReadOptions) -> bool:
    """Whether a file is a list of pairs, as opposed to one of faces or embeddings."""
    if not isinstance(source, str | Path) or not Path(source).is_file():
        return False
    with containers.unpacked(source) as path:
        with located(source):
            if path.is_dir() or not containers.is_flat_table(path):
                return False
        file = TableFile(path, head=1 << 20)
        if options.columns:
            return _is_header(file.described(options))
        if table := file.find(lambda table: _lists_faces(table) or _is_header(table)):
            return not _lists_faces(table)
        if _is_lfws(file):
            return True
    rows = [re.split(r"[\s,;|]+", text.strip()) for _, text in file.lines() if text[0] != "#"]
    return bool(rows) and all(len(row) in (3, 4) and _has_two_images(row) for row in rows)


def _has_two_images(row: list[str]) -> bool:
    """Two names, or in a row of three numbers, two whole ones."""
    names = [cell for cell in row if not is_number(cell) and cell.lower() not in WORDS]
    return len(names) == 2 or (not names and len(row) == 3 and sum(map(str.isdecimal, row)) >= 2)


def _has_index_header(path: files.PathLike, file: TableFile) -> bool:
    """pandas heads an unnamed column `0`, which could also be a score."""
    lines = [text.strip() for _, text in file.lines()]
    if (
        lines[:1] == ["0"]
        and len(lines) > 2
        and all(re.search(r"[.e]", line) for line in lines[1:])
    ):
        raise BenchError(
            f"{path}: its first line, 0, may be pandas' header or a score. Delete it, or write 0.0."
        )
    return lines[:1] == [",0"]


def read_scores(path: files.PathLike, options: ReadOptions) -> PairList:
    """A list whose pairs are all genuine, or all impostors."""
    if Path(path).suffix.lower() == ".npy":
        return PairList(scores=numeric(load_npy(Path(path)), str(path)).astype(np.float64).ravel())
    with located(path):
        file = TableFile(path)
        if options.columns:
            return _read_headed(file.described(options))
        if _has_index_header(path, file):
            return _read_headed(next(file.candidates()).headed(["", "score"]))
        if table := file.find(_is_header):
            return _read_headed(table)
        *columns, lines = bare_lists.fields(file).get_columns()
        scores, labels = _kinds(columns)
        if len(scores := scores or labels) > 1 or (len(columns) == 2 and _is_split_number(columns)):
            raise BenchError(
                "has several columns that could be the score, or a decimal comma such as '0,957'. "
                f"Write one score a line with a decimal point, or pass {options.columns_flag}, "
                "such as 'score,_,_'."
            )
        return PairList(scores=_numbers(columns[scores[0] if scores else -1], lines))


def _is_split_number(columns: list[pl.Series]) -> bool:
    return all(column.str.contains(r"^-?\d+$").all() for column in columns)

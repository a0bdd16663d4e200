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
from faceland_bench.formats.headers import TableFile, is_number
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.point_columns import has_points
from faceland_bench.formats.tables import NOT_A_NUMBER, Table
from faceland_bench.metrics.arrays import Floats, Mask, numeric

_SCORES = ("score", "scores", "similarity", "sim", "cosine", "cosine_similarity", "match_score")
_DISTANCES = ("distance", "distances", "dist")
_LABELS = (
    "label", "labels", "genuine", "is_genuine", "same", "is_same", "issame", "same_person",
    "match", "is_match", "mated", "target", "targettype", "ground_truth", "gt", "y_true",
)  # fmt: skip
_SIDES = {
    "reference": (
        "bio_ref_subject_id", "claimed_id", "reference_subject", "gallery_subject", "subject_a",
        "subject1", "subject_1",
    ),
    "probe": (
        "probe_subject_id", "real_id", "probe_subject", "subject_b", "subject2", "subject_2",
    ),
    "template": (
        "bio_ref_template_id", "bio_ref_key", "bio_ref_reference_id", "model_label", "reference",
        "reference_id", "gallery", "gallery_id", "enrol", "enroll", "enrolled", "modelid",
    ),
    "image": (
        "probe_template_id", "probe_key", "probe_reference_id", "key", "test_label", "probe",
        "probe_id", "query", "test", "segmentid",
    ),
}  # fmt: skip
_EITHER_SIDE = re.compile(r"(|img|image|file|path|id|name|face)_?([12abxy]|left|right)(_path)?")
_GROUPS = ("fold", "group", "set", "split", "subset", "condition", "protocol")
_SYSTEMS = ("system", "method", "algorithm", "matcher")
_STAGES = ("train", "dev", "val", "eval", "test", "world")
_WORDS = dict.fromkeys(
    ("true", "yes", "genuine", "target", "tgt", "same", "match", "mated", "client", "positive"),
    True,
) | dict.fromkeys(
    (
        "false", "no", "impostor", "imposter", "imp", "nontarget", "different", "diff",
        "mismatch", "nonmatch", "nonmated", "negative",
    ),
    False,
)  # fmt: skip
_SAMPLE = 2000


@dataclass(frozen=True)
class PairList:
    names: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Whichever it has of the `reference` and `probe` subject, and their `template` and `image`."""
    scores: Floats | None = None
    genuine: Mask | None = None
    has_probes: bool = False
    """Whether the list says which side is the probe, as ranks need."""
    are_distances: bool = False
    groups: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Columns that divide the pairs, such as `fold`."""


def _meanings(texts: pl.Series) -> dict[str, bool] | None:
    """Which of a column's values mean a genuine pair, if all of them are labels."""
    found, numbers = {}, set()
    for text in texts.unique().head(50):
        if (word := re.sub(r"[\s_-]", "", text.lower())) in _WORDS:
            found[text] = _WORDS[word]
        elif re.fullmatch(r"[-+]?[01](\.0*)?(e\+?0+)?", text):
            found[text] = float(text) == 1
            numbers.add(float(text))
        else:
            return None
    return None if numbers >= {0, -1} else found


def _genuine(texts: pl.Series) -> Mask:
    if (meanings := _meanings(texts)) is None or len(meanings) < texts.n_unique():
        raise BenchError(
            "a label is 1 (genuine) and either 0 or -1 (impostor), or a word such as target and "
            f"nontarget. Found {some(texts.unique(maintain_order=True), 4)}."
        )
    return texts.is_in([text for text, is_genuine in meanings.items() if is_genuine]).to_numpy()


def _groups(text: pl.DataFrame) -> pl.DataFrame:
    varied = [
        column for column in text if column.name in (*_GROUPS, *_SYSTEMS) and column.n_unique() > 1
    ]
    for column in varied:
        values = column.unique().sort()
        if column.name in _SYSTEMS or values.str.to_lowercase().is_in(_STAGES).sum() > 1:
            raise BenchError(
                f"its column '{column.name}' mixes {some(values, 3)}, which one figure should not "
                "pool. Give each its own file."
            )
    return pl.DataFrame(varied)


def _is_header(table: Table) -> bool:
    names = set(table.names)
    if not names.isdisjoint((*_SCORES, *_DISTANCES)):
        return not has_points(table)
    sides = [name for name in names if _EITHER_SIDE.fullmatch(name)]
    has_sides = len(sides) == 2 or not (
        names.isdisjoint(_SIDES["image"]) or names.isdisjoint(_SIDES["template"])
    )
    return has_sides and not names.isdisjoint(_LABELS) and not names & {"x", "y"}


def _read_headed(table: Table) -> PairList:
    places = {role: table.first_of(names) for role, names in _SIDES.items()}
    has_probes = places["image"] is not None
    either = [place for place, name in enumerate(table.names) if _EITHER_SIDE.fullmatch(name)]
    if len(either) == 2 and not has_probes:
        places["template"], places["image"] = either
    places |= {name: table.first_of([name]) for name in (*_GROUPS, *_SYSTEMS)}
    labels = [name for name in _LABELS if name in table.names]
    scores = [name for name in (*_SCORES, *_DISTANCES) if name in table.names]
    if len(scores) > 1 and scores[0] != "score" or len(labels) > 1 and labels[0] != "label":
        raise BenchError(
            f"has the columns {some([*scores, *labels], 6)}. Call those to use 'score' and 'label'."
        )
    places["label"] = table.first_of(labels)
    text = {role: place for role, place in places.items() if place is not None}
    cells = table.read(text, [table.place(name) for name in scores[:1]])
    names = pl.DataFrame([cells.text[role] for role in _SIDES if role in text])
    for column in names.select(pl.col("^(reference|probe)$")):
        if (blank := column == "").any():
            raise BenchError(f"line {cells.lines[blank.arg_true()[0]]} names no subject.")
    return PairList(
        names,
        cells.numbers[:, 0] if scores else None,
        _genuine(cells.text["label"]) if labels else None,
        has_probes,
        are_distances=bool(scores) and scores[0] in _DISTANCES,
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
        if _meanings(sample) and len(set((_meanings(column) or {}).values())) == 2:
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
        and _meanings(columns[0])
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
        _genuine(columns[labels[0]]) if labels else None,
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
        if {"reference", "probe"} <= set(listed.names.columns):
            same = (listed.names["reference"] == listed.names["probe"]).to_numpy()
            if listed.genuine is not None and (odd := listed.genuine != same).any():
                raise BenchError(f"the label of pair {odd.argmax() + 1} contradicts its subjects.")
            return replace(listed, genuine=same)
    return listed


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
        if file.find(_is_header) or _is_lfws(file):
            return True
    rows = [re.split(r"[\s,;|]+", text.strip()) for _, text in file.lines() if text[0] != "#"]
    named = (
        sum(not is_number(cell) and cell.lower() not in _WORDS for cell in row) for row in rows
    )
    is_narrow = bool(rows) and all(len(row) in (3, 4) for row in rows)
    return is_narrow and (all(count == 2 for count in named) or bool(file.find(_has_bare_label)))


def _has_bare_label(table: Table) -> bool:
    """Numbered images, as in `12 57 1`."""
    cells = table.header
    return (
        table.first_line == 2
        and len(cells) == 3
        and all(c.isdecimal() or c.lower() in _WORDS for c in cells)
    )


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

"""The layouts of a table of faces: wide or long, with a header or in a dataset's own form."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from faceland_bench import files, schemes
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats import column_lists
from faceland_bench.formats.face_list import FaceList
from faceland_bench.formats.face_tables import (
    FaceTable,
    has_id,
    read_faces,
    text_columns,
    with_visibility,
)
from faceland_bench.formats.headers import TableFile, counts_columns, is_number
from faceland_bench.formats.options import ReadOptions
from faceland_bench.formats.point_columns import has_points
from faceland_bench.formats.point_names import point_order
from faceland_bench.formats.submission import ID_NAMES, blank, face_ids
from faceland_bench.formats.tables import Table

Wanted = tuple[str, ...] | None

_POINT_KEYS = (
    "point", "landmark", "keypoint", "part", "bodypart", "point_id", "landmark_id", "keypoint_id",
    "point_name", "landmark_name", "point_index", "landmark_index", "idx", "node",
)  # fmt: skip
_VAGUE_POINT_KEYS = ("label", "name")
_FACE_KEYS = ("fold", "face", "face_id", "face_index", "instance")
_WFLW = (
    "xy*98,face_left,face_top,face_right,face_bottom,"
    "pose,expression,illumination,make_up,occlusion,blur,id"
)
# 140 numbers are as often a box and 68 points as they are 70 points.
_BARE_COUNTS = {scheme.count for scheme in schemes.SCHEMES.values()} - {70}


def _is_long(table: Table) -> bool:
    return {"x", "y"} <= set(table.names) and not has_points(table)


def _repeating_column(table: Table, image: int) -> int | None:
    """A column that has the same values in every image, once each, can only name the points."""
    places = [place for place, name in enumerate(table.names) if name not in ("x", "y", "z")]
    rows = table.read({str(place): place for place in places}).text
    images = rows[str(image)].n_unique()
    found = [
        place
        for place in places
        if 1 < images < len(rows) == images * rows[str(place)].n_unique()
        and place != image
        and rows.n_unique([str(image), str(place)]) == len(rows)
    ]
    if len(found) > 1:
        names = some(table.header[place] for place in found)
        raise BenchError(f"either of {names} could name the points. Call one of them 'point'.")
    return found[0] if found else None


def _read_long(table: Table, wanted: Wanted, scheme: str | None) -> FaceTable:
    """A row for each point. Without a column that names them, their order is that of the rows."""
    image = table.first_of(name for name in (*ID_NAMES, "label") if name != "name")
    if image is None:
        raise BenchError("has a row for each point, but no column 'id' with its image.")
    point = table.first_of(
        name for name in (*_POINT_KEYS, *_VAGUE_POINT_KEYS) if name != table.names[image]
    )
    point = _repeating_column(table, image) if point is None else point
    flags = [table.place(name) for name in ("v", "visibility") if name in table.names][:1]
    places = [table.place("x"), table.place("y")]
    keys = {"id": image, "point": point} | {k: table.first_of([k]) for k in _FACE_KEYS}
    text = {name: place for name, place in keys.items() if place is not None}
    others = text_columns(table, {*places, *flags, *text.values()}, wanted)
    cells = table.read(others | text, flags, points=places)
    rows = pl.DataFrame([*cells.text, pl.Series("_line", cells.lines)])
    if table.names[image] == "label":  # Fiji adds the selection's name to the image's
        rows = rows.with_columns(pl.col("id").str.replace(r"(\.\w{3,4}):.*", "$1"))
    face = [name for name in ("id", *_FACE_KEYS) if name in rows.columns]
    if point is None:
        if rows.select(pl.len().over(face).n_unique()).item() > 1:
            raise BenchError("its images have unequal numbers of rows. Add a column 'point'.")
        rows = rows.with_columns(point=pl.int_range(pl.len()).over(face).cast(pl.String))
    rows = rows.with_columns(pl.col("point").str.to_lowercase())
    if len(twice := rows.filter(pl.struct(*face, "point").is_duplicated())):
        raise BenchError(
            f"{twice['id'][0]} has point {twice['point'][0]} twice. If it has several faces, "
            "number them in a column 'face'."
        )
    rows = rows.with_columns(_face=pl.col("_line").min().over(face).rank("dense") - 1)
    names = rows["point"].unique(maintain_order=True).to_list()
    at = rows["_face"].to_numpy(), rows["point"].cast(pl.Enum(names)).to_physical().to_numpy()
    values = blank(at[0].max() + 1, (len(names), cells.numbers.shape[1]))
    values[at] = cells.numbers
    points = values[..., :2].copy()
    hidden = with_visibility(points, values[..., 2:].reshape(len(values), -1), wanted is None)
    is_regular = np.array_equal(at[1], np.arange(len(rows)) % len(names))
    order, unknown = point_order(names, points, scheme, is_regular)
    constant = [n for n in others if rows.n_unique(["_face", n]) == len(points) and n != "point"]
    kept = dict.fromkeys(["id", *constant, *({"fold"} & set(face))])
    faces = rows.unique("_face", keep="first", maintain_order=True).select(*kept)
    if set(face) - {"id", "fold"}:
        faces = faces.with_columns(image="id", id=face_ids(faces["id"]))
    hidden = None if hidden is None else hidden[:, order]
    return FaceTable(faces, points[:, order], hidden, None, None, unknown)


def _read_deeplabcut(file: TableFile, axes: Table, scheme: str | None) -> FaceTable:
    """Its header has a row of body parts over one of axes, and a path may fill several cells."""
    parts = file.find(lambda table: table.names[:1] == ["bodyparts"])
    animals = file.find(lambda table: table.names[:1] == ["individuals"])
    if parts is None or (animals and len(set(animals.names[1:]) - {""}) > 1):
        raise BenchError("expected DeepLabCut's row 'bodyparts', for one individual.")
    folders = [f"folder{place}" for place in range(axes.names.index("x") - 1)]
    pairs = list(zip(parts.names, axes.names, strict=False))[len(folders) + 1 :]
    names = [*folders, "id", *(f"{part}_{axis}" if axis else "" for part, axis in pairs)]
    faces = read_faces(axes.headed(names), tuple(folders), scheme)
    return replace(faces, text=faces.text.select(id=pl.concat_str(*folders, "id", separator="/")))


def _is_retinaface(file: TableFile) -> bool:
    first, second, *_ = [text for _, text in file.lines()] + ["", ""]
    is_name = re.fullmatch(r"#\s*\S.*\.(jpe?g|png|bmp|tiff?)\s*", first, re.IGNORECASE)
    return bool(is_name) and len(second.split()) == 20


def _read_retinaface(file: TableFile) -> FaceTable:
    """`# image`, then for each face a box, five points with a flag (1 for hidden), and its blur."""
    faces, image = FaceList(), ""
    for number, line in enumerate(file.data.decode().splitlines(), 1):
        if line.startswith("#"):
            image = line[1:].strip()
        elif cells := line.split():
            if len(cells) != 20 or not all(map(is_number, cells)):
                raise BenchError(f"line {number}: expected RetinaFace's 20 numbers.")
            left, top, width, height, *rest = map(float, cells)
            points = [
                rest[at : at + 2] if rest[at + 2] >= 0 else [np.nan] * 2 for at in range(0, 15, 3)
            ]
            hidden = [point for point in range(5) if rest[3 * point + 2] == 1]
            faces.add(image, points, (left, top, left + width, top + height), hidden=hidden)
    rows = faces.predictions()
    text = pl.DataFrame({"id": rows.ids, "image": rows.images})
    return FaceTable(text, rows.values if rows.values.size else None, rows.hidden, None, rows.boxes)


def _is_wflw(cells: list[str]) -> bool:
    return len(cells) == 207 and all(map(is_number, cells[:-1])) and not is_number(cells[-1])


def _is_bare(table: Table) -> bool:
    cells = table.header
    return _is_wflw(cells) or (len(cells) > 4 and bool(cells[0]) and all(map(is_number, cells[1:])))


def _without_header(file: TableFile, options: ReadOptions) -> Table:
    """A row of bare coordinates is an id and x, y pairs, if it has as many as a scheme."""
    table = file.find(lambda table: counts_columns(table.header) or _is_bare(table))
    flag = options.columns_flag
    if table is None:
        fix = f"A list without a header can be described with {flag}, such as 'id,_*4,xy*5'."
        raise file.refusal("a header line with id,x0,y0,x1,y1,…", fix)
    if _is_wflw(table.header):
        return table.from_this_line(column_lists.expanded(_WFLW))
    count = max((place for place, cell in enumerate(table.header) if cell), default=0)
    count = count or len(table.header) - 1
    counts = _BARE_COUNTS | ({schemes.named(options.scheme).count} if options.scheme else set())
    if count % 2 or count // 2 not in counts:
        raise BenchError(
            f"has no header, and {count} numbers after each name, which are not the x, y pairs of "
            f"a known scheme. Describe its columns with {flag}: 'id,_*4,xy*5' skips four numbers "
            "before five pairs, and 'id,x*5,y*5,_*4' has all x, all y, and four numbers to skip."
        )
    names = column_lists.expanded(f"id,xy*{count // 2}") + [""] * (len(table.header) - count - 1)
    return table.headed(names) if counts_columns(table.header) else table.from_this_line(names)


def _with_row_names(file: TableFile, table: Table) -> Table:
    """CelebA's list, like R's tables, has no heading over its names."""
    if not has_id(table) and len(file.row_after(table)) == len(table.names) + 1:
        return table.headed(["id", *table.header])
    return table


def read_face_table(
    path: files.PathLike,
    options: ReadOptions,
    wanted: Wanted,
    lists_images: Callable[[list[str]], bool] = lambda names: False,
) -> FaceTable:
    """`wanted` is as for `read_faces`. `lists_images` accepts headers that have no points."""

    def is_header(table: Table) -> bool:
        is_deeplabcut = table.names[:1] == ["coords"] and "x" in table.names
        return is_deeplabcut or has_points(table) or _is_long(table) or lists_images(table.names)

    with located(path):
        file = TableFile(path)
        if options.columns:
            table = file.described(options)
        elif _is_retinaface(file):
            return _read_retinaface(file)
        elif found := file.find(is_header):
            if found.names[0] == "coords":
                return _read_deeplabcut(file, found, options.scheme)
            table = _with_row_names(file, found)
        else:
            table = _without_header(file, options)
        if _is_long(table) and not _is_list_of_images(table, lists_images):
            return _read_long(table, wanted, options.scheme)
        faces = read_faces(table, wanted, options.scheme)
    return (
        replace(faces, text=_with_decimal_points(faces.text)) if table.separator != "," else faces
    )


def _is_list_of_images(table: Table, lists_images: Callable[[list[str]], bool]) -> bool:
    """A manifest may have groups called x and y. Then, unlike a list of points, no id repeats."""
    if not lists_images(table.names) or not set(table.names).isdisjoint(_POINT_KEYS):
        return False
    place = table.first_of(ID_NAMES) or 0
    return table.read({"id": place}).text["id"].is_unique().all()


def _with_decimal_points(text: pl.DataFrame) -> pl.DataFrame:
    groups = pl.exclude("id", "image", "subject", "path")
    return text.with_columns(groups.str.replace(r"^(-?\d+),(\d+)$", "$1.$2"))

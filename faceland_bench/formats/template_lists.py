"""The list that says which images make up each template of a trial list."""

from pathlib import Path

import polars as pl

from faceland_bench import files
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats import bare_lists
from faceland_bench.formats.headers import TableFile
from faceland_bench.formats.submission import ID_NAMES
from faceland_bench.formats.tables import Table, is_blank

TEMPLATE_NAMES = ("template", "template_id", "tid")
MEDIA_NAMES = ("media", "media_id", "mid", "sighting_id")


def _is_header(table: Table) -> bool:
    return not (
        set(table.names).isdisjoint(TEMPLATE_NAMES) or set(table.names).isdisjoint(ID_NAMES)
    )


def _columns(file: TableFile) -> pl.DataFrame:
    if table := file.find(_is_header):
        roles = {"id": ID_NAMES, "template": TEMPLATE_NAMES, "media": MEDIA_NAMES}
        places = {role: table.first_of(names) for role, names in roles.items()}
        return table.read({role: at for role, at in places.items() if at is not None}).text
    fields = bare_lists.fields(file).drop("line")
    numbers = fields.select(pl.all().str.contains(r"^\d+$").all()).row(0)
    if numbers != (False, True, True):
        raise file.refusal(
            "a header with id, template and optionally media, or IJB's rows of an image's name and "
            "two numbers"
        )
    return fields.rename(dict(zip(fields.columns, ("id", "template", "media"), strict=True)))


def read_templates(path: files.PathLike) -> pl.DataFrame:
    """Sorted rows of an image's `id`, its `template`, and a number for its medium (`media`).

    An image may be in several templates. One with no medium is a medium of its own, and one with
    no template is a template of its own, under its id.
    """
    path = Path(path, "manifest.csv") if Path(path).is_dir() else path
    with located(path):
        table = _columns(TableFile(path))
        if (table["id"] == "").any():
            raise BenchError("a row has no id.")
        if "media" not in table.columns:
            table = table.with_columns(media=pl.lit(""))
        # pandas writes 3.0 for 3 in a column that has gaps.
        template = pl.col("template").str.replace(r"^(\d+)\.0$", "$1")
        table = table.with_columns(
            template=pl.when(is_blank(template)).then("id").otherwise(template)
        )
        table = table.unique().sort("template", "id").with_row_index("row")
        if (twice := table.filter(pl.struct("template", "id").is_duplicated())).height:
            raise BenchError(f"gives {some(twice['id'].unique())} two media in one template.")
    first_of_medium = pl.col("row").min().over("template", "media")
    media = pl.when(is_blank(pl.col("media"))).then("row").otherwise(first_of_medium)
    return table.select("id", "template", media=media.cast(pl.Int64))

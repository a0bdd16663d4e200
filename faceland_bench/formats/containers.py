"""Archives, workbooks and Parquet, opened within the limits on what they unpack to."""

import gzip
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from faceland_bench import files
from faceland_bench.binary_files import MAX_NUMBERS, check_inflation, check_zip_inflation, parsing
from faceland_bench.errors import BenchError, needs_extra, some

ARCHIVES, WORKBOOKS = (".gz", ".zip"), (".xlsx", ".xlsm")
TEXT_TABLES = (
    ".csv",
    ".tsv",
    ".txt",
    ".tab",
    ".lst",
    ".list",
    ".scores",
    ".trials",
    ".pairs",
    ".out",
    "",
)
TABLES = (*TEXT_TABLES, *WORKBOOKS, ".parquet")
MAX_MEMBERS = 1_000_000


def _gunzip(path: Path, folder: Path) -> Path:
    with parsing("gzip"), gzip.open(path) as packed, (folder / path.stem).open("wb") as plain:
        while block := packed.read(1 << 20):
            check_inflation(path, plain.tell() + len(block))
            plain.write(block)
    return folder / path.stem


def _check_members(path: Path, archive: zipfile.ZipFile) -> None:
    check_zip_inflation(path, archive)
    if len(archive.infolist()) > MAX_MEMBERS:
        raise BenchError(f"holds over {MAX_MEMBERS:,} files, which is the limit.")


def _unzip(path: Path, folder: Path) -> Path:
    with parsing("zip"), zipfile.ZipFile(path) as archive:
        _check_members(path, archive)
        archive.extractall(folder)
    names = files.walk(folder)
    return folder / names[0] if len(names) == 1 else folder


@contextmanager
def unpacked(path: files.PathLike) -> Iterator[Path]:
    """The file or the folder inside an archive. Any other path is given as it is."""
    path = Path(path)
    if path.suffix.lower() not in ARCHIVES or not path.is_file():
        yield path
        return
    files.check_size(path, path.stat().st_size)
    files.note_input(path)
    with tempfile.TemporaryDirectory() as folder:
        try:
            inner = (_gunzip if path.suffix.lower() == ".gz" else _unzip)(path, Path(folder))
            if inner.suffix.lower() in (*ARCHIVES, ".tar"):
                raise BenchError("holds another archive. Unpack it, or use one .zip file.")
            yield inner
        except BenchError as error:
            raise BenchError(str(error).replace(folder, str(path))) from error


def read_parquet(path: Path) -> pl.DataFrame:
    with parsing("Parquet"):
        table = pl.scan_parquet(files.read_bytes(path))
        rows, first = table.select(pl.len()).collect().item(), table.head(100).collect()
        numbers = rows * max(first.width, first.estimated_size() // (8 * max(1, len(first))))
        if numbers > MAX_NUMBERS:
            raise BenchError(f"unpacks to over {MAX_NUMBERS:,} numbers, which is the limit.")
        return table.collect()


def _workbook_as_csv(path: Path) -> bytes:
    with needs_extra("formats"):
        import fastexcel

    with parsing("Excel"), zipfile.ZipFile(path) as archive:
        _check_members(path, archive)
        book = fastexcel.read_excel(files.read_bytes(path))
        sheets = [book.load_sheet(n, header_row=None, dtypes="string") for n in book.sheet_names]
        if len(filled := [sheet for sheet in sheets if sheet.height]) != 1:
            names = some((sheet.name for sheet in filled), 5)
            raise BenchError(f"expected one sheet with a table, found {names or 'none'}.")
        return filled[0].to_polars().write_csv(include_header=False, separator="\t").encode()


def table_text(path: files.PathLike, head: int = -1) -> bytes:
    """A table in any container as UTF-8 text, with a line feed ending each line.

    `head` says that only so many of the first bytes are needed.
    """
    with unpacked(path) as inner:
        if inner.suffix.lower() in WORKBOOKS:
            return _workbook_as_csv(inner)
        if inner.suffix.lower() == ".parquet":
            with parsing("Parquet"):
                table = read_parquet(inner).cast({pl.Float32: pl.Float64})
                return table.write_csv(separator="\t").encode()
        data = files.read_bytes(inner, head=head)
        if len(data) == head and not data.isascii():  # it may be cut within a character
            data = files.read_bytes(inner)
        data = files.as_utf8(data, path)
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def is_flat_table(path: Path) -> bool:
    """Whether a file has rows of plain cells, and not lists in its cells or another form."""
    if path.suffix.lower() == ".parquet":
        with parsing("Parquet"), path.open("rb") as file:
            return not any(kind.is_nested() for kind in pl.read_parquet_schema(file).values())
    return path.suffix.lower() in TABLES

"""The Face Research Lab London Set, for landmark work only: its consent omits recognition."""

from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError
from faceland_bench.formats import point_files

_FIVE = [0, 1, 55, 87, 93]
_NEUTRAL_FRONT = common.NAME + r"((\d{3})_03)\.\w+$"


def read(source: Path, options: ImportOptions) -> Imported:
    names = files.walk(source)
    names = [name for name in names if "neutral_front/" in name] or names
    pictures = common.preferred(common.images_in(names))
    paths = {match[1]: name for name, match in common.found(_NEUTRAL_FRONT, pictures)}
    rows = []
    for name, match in common.found(_NEUTRAL_FRONT, (n for n in names if n.endswith(".tem"))):
        points = point_files.read_many(source, [name]).reshape(-1, 2)
        if len(points) != 189:
            raise BenchError(f"{name}: expected 189 points, found {len(points)}.")
        row = {"id": match[1], "subject": match[2], "modality": "visible", "points": points[_FIVE]}
        rows.append(row | {"path": paths.get(match[1], "")})
    manifest = common.from_rows(source, rows, "files such as 001_03.tem")
    common.expect("portraits", 102, len(manifest))
    return Imported(manifest)


DATASET = Dataset(
    "Face Research Lab London Set (DeBruine and Jones 2017)",
    "Clone github.com/debruine/webmorphR.stim; the set is in inst/neutral_front.",
    read,
)

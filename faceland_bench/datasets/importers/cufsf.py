"""CUFSF: a sketch for each of 1,194 FERET photos."""

from collections import Counter
from pathlib import Path
from typing import Any

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError, some
from faceland_bench.formats import point_files

_NAME = common.NAME + r"((\d{5})([a-z]{2}\d{3}[a-z]?_\d{6})?)(\.\w+)+$"


def read(source: Path, options: ImportOptions) -> Imported:
    names = files.walk(source)
    marks = (name for name in names if name.lower().endswith((".3pts", ".pos")))
    eyes = {match[1].lower(): name for name, match in common.found(_NAME, marks)}
    wanted = set()
    for name in names:
        if name.lower().endswith("feret_filenames.txt"):
            wanted |= {
                line.partition(".")[0] for line in files.read_text(source / name).lower().split()
            }
    rows: dict[str, dict[str, Any]] = {}
    for name, match in common.found(_NAME, common.preferred(common.images_in(names))):
        key, modality = match[1].lower(), "photo" if match[3] else "sketch"
        if modality == "photo" and wanted and key not in wanted:
            continue
        if key in rows and point_files.stem(rows[key]["path"]) != point_files.stem(name):
            raise BenchError(
                f"has {key} twice, as {rows[key]['path']} and {name}. Import a folder that holds "
                "either the cropped or the original sketches."
            )
        rows[key] = {"id": key, "subject": match[2], "modality": modality, "path": name}
        if key in eyes:
            rows[key]["points"] = common.read_eyes(source / eyes[key])
    photos = Counter(row["subject"] for row in rows.values() if row["modality"] == "photo")
    if several := [subject for subject, count in photos.items() if count > 1]:
        raise BenchError(
            f"has several photos of {some(several)}. Put CUFSF's "
            "feret_filenames.txt in the folder, "
            "so that the ones that were sketched can be told."
        )
    manifest = common.from_rows(source, list(rows.values()), "00001.jpg or 00001fb010_930831.jpg")
    common.expect("images", 2 * 1194, len(manifest))
    return Imported(manifest)


DATASET = Dataset(
    "CUHK Face Sketch FERET database",
    "Get the sketches from CUHK's Multimedia Laboratory and the FERET photos from NIST.",
    read,
)

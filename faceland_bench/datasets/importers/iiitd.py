"""The viewed part of the IIIT-D sketch database. FG-NET and LFW photos are the user's to add."""

import re
from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.errors import some, warn

_IMAGE = common.NAME + r"(fg.?net|lfw|iiit.?d student[^/]*)/(photo|sketch)[^/]*/([^/]+)\.\w+$"


def read(source: Path, options: ImportOptions) -> Imported:
    names = [
        name for name in common.images_in(files.walk(source)) if "forensic" not in name.lower()
    ]
    rows = {}
    for name, match in common.found(_IMAGE, common.preferred(names)):
        part = {"f": "fgnet", "l": "lfw", "i": "staff"}[match[1][0].lower()]
        modality, base = match[2].lower(), match[3].lower()
        person = base if part == "lfw" else re.sub(r"^[ps](?=\d)", "", base)
        key = f"{part}/{modality}/{base}"
        rows[key] = {"id": key, "subject": f"{part}-{person}", "modality": modality, "path": name}
    looked_for = "'Viewed sketch database' with FG-NET, LFW and student folders"
    manifest = common.from_rows(source, list(rows.values()), looked_for)
    photographed = {row["subject"] for row in rows.values() if row["modality"] == "photo"}
    if lacking := sorted({row["subject"] for row in rows.values()} - photographed):
        warn(
            f"{len(lacking)} sketches have no photo (first: {some(lacking)}). Copy the FG-NET and "
            "LFW photos that photo.txt names into the photo folders."
        )
    common.expect("images", 2 * 238, len(manifest))
    return Imported(manifest)


DATASET = Dataset(
    "IIIT-D viewed sketch database",
    "Ask IIIT Delhi's Image Analysis and Biometrics Lab, then add the FG-NET and LFW photos.",
    read,
)

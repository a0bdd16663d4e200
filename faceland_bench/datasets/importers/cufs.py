"""CUFS: photo and sketch pairs of CUHK students, AR and XM2VTS."""

from pathlib import Path
from typing import Any

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.errors import BenchError
from faceland_bench.formats import point_files

# Each pattern captures the subject's letter and number, and then the sketch's mark.
_PARTS = {
    "student": r"([fm][12]?)(-\d{3})-01(-sz1)?",
    "ar": r"([mw])p?(-\d{3})-1(-sz1)?",
    "xm2vts": r"()(\d{3})_1_1(_sz1)?",
}
_EYES = [16, 18]


def read(source: Path, options: ImportOptions) -> Imported:
    names = files.walk(source)
    fiducials = {
        point_files.stem(name).rpartition("/")[2].lower().removesuffix("_f02"): name
        for name in names
        if name.lower().endswith(".dat")
    }
    rows: dict[str, dict[str, Any]] = {}
    training = set()
    for part, pattern in _PARTS.items():
        pictures = common.preferred(common.images_in(names))
        for name, match in common.found(rf"{common.NAME}{pattern}\.\w+$", pictures):
            letter, base = match[1].lower(), point_files.stem(name).rpartition("/")[2].lower()
            subject = f"{part}-{letter.removesuffix('2')}{match[2]}"
            if letter.endswith("2"):
                training.add(subject)
            modality, key = "sketch" if match[3] else "photo", f"{part}/{base}"
            if key in rows and point_files.stem(rows[key]["path"]) != point_files.stem(name):
                raise BenchError(
                    f"has {base} twice, as {rows[key]['path']} and {name}. Import a folder that "
                    "holds either the cropped or the original images."
                )
            rows[key] = {
                "id": key,
                "subject": subject,
                "modality": modality,
                "path": name,
                "part": part,
            }
            if base in fiducials:
                points = point_files.read_many(source, [fiducials[base]]).reshape(-1, 2)
                if len(points) != 35:
                    raise BenchError(f"{fiducials[base]}: expected 35 points, found {len(points)}.")
                rows[key]["points"] = points[_EYES]
    for row in rows.values():
        if row["part"] == "student":
            row["split"] = "train" if row["subject"] in training else "test"
    manifest = common.from_rows(source, list(rows.values()), "images such as f-005-01.jpg")
    parts = {row["part"] for row in rows.values()}
    common.expect("images", 2 * 188 if parts == {"student"} else 2 * 606, len(manifest))
    return Imported(manifest)


DATASET = Dataset(
    "CUHK Face Sketch database",
    "Get it from CUHK's Multimedia Laboratory; the AR and XM2VTS photos come from their owners.",
    read,
)

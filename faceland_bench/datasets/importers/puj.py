"""The PUJ long-wave infrared faces, with this project's model-labelled points for 157 of them."""

from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common
from faceland_bench.datasets.manifest import read_manifest

LABELS = Path(__file__).with_name("puj_t360_landmarks.csv")
# The sub-folders overlap, and a file name is one image. Distorted copies lie outside Pristine.
_IMAGE = r"PUJ_(T360|FONE)/Pristine/(?:[^/]+/)*((S\d\d)_\d+adsgreg)\.tiff?$"


def read(source: Path, options: ImportOptions) -> Imported:
    labels = read_manifest(LABELS)
    assert labels.points is not None
    points = dict(zip(labels.ids, labels.points, strict=True))
    above = f"{source.as_posix()}/"
    rows = {
        match[2]: {
            "id": match[2],
            "subject": match[3],
            "modality": "thermal",
            "path": name.removeprefix(above),
            "camera": match[1].upper(),
            "points": points.get(match[2]),
        }
        for name, match in common.found(_IMAGE, (above + name for name in files.walk(source)))
    }
    manifest = common.from_rows(source, list(rows.values()), "PUJ_T360/Pristine images")
    common.expect("images", 2 * 213, len(manifest))
    return Imported(manifest)


DATASET = Dataset(
    "PUJ long-wave infrared faces (Rodríguez, Benítez and Bovik)",
    "Clone github.com/KmiloRod/IQA_LWIR_face_recognition.",
    read,
)

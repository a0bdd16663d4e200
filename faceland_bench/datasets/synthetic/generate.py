"""Writing the synthetic datasets: `demo`, and `demo-pretrain`, whose people are different."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset
from faceland_bench.datasets.manifest import FILE_NAME, Manifest
from faceland_bench.datasets.synthetic.faces import EYE_DISTANCES, Person
from faceland_bench.formats.face_tables import with_numbers
from faceland_bench.formats.tables import write_csv
from faceland_bench.imaging.decoding import write_image

ANNOTATIONS = "annotations.csv"
_ANNOTATORS = 8
_SETS = {
    "demo": (range(1, 61), {"thermal": 3, "visible": 2, "nir": 2}),
    "demo-pretrain": (range(101, 201), {"visible": 2}),
}


def generate(dataset: str, folder: Path) -> None:
    """The manifest is written last, so an interrupted run leaves no half dataset in use."""
    numbers, frames = _SETS[dataset]
    rows, shapes, marked, marks = [], [], [], []
    for number in numbers:
        person, subject = Person(number), f"synthetic-{number:03}"
        for (modality, count), distance in product(frames.items(), EYE_DISTANCES):
            for frame in range(1, count + 1):
                image, points = person.photograph(modality, distance)
                name = f"{subject}_{modality}_{distance}m_{frame}"
                # Thermal frames fill a narrow band of 16 bits, as a real camera's do.
                pixels = (51_000 + 1200 * image) if modality == "thermal" else 255 * image
                path = f"images/{name}.png"
                write_image(folder / path, pixels.astype("u2" if modality == "thermal" else "u1"))
                rows.append((name, subject, modality, path, distance, str(frame), "true"))
                shapes.append(points)
                if modality == "thermal" and frame == 1:
                    marked += [(name, f"simulated-{i + 1}") for i in range(_ANNOTATORS)]
                    marks.append(person.annotate(points, _ANNOTATORS))
    if marks:
        table = pl.DataFrame(marked, ["id", "annotator"], orient="row")
        write_csv(folder / ANNOTATIONS, with_numbers(table, np.concatenate(marks), None))
    files.write(folder / "README.txt", f"Synthetic faces, listed in {FILE_NAME}. None is real.\n")
    columns = ["id", "subject", "modality", "path", "range", "frame", "synthetic"]
    table = pl.DataFrame(rows, columns, orient="row")
    Manifest.of(table, np.array(shapes), folder=folder).write(folder)


DEMO = Dataset("Synthetic; generated on first use", generate=partial(generate, "demo"))
DEMO_PRETRAIN = Dataset(
    "Synthetic; generated on first use", generate=partial(generate, "demo-pretrain")
)

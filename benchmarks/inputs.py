"""Generated inputs of the real datasets' sizes. None of it is those datasets' data."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from faceland_bench.datasets.manifest import Manifest
from faceland_bench.datasets.synthetic.faces import Person
from faceland_bench.formats.array_files import write_npz
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Predictions, Submission
from faceland_bench.imaging.decoding import write_image
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.tasks import open_benchmark

FACE = np.array([[-30, -20], [30, -20], [0, 15], [-22, 40], [22, 40]], float)
OWN_DATA = '[test]\nmanifest="manifest.csv"\n'


def put(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def shapes(count: int, seed: int = 0, points: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """True points to 0.01 px, and predictions with every digit of a float32 model."""
    random = np.random.default_rng(seed)
    face = FACE if points == 5 else np.random.default_rng(1).uniform(-60, 60, (points, 2))
    truth = (
        face + random.uniform(150, 400, (count, 1, 2)) + random.normal(0, 2, (count, points, 2))
    ).round(2)
    return truth, (truth + random.normal(0, 2, truth.shape)).astype(np.float32).astype(float)


def embeddings(subjects: np.ndarray, noise: float, seed: int, size: int = 256) -> np.ndarray:
    centres = np.random.default_rng(0).standard_normal((subjects.max() + 1, size), np.float32)
    random = np.random.default_rng(seed + 1)
    scale = noise * random.lognormal(0, 0.2, (len(subjects), 1)).astype(np.float32)
    return centres[subjects] + scale * random.standard_normal((len(subjects), size), np.float32)


def flat_set(
    folder: Path, count: int, points: int = 5, prefix: str = "", frames: int = 500
) -> tuple[Path, Path]:
    """A truth file and one model's predictions, in different orders."""
    truth, predicted = shapes(count, points=points)
    ids = pl.Series("id", [f"{prefix}s{i // frames:04}/f{i:07}" for i in range(count)])
    table = pl.DataFrame([ids]).with_columns(subject=pl.col("id").str.head(-9))
    order = np.random.default_rng(2).permutation(count)
    path = Manifest.of(table, truth).write(folder)
    write_json(
        folder / "preds.json", Submission({None: Predictions(ids.gather(order), predicted[order])})
    )
    return path, folder / "preds.json"


def gallery_set(
    folder: Path, gallery: int, probes: int, noise: float, size: int
) -> tuple[list[str], np.ndarray, Path]:
    """A manifest, `e.npz` and a protocol. Returns the ids, the embeddings and the protocol."""
    subjects = np.arange(gallery + probes) % gallery
    ids = [f"image-{number:07}" for number in range(len(subjects))]
    table = {"id": ids, "subject": subjects.astype(str)}
    Manifest.of(pl.DataFrame(table | {"modality": ["vis"] * gallery + ["nir"] * probes})).write(
        folder
    )
    vectors = embeddings(subjects, noise, 0, size)
    np.savez(folder / "e.npz", ids=ids, embeddings=vectors)
    text = f'task="recognition"\n{OWN_DATA}[gallery]\nwhere={{modality="visible"}}'
    return ids, vectors, put(folder / "p.toml", text)


def image_tree(folder: Path, count: int) -> None:
    """Drawn faces, 20 a subject, each with its points in a text file."""
    for number in range(count // 20):
        person = Person(1000 + number)
        for modality, frame in product(("visible", "thermal"), range(10)):
            image, points = person.photograph(modality, "5")
            stem = folder / f"s{number:04}/{modality}_{frame}"
            write_image(f"{stem}.png", (51_000 + 1200 * image).astype(np.uint16))
            np.savetxt(f"{stem}.txt", points, "%.2f")


def arl_manifest(folder: Path) -> Manifest:
    recordings = product(range(1, 61), ("2.5", "5", "7.5"), (("neutral", 96), ("expression", 288)))
    rows = [
        (
            f"v1-{s:02}_thermal_{r}m_{kind}_{f:04}",
            f"v1-{s:02}",
            "thermal",
            "1",
            r,
            kind,
            "",
            str(f),
            "true",
        )
        for s, r, (kind, frames) in recordings
        for f in range(1, frames + 1)
    ]
    columns = [
        "id",
        "subject",
        "modality",
        "volume",
        "range",
        "sequence",
        "camera",
        "frame",
        "synthetic",
    ]
    manifest = Manifest.of(
        pl.DataFrame(rows, columns, orient="row"), shapes(len(rows))[0], folder=folder
    )
    manifest.write(folder)
    return manifest


def arl_predictions(benchmark: Benchmark, seed: int = 0) -> Submission:
    random, parts = np.random.default_rng(seed), {}
    skill = random.lognormal(0.6, 0.2, 60)
    for fold in benchmark.folds:
        test = benchmark.test(fold)
        noise = random.normal(size=test.points.shape) * skill[test.subject_codes, None, None]
        parts[fold] = Predictions(test.ids, (test.points + noise).astype(np.float32).astype(float))
    return Submission(parts)


def casia_set(folder: Path, noise: float = 1.5) -> Path:
    """Ten folds of 358 gallery images and about 6,200 probes, with embeddings for each."""
    random, rows = np.random.default_rng(0), []
    tested = [set(random.permutation(715)[:358]) for _ in range(10)]
    for subject in range(715):
        for number in range(18 + (subject % 3 == 0)):
            modality, role = ("visible", "gallery") if number == 0 else ("nir", "probe")
            roles = [role if subject in fold else "train" for fold in tested]
            rows.append(
                (f"s1/{modality}/{subject:05}/{number:03}", str(subject), modality, "true", *roles)
            )
    columns = ["id", "subject", "modality", "synthetic", *(f"fold_{n}" for n in range(1, 11))]
    Manifest.of(pl.DataFrame(rows, columns, orient="row"), folder=folder).write(folder)
    benchmark, parts = open_benchmark("casia-nir-vis", folder), {}
    for fold in benchmark.folds:
        test = benchmark.test(fold)
        parts[fold] = Predictions(test.ids, embeddings(test.subject_codes, noise, fold))
    write_npz(folder / "embeddings.npz", Submission(parts))
    return folder / "embeddings.npz"


def ijb_set(folder: Path, scale: float = 1.0) -> tuple[Path, Path, Path]:
    """Embeddings, the templates' images and a list of pairs, in IJB-C's sizes and syntax."""
    random = np.random.default_rng(0)
    subjects, probes, images = (int(count * scale) for count in (3531, 19_593, 469_375))
    subject_of = np.r_[np.arange(subjects), random.integers(0, subjects, probes)]
    extra = random.choice(len(subject_of), images - len(subject_of), p=_shares(len(subject_of)))
    template = np.sort(np.r_[np.arange(len(subject_of)), extra])
    media = np.cumsum((np.diff(template, prepend=-1) > 0) | (random.random(images) < 0.3))
    ids = pl.Series([f"{number + 1}.jpg" for number in range(images)])
    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / "features.npy", folder / "face_tid_mid.txt", folder / "template_pairs.txt"
    np.save(paths[0], embeddings(subject_of[template], 6.0, 0, 512))
    (folder / "ids.txt").write_text("\n".join(ids))
    as_text = {"include_header": False, "separator": " "}
    pl.DataFrame({"id": ids, "template": template + 1, "media": media}).write_csv(
        paths[1], **as_text
    )
    is_listed = random.random((subjects, probes), np.float32) < 0.226
    is_listed[subject_of[subjects:], np.arange(probes)] = True
    first, second = np.nonzero(is_listed)
    second += subjects
    same = (subject_of[first] == subject_of[second]).astype(np.int8)
    pl.DataFrame({"a": first + 1, "b": second + 1, "label": same}).write_csv(paths[2], **as_text)
    return paths


def _shares(count: int) -> np.ndarray:
    sizes = np.random.default_rng(1).lognormal(0, 1, count)
    return sizes / sizes.sum()

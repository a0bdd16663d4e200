"""Where imported datasets live, and what to tell someone who lacks one."""

import os
from dataclasses import dataclass
from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.manifest import FILE_NAME, Manifest, read_manifest
from faceland_bench.errors import BenchError

SYNTHETIC = ("demo", "demo-pretrain")


@dataclass(frozen=True)
class Source:
    title: str
    where: str
    options: str = ""


SOURCES = {
    "arl": Source(
        "DEVCOM ARL Polarimetric Thermal Face Dataset, Volumes 1 and 2",
        "Ask the DEVCOM Army Research Laboratory for a release agreement (see Poster et al. 2021, "
        "doi 10.1109/ACCESS.2021.3070233).",
        " --pattern PATTERN",
    ),
    "rwth": Source(
        "RWTH Aachen thermal face database",
        "Register as github.com/marcinkopaczka/thermalfaceproject describes.",
    ),
    "casia-nir-vis": Source(
        "CASIA NIR-VIS 2.0",
        "Ask CASIA's Center for Biometrics and Security Research for an agreement. "
        "Its protocols folder alone is enough for scoring.",
    ),
    "cufs": Source(
        "CUHK Face Sketch database",
        "Get it from CUHK's Multimedia Laboratory; the AR and XM2VTS photos come "
        "from their owners.",
    ),
    "cufsf": Source(
        "CUHK Face Sketch FERET database",
        "Get the sketches from CUHK's Multimedia Laboratory and the FERET photos from NIST.",
    ),
    "iiitd": Source(
        "IIIT-D viewed sketch database",
        "Ask IIIT Delhi's Image Analysis and Biometrics Lab, then add the FG-NET and LFW photos.",
    ),
    "sftl54": Source(
        "SF-TL54 (Kuzdeuov et al. 2022)",
        "Download it as github.com/IS2AI/thermal-facial-landmarks-detection describes.",
    ),
    "puj": Source(
        "PUJ long-wave infrared faces (Rodríguez, Benítez and Bovik)",
        "Clone github.com/KmiloRod/IQA_LWIR_face_recognition.",
    ),
    "london": Source(
        "Face Research Lab London Set (DeBruine and Jones 2017)",
        "Clone github.com/debruine/webmorphR.stim; the set is in inst/neutral_front.",
    ),
}


def home() -> Path:
    if folder := os.environ.get("FBENCH_HOME"):
        return Path(folder).expanduser()
    from platformdirs import user_data_path

    return user_data_path("faceland-bench", appauthor=False)


def how_to_get(dataset: str) -> str:
    if dataset in SYNTHETIC:
        return "This synthetic set is generated on first use."
    if dataset not in SOURCES:
        return f"Run: fbench data import folder FOLDER --pattern PATTERN --name {dataset}"
    source = SOURCES[dataset]
    return (
        f"It is the {source.title}. {source.where}\n"
        f"Then run: fbench data import {dataset} FOLDER{source.options}"
    )


def locate(dataset: str, data: files.PathLike | None = None) -> Path:
    """The manifest of an imported dataset, or the one that `data` names."""
    if data is not None:
        choices = (Path(data), Path(data, FILE_NAME), Path(data, dataset, FILE_NAME))
        if found := next((path for path in choices if path.is_file()), None):
            return found
        raise BenchError(f"{data}: holds no {FILE_NAME}. {how_to_get(dataset)} -o {data}")
    path = home() / dataset / FILE_NAME
    if not path.is_file():
        if dataset not in SYNTHETIC:
            raise BenchError(f"The dataset '{dataset}' is not imported. {how_to_get(dataset)}")
        from faceland_bench.datasets.synthetic.generate import generate

        generate(dataset, path.parent)
    return path


def holds(folder: files.PathLike, dataset: str) -> bool:
    return bool(dataset) and Path(folder, dataset, FILE_NAME).is_file()


def load(dataset: str, data: files.PathLike | None = None) -> Manifest:
    return read_manifest(locate(dataset, data))


def named_or_at(name: files.PathLike) -> Manifest:
    """A manifest by its path, or else an imported dataset by its name."""
    is_name = not os.path.exists(name) and Path(name).name == str(name) and not Path(name).suffix
    return load(str(name)) if is_name else read_manifest(name)


def imported() -> list[str]:
    return sorted(path.parent.name for path in home().glob(f"*/{FILE_NAME}"))

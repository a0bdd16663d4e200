"""A challenge as a Codabench bundle, whose scoring program is this package."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, timedelta
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from msgspec.structs import replace

import faceland_bench
import faceland_protocols
from faceland_bench import tasks
from faceland_bench.errors import BenchError
from faceland_bench.imaging.decoding import encoded
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import pages, summary
from faceland_bench.reports.challenge import judging
from faceland_bench.reports.challenge.names import FEEDBACK, FINAL
from faceland_bench.scoring.result import Result

_FEEDBACK_DAYS = 60
_REQUIRED = (
    "charset-normalizer", "defusedxml", "jinja2", "msgspec", "numpy", "pillow", "platformdirs",
    "polars", "scipy", "threadpoolctl",
)  # fmt: skip
"""What scoring imports. It reads no pixels and draws nothing."""
_STARTING_KIT = ("README.md", "protocol.toml", "template.json", "test.csv")


def _logo() -> bytes:
    """Five points of a face."""
    picture = np.full((256, 256, 3), (27, 31, 36), np.uint8)
    for centre in ((84, 92), (172, 92), (128, 140), (96, 184), (160, 184)):
        cv2.circle(picture, centre, 13, (230, 159, 0), cv2.FILLED, cv2.LINE_AA)
    return encoded("logo.png", picture)


def _scoring_program() -> Iterator[tuple[str, bytes | str]]:
    yield "metadata.yaml", "command: python3 /app/program/score.py /app/input /app/output\n"
    yield "score.py", pages.render("codabench-score.py.txt")
    yield "requirements.txt", "".join(f"{name}=={version(name)}\n" for name in _REQUIRED)
    for package in (faceland_bench, faceland_protocols):
        folder = Path(str(package.__file__)).parent
        for path in sorted(folder.rglob("*")):
            if path.suffix == ".py" or path.parent.name == "templates":
                yield f"{package.__name__}/{path.relative_to(folder).as_posix()}", path.read_bytes()


def _reference_data(private: Path, part: str) -> Iterator[tuple[str, bytes | str]]:
    """Without the groups, which no public figure needs, and which may describe people."""
    for name in (judging.CHECK, "test.csv"):
        yield name, (private / name).read_bytes()
    protocol = catalogue.get(private / f"{part}.toml")
    task = tasks.get(protocol.task)
    labels = pl.read_csv(private / judging.LABELS, infer_schema=False)
    needed = {"subject", "part", "role", *task.label_columns, *task.scored_columns}
    yield judging.LABELS, labels.drop(set(protocol.groups) - needed).write_csv()
    test = replace(protocol.test, manifest=judging.LABELS)
    yield f"{part}.toml", catalogue.as_toml(replace(protocol, groups=[], test=test))


def _contents(
    challenge: Path, protocol: Protocol, example: Result, started: date
) -> Iterator[tuple[str, bytes | str]]:
    task, public, private = tasks.get(protocol.task), challenge / "public", challenge / "private"
    keys = judging.board_metrics(example)
    columns = [
        {"key": k, "title": summary.title(example, k), "about": task.metrics[k]} for k in keys
    ]
    final = started + timedelta(_FEEDBACK_DAYS)
    python = re.sub(r"\.\d+$", "", example.provenance.environment["python"])
    dates = {"start": started, "end": final - timedelta(1), "final": final}
    yield (
        "competition.yaml",
        pages.render(
            "codabench-competition.yaml", protocol=protocol, columns=columns, python=python, **dates
        ),
    )
    yield "logo.png", _logo()
    yield "pages/overview.md", (public / "README.md").read_bytes()
    method = task.describe_method(example)
    yield (
        "pages/evaluation.md",
        pages.render("codabench-evaluation.md", columns=columns, method=method),
    )
    yield "pages/terms.md", pages.render("codabench-terms.md")
    for name in _STARTING_KIT:
        yield f"starting_kit/{name}", (public / name).read_bytes()
    for part in (FEEDBACK, FINAL):
        for name, content in _reference_data(private, part):
            yield f"{part}_reference/{name}", content
    for name, content in _scoring_program():
        yield f"scoring_program/{name}", content


def write_bundle(
    path: Path, challenge: Path, protocol: Protocol, example: Result, started: str
) -> None:
    """The same bytes for the same challenge. `example` is any result on it, for the columns."""
    try:
        start = date.fromisoformat(started)
    except ValueError as error:
        raise BenchError(f"expected a start such as 2027-03-01, found '{started[:40]}'.") from error
    with zipfile.ZipFile(path, "w") as bundle:
        for name, content in _contents(challenge, protocol, example, start):
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            bundle.writestr(member, content, zipfile.ZIP_DEFLATED)

"""A trained model's folder: `model.json`, the entrant's own files, and the loss log."""

import random
import shutil
import time
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from faceland_bench import environment, files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.tables import write_csv
from faceland_bench.protocol.spec import Where
from faceland_bench.running import registry
from faceland_bench.running.entrant import Context, Entrant, Monitor, rank
from faceland_bench.running.faces import Training

CARD = "model.json"
FINGERPRINT_LENGTH = 24


class Crop(msgspec.Struct):
    """The crop that a landmark model expects."""

    scheme: str
    margin: float | None
    """Added around the points' bounds; None where boxes came from the manifest."""
    shape: list[tuple[float, float]]
    """The mean training shape, with the box running from 0 to 1."""
    aspect: float

    @classmethod
    def of(cls, training: Training, margin: float | None) -> "Crop":
        width, height = (training.faces.boxes[:, 2:] - training.faces.boxes[:, :2]).T
        shape = training.faces.mean_shape().tolist()
        return cls(training.scheme.name, margin, shape, float(np.mean(width / height)))


class Card(msgspec.Struct, kw_only=True):
    format_version: Literal[1] = 1
    entrant: str
    settings: dict[str, Any]
    seed: int
    device: str
    fingerprint: str
    """Of the settings and the training data."""
    trained_on: str
    fold: int | None
    training_data: list[str]
    synthetic: bool
    train_seconds: float = 0.0
    environment: dict[str, str] = {}
    """The versions of the package and its main libraries, and the CPU or GPU."""
    notes: list[str] = []
    crop: Crop | None = None
    alignment: str = "none"
    gallery: Where = {}
    """Recognition: which images were of the gallery's domain."""
    seen: list[str] = []
    """Marks of the subjects that it, or the model it started from, was trained on."""

    @property
    def sources(self) -> list[str]:
        """The training data, as anyone outside its own protocol must name it."""
        return [self.trained_on if name == "protocol" else name for name in self.training_data]


def read_card(folder: files.PathLike) -> Card:
    path = Path(folder, CARD)
    if not path.is_file():
        inner = sorted(Path(folder).glob(f"fold-*/{CARD}"))
        raise BenchError(
            f"{folder}: holds no {CARD}." + (f" Try {inner[0].parent}." if inner else "")
        )
    with located(path):
        card: Card = decode(files.read_bytes(path, 1 << 28), Card)
    return card


def is_finished(folder: Path, fingerprint: str) -> bool:
    return (folder / CARD).is_file() and fingerprint.encode() in files.read_bytes(folder / CARD)


def train(
    choice: registry.Choice, training: Training, card: Card, folder: Path, monitor: Monitor
) -> Entrant:
    """Fit, resuming from any checkpoint of the same training, and save."""
    checkpoint = folder / f"checkpoint-{card.fingerprint}"
    entrant = choice.make(Context(choice.seed, choice.device, checkpoint, monitor))
    random.seed(choice.seed)
    np.random.seed(choice.seed)
    started = time.perf_counter()
    entrant.fit(training)
    if rank() == 0:
        card.train_seconds = round(time.perf_counter() - started, 2)
        card.environment = environment.of_training(choice.device)
        card.notes = [*card.notes, *entrant.context.notes]
        _save(entrant, card, folder)
        checkpoint.unlink(missing_ok=True)
    return entrant


def _save(entrant: Entrant, card: Card, folder: Path) -> None:
    """The card goes in last: a folder without one is not a finished model."""
    with files.staged(folder) as scratch:
        entrant.save(scratch)
        if entrant.context.losses:
            _write_losses(pl.DataFrame(entrant.context.losses), scratch)
        for stale in (folder / CARD, *folder.glob("output-*.npz")):
            stale.unlink(missing_ok=True)
    files.write(folder / CARD, msgspec.json.format(msgspec.json.encode(card)) + b"\n")


def copy(source: Path, folder: Path) -> None:
    """A finished model, without its outputs. Here too the card goes in last."""
    with files.staged(folder) as scratch:
        skip = shutil.ignore_patterns("output-*", "checkpoint-*", CARD)
        shutil.copytree(source, scratch, ignore=skip, dirs_exist_ok=True)
        (folder / CARD).unlink(missing_ok=True)
    files.write(folder / CARD, files.read_bytes(source / CARD))


def _write_losses(losses: pl.DataFrame, folder: Path) -> None:
    from matplotlib.figure import Figure

    write_csv(folder / "loss.csv", losses.with_columns(pl.col("step").cast(pl.Int64)))
    figure = Figure((6, 3.5), layout="constrained")
    axes = figure.subplots()
    for name in losses.drop("step").columns:
        axes.plot(losses["step"], losses[name], label=name, linewidth=2 if name == "loss" else 1)
    axes.set(xlabel="Step", ylabel="Loss")
    axes.set_yscale("symlog", linthresh=0.01)
    axes.legend(frameon=False)
    figure.savefig(folder / "loss.png", dpi=110)


def load(
    folder: files.PathLike, device: str = "auto", trusted: str | None = None
) -> tuple[Entrant, Card]:
    """A model that names `module:Class` loads only if the caller names it too, as `trusted`."""
    card = read_card(folder)
    if ":" in card.entrant and trusted != card.entrant:
        raise BenchError(
            f"{folder}: needs the code of {card.entrant}, which a file may not load by itself. "
            f"If you trust it, pass --entrant {card.entrant}"
        )
    kind = registry.find(card.entrant)
    with located(folder):
        entrant = kind(
            registry.settle(kind, card.settings), Context(card.seed, kind.choose_device(device))
        )
        entrant.load(Path(folder))
    return entrant, card

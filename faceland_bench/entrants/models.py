"""A trained model's folder: `model.json`, the entrant's own files, and the loss log."""

import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import polars as pl

from faceland_bench import files, outputs
from faceland_bench.entrants import registry
from faceland_bench.entrants.interface import Context, Entrant
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.json_text import decode
from faceland_bench.formats.tables import write_csv
from faceland_bench.outputs import Guard
from faceland_bench.protocol.spec import Where

CARD = "model.json"
ORIGIN = "a trained model"
FINGERPRINT_LENGTH = 24


class Crop(msgspec.Struct):
    """The crop that a landmark model expects."""

    scheme: str
    margin: float | None
    """Added around the points' bounds; None where boxes came from the manifest."""
    shape: list[tuple[float, float]]
    """The mean training shape, with the box running from 0 to 1."""
    aspect: float


class ModelCard(msgspec.Struct, kw_only=True):
    format_version: Literal[1] = 1
    entrant: str
    settings: dict[str, Any]
    seed: int
    device: str
    fingerprint: str
    """Hash of the settings, the declared input files and the training data."""
    code: str | None = None
    """Hash of the entrant's code."""
    loaded: dict[str, str] = {}
    """The hash of each other file that the entrant loaded."""
    trained_on: str
    fold: int | None
    training_data: list[str]
    synthetic: bool
    train_seconds: float = 0.0
    """Wall time. For a training that was resumed, it is the time since then."""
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


def read_card(folder: files.PathLike) -> ModelCard:
    path = Path(folder, CARD)
    if not path.is_file():
        inner = sorted(Path(folder).glob(f"fold-*/{CARD}"))
        raise BenchError(
            f"{folder}: holds no {CARD}." + (f" Try {inner[0].parent}." if inner else "")
        )
    with located(path):
        card: ModelCard = decode(files.read_bytes(path, 1 << 28), ModelCard)
    return card


def card_in(folder: Path) -> ModelCard | None:
    """The card of a finished model, if the folder holds one."""
    return read_card(folder) if (folder / CARD).is_file() else None


def card_beside(path: Path) -> ModelCard | None:
    """The card of the model that a file belongs to. Other tools' `model.json` files are not one."""
    with suppress(BenchError):
        return card_in(path.resolve().parent)
    return None


def protect(folder: Path, guard: Guard) -> None:
    """Refuse, before training, if the model in this folder could not be replaced afterwards."""
    if card_in(folder):  # the card vouches for a model that came without its ledger
        guard.adopt(model_files(folder), ORIGIN)
    guard.check([*written_files(folder), folder / CARD], ORIGIN)


def model_files(folder: Path) -> list[Path]:
    """Everything in a model's folder but its checkpoints."""
    names = files.walk(folder) if folder.is_dir() else []
    return [folder / name for name in names if not name.startswith("checkpoint-")]


def written_files(folder: Path) -> list[Path]:
    """The files of the model and its outputs, without any that the user has put beside them."""
    return sorted({*outputs.recorded(model_files(folder), ORIGIN), *folder.glob("output-*.npz")})


def _encoded(card: ModelCard) -> bytes:
    return msgspec.json.format(msgspec.json.encode(card)) + b"\n"


def write_card(card: ModelCard, folder: Path, guard: Guard) -> None:
    guard.write(folder / CARD, _encoded(card), ORIGIN)


def _replacing(folder: Path, guard: Guard) -> AbstractContextManager[Path]:
    """The card goes in last: a folder without one is not a finished model."""
    earlier = written_files(folder)
    return guard.folder(folder, ORIGIN, obsolete=earlier, marker=CARD, precious=True)


def save(entrant: Entrant, card: ModelCard, folder: Path, guard: Guard) -> None:
    with _replacing(folder, guard) as scratch:
        entrant.save(scratch)
        if entrant.context.losses:
            _write_losses(pl.DataFrame(entrant.context.losses), scratch)
        files.write(scratch / CARD, _encoded(card))


def copy(source: Path, folder: Path, guard: Guard) -> None:
    """A finished model, without its outputs."""
    with _replacing(folder, guard) as scratch:
        skip = shutil.ignore_patterns("output-*", "checkpoint-*", ".fbench-*")
        shutil.copytree(source, scratch, ignore=skip, dirs_exist_ok=True)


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
) -> tuple[Entrant, ModelCard]:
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
            registry.settle(kind, card.settings),
            Context(card.seed, kind.choose_device(device), seen=card.seen),
        )
        entrant.load(Path(folder))
    return entrant, card

"""Which folder holds each seed of a run.

The first seed that is run has the entry's own folder, and keeps it. Every other seed has a folder
below that, such as `seed-1`. So a seed finds its work again in whatever order the seeds are given.
"""

from contextlib import suppress
from pathlib import Path

from faceland_bench import files, outputs
from faceland_bench.entrants import models
from faceland_bench.errors import BenchError
from faceland_bench.scoring.result import Result

RESULT = "result.json"
_CLAIM = ".fbench-seed"
"""Names the first seed from the moment that it starts, when it has only a checkpoint to show."""


def below(entry: Path, seed: int) -> Path:
    return entry / f"seed-{seed}"


def _first_seed(entry: Path) -> int | None:
    for card in sorted(entry.glob(f"fold-*/{models.CARD}")):
        return models.read_card(card.parent).seed
    with suppress(BenchError):
        if (seed := Result.load(entry / RESULT).seed) is not None:
            return seed
    with suppress(BenchError, ValueError):
        return int(files.read_bytes(entry / _CLAIM))
    return None


def folder_of(entry: Path, seed: int) -> Path:
    first, own = _first_seed(entry), below(entry, seed)
    return entry if first == seed or (first is None and not own.is_dir()) else own


def claim(entry: Path, seed: int) -> Path:
    """The seed's folder, which no other seed can take from now on."""
    with outputs.locked(entry):
        folder = folder_of(entry, seed)
        if folder == entry:
            files.write(entry / _CLAIM, str(seed))
    return folder


def cards_of_other_seeds(entry: Path, seed: int) -> list[models.ModelCard]:
    patterns = (f"fold-*/{models.CARD}", f"seed-*/fold-*/{models.CARD}")
    paths = (path for pattern in patterns for path in sorted(entry.glob(pattern)))
    return [card for path in paths if (card := models.read_card(path.parent)).seed != seed]

"""What `predict` and `detect` must not overwrite, and what their outputs count as."""

from pathlib import Path

from faceland_bench import files
from faceland_bench.entrants import models
from faceland_bench.outputs import Guard

PREDICTIONS, OVERLAYS = "predictions", "an overlay"


def guard_for(model: files.PathLike | None, overwrite: bool) -> Guard:
    """A model's own files are inputs. The bundled model has no folder."""
    guard = Guard(overwrite)
    if model is not None:
        guard.inputs.update(models.written_files(Path(model)))
    return guard

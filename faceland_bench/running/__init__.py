"""The Entrant interface, runs and studies."""

from faceland_bench.running.entrant import Context, Entrant, Settings
from faceland_bench.running.faces import Faces, Labelled, Training

__all__ = ["Context", "Entrant", "Faces", "Labelled", "Settings", "Training"]

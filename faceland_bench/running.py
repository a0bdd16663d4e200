"""The Entrant interface, runs and studies."""

from faceland_bench.entrants.interface import Context, Entrant, Settings
from faceland_bench.entrants.training_data import LabelledFaces, TrainingData
from faceland_bench.imaging.faces import Faces

__all__ = ["Context", "Entrant", "Faces", "LabelledFaces", "Settings", "TrainingData"]

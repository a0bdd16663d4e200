"""All that a method of your own imports, to be trained and scored by `fbench run`."""

from faceland_bench.entrants.detector import Detector, Face
from faceland_bench.entrants.interface import Context, Entrant, Settings
from faceland_bench.entrants.training_data import LabelledFaces, TrainingData
from faceland_bench.imaging.faces import Faces

__all__ = [
    "Context",
    "Detector",
    "Entrant",
    "Face",
    "Faces",
    "LabelledFaces",
    "Settings",
    "TrainingData",
]

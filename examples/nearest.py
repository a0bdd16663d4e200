"""An entrant of your own: fbench run examples/nearest.py:Nearest -p demo-landmarks -o runs"""

from faceland_bench.datasets.images import inverse, transform
from faceland_bench.running import Entrant, Settings


class NearestSettings(Settings, frozen=True):
    neighbours: int = 5


class Nearest(Entrant):
    """The mean shape of the training crops that look most alike."""

    task = "landmarks"
    defaults = NearestSettings()

    def fit(self, training):
        crops, to_image = training.faces.crops(24)
        self.pixels = crops.reshape(len(crops), -1)
        self.shapes = transform(inverse(to_image), training.faces.completed_points())

    def predict(self, faces):
        crops, to_image = faces.crops(24)
        likeness = crops.reshape(len(crops), -1) @ self.pixels.T
        nearest = likeness.argsort(axis=1)[:, -self.settings.neighbours :]
        return transform(to_image, self.shapes[nearest].mean(axis=1))

"""One training before it happens: what the entrant is shown, and the card of the model to come."""

from dataclasses import dataclass
from functools import cached_property

import msgspec

from faceland_bench.metrics.arrays import Floats
from faceland_bench.protocol.subset import Subset
from faceland_bench.running import feeding, leaks, models, registry
from faceland_bench.running.anchors import Anchors
from faceland_bench.running.faces import Training
from faceland_bench.scoring.signature import short_hash


@dataclass
class Lesson:
    choice: registry.Choice
    main: Subset
    """Empty for an entrant that does not learn from the protocol's data."""
    auxiliary: Subset | None
    anchors: Anchors
    fold: int | None

    @cached_property
    def _points(self) -> Floats | None:
        return self.anchors.of(self.main, self.fold, tested=False)

    @cached_property
    def training(self) -> Training:
        spec = self.main.protocol.auxiliary
        return Training(
            feeding.labelled(self.main, self._points),
            feeding.labelled(self.auxiliary, None) if self.auxiliary else None,
            spec.pairs if spec else "random",
            self.main.scheme,
        )

    @cached_property
    def fingerprint(self) -> str:
        """Of the settings and the training data."""
        training = self.training
        sides = (
            (self.main, self._points, training.faces),
            (self.auxiliary, None, training.auxiliary),
        )
        prints = [feeding.fingerprint(s, points, faces) for s, points, faces in sides if s]
        parts = self.choice.identity(), training.pairs.encode(), *prints
        return short_hash(parts, models.FINGERPRINT_LENGTH)

    @property
    def subjects(self) -> int:
        return self.main.subjects.n_unique()

    def card(self) -> models.Card:
        choice, protocol, entrant = self.choice, self.main.protocol, self.choice.make()
        seen = [leaks.marks(subset) for subset in (self.main, self.auxiliary) if subset]
        crop = None
        if protocol.task == "landmarks" and self.main:
            margin = protocol.box.margin if protocol.box.source == "points" else None
            crop = models.Crop.of(self.training, margin)
        return models.Card(
            entrant=choice.name,
            settings=msgspec.to_builtins(choice.settings),
            seed=choice.seed,
            device=choice.device,
            fingerprint=self.fingerprint,
            trained_on=protocol.name,
            fold=self.fold if self.main else None,
            training_data=entrant.training_data,
            synthetic=self.main.manifest.synthetic,
            crop=crop,
            alignment=self.anchors.mode,
            gallery=protocol.gallery.where,
            seen=sorted(set().union(*seen, *leaks.starts(entrant.inputs).values())),
        )

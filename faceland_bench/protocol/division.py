"""Which subjects and images of a manifest each fold of a protocol trains and tests on."""

from functools import cached_property

import numpy as np

from faceland_bench import schemes
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.errors import BenchError, some
from faceland_bench.formats.splits import ROLES, Splits
from faceland_bench.metrics.arrays import Ints, Mask
from faceland_bench.protocol import boxes, selection, splitting
from faceland_bench.protocol.rules import Candidates, FoldRules
from faceland_bench.protocol.spec import Protocol
from faceland_bench.protocol.subset import Subset


class Division:
    """With `splits`, the user's own folds replace the protocol's rule."""

    def __init__(
        self, protocol: Protocol, rules: FoldRules, manifest: Manifest, splits: Splits | None
    ) -> None:
        self.protocol, self.rules, self.manifest, self.splits = protocol, rules, manifest, splits
        self._listed = protocol.split.rule == "column" and not splits

    def _select(self, where: selection.Where) -> Mask:
        keep = selection.matching(self.manifest, where)
        keep = selection.every_nth_frame(self.manifest, keep, self.protocol.test.every)
        return keep & self.rules.usable(self.protocol, self.manifest)

    @cached_property
    def pool(self) -> Mask:
        """The rows that can be tested on."""
        if self.protocol.split.rule != "none":
            self._require_subjects()
        keep = self._select(self.protocol.test.where)
        if not keep.any():
            raise BenchError(
                f"no image of the manifest fits {self.protocol.name}, which takes labelled images "
                f"with {self.protocol.test.where or self.protocol.probes.where}."
            )
        return keep

    def _require_subjects(self) -> None:
        if "subject" not in self.manifest.table.columns:
            raise BenchError(
                "the manifest has no column 'subject', which a split into folds needs. Name each "
                'row\'s person or scene in it, or test on everything with the rule "none".'
            )

    def subjects(self, rows: Mask | Ints) -> list[str]:
        present = np.flatnonzero(np.bincount(self.manifest.subject_codes[rows]))
        return self.manifest.subject_names.gather(present).to_list()

    def rows_of(self, roles: splitting.Roles, *wanted: str) -> Mask:
        names = [subject for subject, role in roles.items() if role in wanted]
        return self.manifest.subject_names.is_in(names).to_numpy()[self.manifest.subject_codes]

    def _marked(self, fold: int, *roles: str) -> Mask:
        """The rows that the fold's column gives one of these roles."""
        words = [*roles, *(word for word, role in ROLES.items() if role in roles)]
        return selection.matching(self.manifest, {self.protocol.split.columns[fold - 1]: [*words]})

    def roles(self, fold: int) -> splitting.Roles:
        """Each subject's role in a fold: train, val or test."""
        split = self.protocol.split
        if self.splits:
            roles = self.splits[fold]
        elif self._listed:
            roles = {}
            for role, *words in (["train"], ["val"], ["test", "gallery", "probe"]):
                subjects = self.subjects(self._marked(fold, role, *words))
                if shared := [subject for subject in subjects if subject in roles]:
                    raise BenchError(
                        f"fold {fold} is not subject-disjoint: {len(shared)} subjects "
                        f"({some(shared)}) are both {roles[shared[0]]} and {role}."
                    )
                roles |= dict.fromkeys(subjects, role)
        else:
            roles = splitting.draw(split, self.subjects(self.pool), fold)
        return splitting.with_validation(roles, split, fold)

    @cached_property
    def _jitter_key(self) -> str:
        """One key for all folds, so that an image has the same box wherever it is tested."""
        protocol, points = self.protocol, self.manifest.points
        if not protocol.box.jitter or points is None:
            return ""
        tested = self.pool
        if protocol.split.rule == "column" and protocol.split.columns[0] in self.manifest.table:
            folds = range(1, protocol.fold_count + 1)
            listed = tested & np.any([self._marked(fold, "test") for fold in folds], axis=0)
            tested = listed if listed.any() else tested
        labels = schemes.named(protocol.scheme).adopt(points[tested])
        return boxes.jitter_key(labels, protocol.split.seed)

    def _evaluation(self, fold: int, keep: Mask, listed: bool = False) -> Subset:
        """A subset to be scored."""
        rows = np.flatnonzero(keep)
        subset = Subset(
            self.protocol, self.manifest, rows, np.zeros(len(rows), bool), self._jitter_key
        )
        candidates = Candidates(subset, fold)
        if listed and (gallery := self._marked(fold, "gallery")).any():
            candidates = Candidates(subset, fold, gallery, self._marked(fold, "probe"))
        if not (subset := self.rules.to_score(candidates)):
            raise BenchError(
                f"fold {fold} of {self.protocol.name} lacks images to score in this copy."
            )
        return subset

    def test(self, fold: int) -> Subset:
        keep = self.pool
        if self.protocol.split.rule != "none" or self.splits:
            keep = keep & self.rows_of(self.roles(fold), "test")
        if self._listed:
            keep &= self._marked(fold, "test", "gallery", "probe")
        return self._evaluation(fold, keep, self._listed)

    def _training_rows(self, fold: int, roles: tuple[str, ...]) -> Mask:
        where = self.protocol.train.where
        keep = self.pool if where is None else self._select(where)
        keep = keep & self.rows_of(self.roles(fold), *roles)
        return keep & self._marked(fold, "train", "val") if self._listed else keep

    def train(self, fold: int, roles: tuple[str, ...]) -> Subset:
        rows = np.flatnonzero(self._training_rows(fold, roles))
        if most := self.protocol.train.images:
            rows = selection.drawn(self.manifest, rows, self.protocol.split.seed, fold, "train")
            rows = np.sort(rows[:most])
        in_gallery = selection.matching(self.manifest, self.protocol.gallery.where)[rows]
        return self.rules.to_train_on(Subset(self.protocol, self.manifest, rows, in_gallery))

    def val(self, fold: int) -> Subset:
        return self._evaluation(fold, self._training_rows(fold, ("val",)))

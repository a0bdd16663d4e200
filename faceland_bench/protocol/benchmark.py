"""A protocol applied to a manifest: its folds, and how the copy differs from the full dataset."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from faceland_bench import files
from faceland_bench.datasets import store
from faceland_bench.datasets.manifest import Manifest, read_manifest
from faceland_bench.errors import BenchError, located, some
from faceland_bench.formats.splits import ROLES, Splits, read_splits
from faceland_bench.metrics.arrays import Ints
from faceland_bench.protocol import catalogue, selection, splitting
from faceland_bench.protocol.selection import Mask
from faceland_bench.protocol.spec import Data, Protocol
from faceland_bench.protocol.subset import Subset


def _manifest(spec: Data, data: files.PathLike | None) -> Manifest:
    if spec.manifest and data is None:
        return read_manifest(spec.manifest)
    return store.load(spec.dataset, data)


class Benchmark:
    def __init__(
        self,
        protocol: files.PathLike | Protocol,
        data: files.PathLike | Manifest | None = None,
        splits: files.PathLike | None = None,
    ) -> None:
        self.protocol = catalogue.get(protocol)
        self._data = None if isinstance(data, Manifest) else data
        self._splits_file = splits
        self.manifest = data if isinstance(data, Manifest) else _manifest(self.protocol.test, data)
        self.splits: Splits | None = None if splits is None else read_splits(splits)
        self.folds = list(self.splits or range(1, self.protocol.fold_count + 1))
        self._tests: dict[int, Subset] = {}
        self._vals: dict[int, Subset] = {}
        if self.splits and self.protocol.train.protocol:
            if self.protocol.split.rule != "none":
                raise BenchError(f"{self.protocol.name} trains elsewhere and takes no --splits.")
        elif self.splits:
            named = {subject for roles in self.splits.values() for subject in roles}
            if strangers := sorted(named - set(self._subjects(self._pool))):
                raise BenchError(
                    f"{splits}: {len(strangers)} subjects ({some(strangers)}) are not in this "
                    f"protocol's data, whose subjects look like {some(self._subjects(self._pool))}."
                )

    def chosen(self, folds: int | Iterable[int] | None) -> list[int]:
        wanted = sorted(set([folds] if isinstance(folds, int) else folds or self.folds))
        if absent := [fold for fold in wanted if fold not in self.folds]:
            raise BenchError(
                f"{self.protocol.name} has no fold {absent[0]}; its folds are "
                f"{some(self.folds, 20)}."
            )
        return wanted

    def _select(self, where: selection.Where) -> Mask:
        keep = selection.matching(self.manifest, where)
        keep = selection.every_nth_frame(self.manifest, keep, self.protocol.test.every)
        if self.protocol.task == "landmarks":
            return keep & selection.labelled(self.manifest)
        if self.protocol.split.rule == "column":
            return keep
        sides = (self.protocol.gallery, self.protocol.probes)
        return keep & np.any([selection.matching(self.manifest, s.where) for s in sides], axis=0)

    @cached_property
    def _pool(self) -> Mask:
        """The rows that can be tested on."""
        if self.protocol.task == "recognition" or self.protocol.split.rule != "none":
            self.manifest.column("subject")
        keep = self._select(self.protocol.test.where)
        if not keep.any():
            raise BenchError(
                f"no image of the manifest fits {self.protocol.name}, which takes labelled images "
                f"with {self.protocol.test.where or self.protocol.probes.where}."
            )
        return keep

    @cached_property
    def _names(self) -> pl.Series:
        return self.manifest.subjects.unique().sort()

    def _subjects(self, rows: Mask | Ints) -> list[str]:
        present = np.flatnonzero(np.bincount(self.manifest.subject_codes[rows]))
        return self._names.gather(present).to_list()

    def _rows_of(self, roles: splitting.Roles, *wanted: str) -> Mask:
        names = [subject for subject, role in roles.items() if role in wanted]
        return self._names.is_in(names).to_numpy()[self.manifest.subject_codes]

    @property
    def _own_splits(self) -> Splits | None:
        return None if self.protocol.train.protocol else self.splits

    def _marked(self, fold: int, *roles: str) -> Mask:
        """The rows that the fold's column gives one of these roles."""
        words = [*roles, *(word for word, role in ROLES.items() if role in roles)]
        return selection.matching(self.manifest, {self.protocol.split.columns[fold - 1]: [*words]})

    @property
    def _listed(self) -> bool:
        return self.protocol.split.rule == "column" and not self._own_splits

    def roles(self, fold: int) -> splitting.Roles:
        """Each subject's role in a fold: train, val or test."""
        split = self.protocol.split
        if self._own_splits:
            roles = self._own_splits[fold]
        elif self._listed:
            roles = {}
            for role, *words in (["train"], ["val"], ["test", "gallery", "probe"]):
                subjects = self._subjects(self._marked(fold, role, *words))
                if shared := [subject for subject in subjects if subject in roles]:
                    raise BenchError(
                        f"fold {fold} is not subject-disjoint: {len(shared)} subjects "
                        f"({some(shared)}) are both {roles[shared[0]]} and {role}."
                    )
                roles |= dict.fromkeys(subjects, role)
        else:
            roles = splitting.draw(split, self._subjects(self._pool), fold)
        return splitting.with_validation(roles, split, fold)

    def _evaluation(self, fold: int, keep: Mask, listed: bool = False) -> Subset:
        """A subset to be scored: for recognition, a gallery and its probes."""
        rows, protocol, manifest = np.flatnonzero(keep), self.protocol, self.manifest
        gallery = rows[:0]
        if protocol.task == "recognition":
            if listed and self._marked(fold, "gallery").any():
                gallery = rows[self._marked(fold, "gallery")[rows]]
                probes = rows[self._marked(fold, "probe")[rows]]
            else:
                seed = (protocol.split.seed, fold)
                gallery = selection.side(manifest, rows, protocol.gallery, *seed)
                probes = selection.side(
                    manifest, np.setdiff1d(rows, gallery), protocol.probes, *seed
                )
            rows = np.union1d(gallery, probes) if len(gallery) and len(probes) else rows[:0]
        if rows.size == 0:
            needs = "a gallery and probes" if protocol.task == "recognition" else "images"
            raise BenchError(f"fold {fold} of {protocol.name} lacks {needs} to score in this copy.")
        return Subset(protocol, manifest, rows, np.isin(rows, gallery))

    def test(self, fold: int) -> Subset:
        if fold not in self._tests:
            keep = self._pool
            if self.protocol.split.rule != "none" or self._own_splits:
                keep = keep & self._rows_of(self.roles(fold), "test")
            if self._listed:
                keep &= self._marked(fold, "test", "gallery", "probe")
            self._tests[fold] = self._evaluation(fold, keep, self._listed)
        return self._tests[fold]

    @cached_property
    def trainer(self) -> "Benchmark":
        """The benchmark whose folds supply the training data."""
        if self.protocol.train.protocol is None:
            return self
        other = catalogue.get(self.protocol.train.protocol)
        if other.train.protocol or other.task != self.protocol.task:
            raise BenchError(f"{other.name} has no training data of its own for this task.")
        with located(f"{self.protocol.name} trains on {other.name}"):
            return Benchmark(other, self._beside(other.test), self._splits_file)

    def _beside(self, spec: Data) -> files.PathLike | None:
        """The `--data` folder, if it has a sub-folder for this other dataset."""
        return self._data if self._data and store.holds(self._data, spec.dataset) else None

    def _training_rows(self, fold: int, roles: tuple[str, ...]) -> Mask:
        where = self.protocol.train.where
        keep = self._pool if where is None else self._select(where)
        keep = keep & self._rows_of(self.roles(fold), *roles)
        return keep & self._marked(fold, "train", "val") if self._listed else keep

    def train(self, fold: int, roles: tuple[str, ...] = ("train", "val")) -> Subset:
        """Training images, by default with those of the validation subjects."""
        if self.trainer is not self:
            subset = self.trainer.train(self.trainer.chosen(fold)[0], roles)
            ours, theirs = self.protocol.test, self.trainer.protocol.test
            same = (ours.dataset, ours.manifest) == (theirs.dataset, theirs.manifest)
            if same and (shared := sorted(set(subset.subjects) & set(self.test(fold).subjects))):
                raise BenchError(f"fold {fold} trains on its test subjects {some(shared)}.")
            return subset
        rows = np.flatnonzero(self._training_rows(fold, roles))
        in_gallery = selection.matching(self.manifest, self.protocol.gallery.where)[rows]
        return Subset(self.protocol, self.manifest, rows, in_gallery)

    def val(self, fold: int) -> Subset:
        trainer = self.trainer
        if fold not in self._vals:
            self._vals[fold] = trainer._evaluation(fold, trainer._training_rows(fold, ("val",)))
        return self._vals[fold]

    def auxiliary(self, fold: int, roles: tuple[str, ...] = ("train", "val")) -> Subset | None:
        """The visible source for transfer. Within the same dataset, training subjects only."""
        if self.trainer is not self:
            return self.trainer.auxiliary(fold, roles)
        spec, test = self.protocol.auxiliary, self.protocol.test
        if spec is None:
            return None
        if (spec.dataset, spec.manifest) in (("", None), (test.dataset, test.manifest)):
            manifest, keep = self.manifest, self._rows_of(self.roles(fold), *roles)
        else:
            manifest = _manifest(spec, self._beside(spec))
            keep = np.ones(len(manifest), bool)
        rows = np.flatnonzero(
            keep & selection.matching(manifest, spec.where) & selection.labelled(manifest)
        )
        return Subset(self.protocol, manifest, rows, np.zeros(len(rows), bool))

    def shortfalls(self, folds: list[int]) -> list[str]:
        """How this copy differs from the counts and lists that the protocol expects."""
        expect = self.protocol.expect
        checks: list[tuple[str, object, object]] = [
            ("images", expect.images, int(self._pool.sum())),
        ]
        if expect.subjects:
            checks.append(("subjects", expect.subjects, len(self._subjects(self._pool))))
        for fold in [] if self._own_splits else folds:
            test, count = self.test(fold), expect.test_images
            gallery = int(test.in_gallery.sum())
            count = count[fold - 1] if isinstance(count, list) else count
            checks.append((f"test images in fold {fold}", count, len(test) - gallery))
            checks.append((f"gallery images in fold {fold}", expect.gallery, gallery))
            if expect.hashes:
                checks.append(
                    (f"as the hash of fold {fold}", expect.hashes[fold - 1], test.digest())
                )
        return [
            f"expected {wanted} {what}, found {found}"
            for what, wanted, found in checks
            if wanted is not None and wanted != found
        ]

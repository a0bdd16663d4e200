"""A protocol applied to a manifest: its folds, and how the copy differs from the full dataset."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from faceland_bench import files
from faceland_bench.datasets import store
from faceland_bench.datasets.manifest import Manifest, read_manifest
from faceland_bench.errors import BenchError, located, some, warn
from faceland_bench.formats.splits import Splits, read_splits
from faceland_bench.protocol import catalogue, leaks, selection, splitting
from faceland_bench.protocol.division import Division
from faceland_bench.protocol.rules import FoldRules
from faceland_bench.protocol.spec import Data, Protocol
from faceland_bench.protocol.subset import Subset


def _manifest(spec: Data, data: files.PathLike | None) -> Manifest:
    if spec.manifest and data is None:
        return replace(read_manifest(spec.manifest), dataset=spec.dataset)
    return store.load(spec.dataset, data)


class Benchmark:
    """Open one with `tasks.open_benchmark`, which finds the rules of the protocol's task."""

    def __init__(
        self,
        protocol: Protocol,
        rules: FoldRules,
        data: files.PathLike | Manifest | None = None,
        splits: files.PathLike | None = None,
    ) -> None:
        self.protocol, self.rules = protocol, rules
        self._data = None if isinstance(data, Manifest) else data
        self._splits_file = splits
        self.manifest = data if isinstance(data, Manifest) else _manifest(self.protocol.test, data)
        self.splits: Splits | None = None if splits is None else read_splits(splits)
        self.folds = list(self.splits or range(1, self.protocol.fold_count + 1))
        own = None if self.protocol.train.protocol else self.splits
        self._division = Division(protocol, rules, self.manifest, own)
        self._tests: dict[int, Subset] = {}
        self._vals: dict[int, Subset] = {}
        if own:
            known = self._division.subjects(self._division.pool)
            if strangers := sorted(set().union(*own.values()) - set(known)):
                raise BenchError(
                    f"{splits}: {len(strangers)} subjects ({some(strangers)}) are not in this "
                    f"protocol's data, whose subjects look like {some(known)}."
                )
        elif self.splits and self.protocol.split.rule != "none":
            raise BenchError(f"{self.protocol.name} trains elsewhere and takes no --splits.")

    def chosen(self, folds: int | Iterable[int] | None) -> list[int]:
        if folds is None:
            return self.folds
        wanted = sorted({*map(int, folds if isinstance(folds, Iterable) else [folds])})
        if absent := [fold for fold in wanted if fold not in self.folds]:
            raise BenchError(
                f"{self.protocol.name} has no fold {absent[0]}; its folds are "
                f"{some(self.folds, 20)}."
            )
        return wanted or self.folds

    def roles(self, fold: int) -> splitting.Roles:
        return self._division.roles(fold)

    def test(self, fold: int) -> Subset:
        if fold not in self._tests:
            self._tests[fold] = self._division.test(fold)
        return self._tests[fold]

    @cached_property
    def trainer(self) -> Benchmark:
        """The benchmark whose folds supply the training data."""
        if self.protocol.train.protocol is None:
            return self
        other = catalogue.get(self.protocol.train.protocol)
        if other.train.protocol or other.task != self.protocol.task:
            raise BenchError(f"{other.name} has no training data of its own for this task.")
        with located(f"{self.protocol.name} trains on {other.name}"):
            return Benchmark(other, self.rules, self._beside(other.test), self._splits_file)

    def _beside(self, spec: Data) -> files.PathLike | None:
        """The `--data` folder, if it has a sub-folder for this other dataset."""
        return self._data if self._data and store.holds(self._data, spec.dataset) else None

    def train(self, fold: int, roles: tuple[str, ...] = ("train", "val")) -> Subset:
        """Training images, by default with those of the validation subjects."""
        if self.trainer is self:
            return self._without_leaks(self._division.train(fold, roles), fold, roles)
        subset = self.trainer.train(self.trainer.chosen(fold)[0], roles)
        leaked = self._held_out(fold, roles).among(subset.manifest)[subset.rows]
        if leaked.any():
            raise BenchError(
                f"fold {fold} of {self.protocol.name} trains on its test subjects "
                f"{some(subset.subjects.filter(leaked).unique().sort())}. If those are other "
                "people of the same names, keep each dataset's manifest in a folder of its own."
            )
        return subset

    def val(self, fold: int) -> Subset:
        if fold not in self._vals:
            self._vals[fold] = self.trainer._division.val(fold)
        return self._vals[fold]

    @cached_property
    def _auxiliary_manifest(self) -> Manifest:
        spec, test = self.protocol.auxiliary, self.protocol.test
        assert spec is not None
        if (spec.dataset, spec.manifest) in (("", None), (test.dataset, test.manifest)):
            return self.manifest
        return _manifest(spec, self._beside(spec))

    def auxiliary(self, fold: int, roles: tuple[str, ...] = ("train", "val")) -> Subset | None:
        """The visible source for transfer, without anyone who is held out."""
        if self.trainer is not self:
            subset = self.trainer.auxiliary(fold, roles)
            return None if subset is None else self._without_leaks(subset, fold, roles)
        if (spec := self.protocol.auxiliary) is None:
            return None
        manifest = self._auxiliary_manifest
        keep = selection.matching(manifest, spec.where)
        if manifest is self.manifest:
            keep &= self._division.rows_of(self.roles(fold), *roles)
        rows = np.flatnonzero(keep)
        subset = self.rules.to_train_on(
            Subset(self.protocol, manifest, rows, np.zeros(len(rows), bool))
        )
        return self._without_leaks(subset, fold, roles, spec.pairs == "same-subject")

    def _held_out(self, fold: int, roles: tuple[str, ...]) -> leaks.HeldOut:
        """The test subjects and, unless they are trained on, the validation subjects."""
        held = ("test",) if "val" in roles or self.trainer is not self else ("test", "val")
        return leaks.HeldOut(self.manifest, self._division.rows_of(self.roles(fold), *held))

    def _without_leaks(
        self, subset: Subset, fold: int, roles: tuple[str, ...], same_names: bool = False
    ) -> Subset:
        if not subset:
            return subset
        leaked = self._held_out(fold, roles).among(subset.manifest, same_names)[subset.rows]
        if not leaked.any():
            return subset
        warn(
            f"{leaked.sum():,} images ({some(subset.ids.filter(leaked))}) show held-out subjects "
            f"of fold {fold}, and are left out of training."
        )
        return replace(subset.filtered(~leaked), left_out=subset.left_out + int(leaked.sum()))

    def shortfalls(self, folds: list[int]) -> list[str]:
        """How this copy differs from the counts and lists that the protocol expects."""
        expect, division = self.protocol.expect, self._division
        checks: list[tuple[str, object, object]] = [
            ("images", expect.images, int(division.pool.sum())),
        ]
        if expect.subjects:
            checks.append(("subjects", expect.subjects, len(division.subjects(division.pool))))
        for fold in [] if division.splits else folds:
            test, count = self.test(fold), expect.test_images
            gallery = int(test.in_gallery.sum())
            count = count[fold - 1] if isinstance(count, list) else count
            checks.append(
                (f"test images in fold {fold}", count, len(test) + test.unscorable - gallery)
            )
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

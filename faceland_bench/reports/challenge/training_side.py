"""The training data of a challenge: its images, its labelled lists and their protocol."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from faceland_bench import files, tasks
from faceland_bench.datasets.manifest import PALETTE, Manifest
from faceland_bench.errors import warn
from faceland_bench.formats.tables import write_csv
from faceland_bench.metrics.arrays import Ints, Mask
from faceland_bench.protocol import catalogue, selection
from faceland_bench.protocol.benchmark import Benchmark
from faceland_bench.protocol.spec import Auxiliary, Box, Protocol, Side, Split, Test
from faceland_bench.protocol.subset import Subset
from faceland_bench.reports.challenge.images import Source, write_images
from faceland_bench.reports.challenge.names import TRAINING, Secret
from faceland_bench.reports.challenge.rows import Renamed

PROTOCOL = "train.toml"
_CONDITIONS = ("modality", "range", "camera")
_FEWEST_SUBJECTS = 3
"""A value that fewer subjects share might be the name of one of them."""


def _either(first: Mask, second: Mask, names: tuple[str, str]) -> pl.Series:
    return pl.Series(np.where(first & second, "both", np.where(first, *names)))


def _is_shared(column: pl.Series, subjects: pl.Series) -> bool:
    counts = pl.DataFrame({"value": column, "who": subjects}).unique()["value"].value_counts()
    return len(counts) == 1 or bool((counts["count"] >= _FEWEST_SUBJECTS).all())


@dataclass
class TrainingSide:
    """One fold's training and validation subjects, with any auxiliary images."""

    benchmark: Benchmark
    fold: int
    secret: Secret
    lists: dict[str, Renamed] = field(default_factory=dict)
    """By file name. It is empty if the protocol has no training data."""

    def __post_init__(self) -> None:
        self.main = main = self.benchmark.train(self.fold)
        self.auxiliary = (self.benchmark.auxiliary(self.fold) or None) if main else None
        if not main:
            return
        rows, scope = main.rows, "own" if self.benchmark.trainer is self.benchmark else "training"
        if self.auxiliary and self.auxiliary.manifest is main.manifest:
            rows = np.union1d(rows, self.auxiliary.rows)
        elif self.auxiliary:
            spec = main.protocol.auxiliary
            other = scope if spec and spec.pairs == "same-subject" else "auxiliary"
            self._add("auxiliary", self.auxiliary.manifest, self.auxiliary.rows, other)
        self._add("train", main.manifest, rows, scope)

    def _add(self, name: str, manifest: Manifest, rows: Ints, scope: str) -> None:
        self.lists[name] = Renamed.of(manifest, rows, manifest.images, self.secret, scope)

    def splits(self) -> pl.DataFrame:
        """The fold, in the form that `--splits` reads."""
        roles = (self.benchmark.trainer if self.lists else self.benchmark).roles(self.fold)
        rows = [(self.fold, role, subject) for subject, role in sorted(roles.items())]
        return pl.DataFrame(rows, ["fold", "role", "subject"], orient="row")

    def records(self) -> list[pl.DataFrame]:
        return [own.record(pl.Series([TRAINING] * len(own.rows))) for own in self.lists.values()]

    def _table(self, name: str, public: Path) -> pl.DataFrame:
        listed, protocol = self.lists[name], self.main.protocol
        task, first = tasks.get(protocol.task), listed.first_of_images
        images = listed.names["image"].gather(first)
        sources = [Source(file) for file in listed.manifest.paths(listed.rows[first])]
        written = write_images(public / name, images.to_list(), sources)
        paths = [image.path.relative_to(public).as_posix() for image in written]
        table = listed.names.with_columns(path=pl.col("image").replace_strict(images, paths))
        table = table.with_columns(listed.columns(("synthetic", *task.label_columns)))
        for column in listed.columns((*_CONDITIONS, *protocol.groups, *protocol.gallery.where)):
            if _is_shared(column, table["subject"]):
                table = table.with_columns(column)
            elif column.name in protocol.groups:
                warn(f"The training data has no column '{column.name}', which might name subjects.")
        table = table.with_columns(listed.opaque_columns(("frame", *task.scored_columns)))
        return table.with_columns(pl.lit("none").alias(PALETTE))

    def write(self, public: Path, base: Protocol, box: Box) -> None:
        """`base` has the settings that the training side shares with the test side."""
        original, listed = self.main.protocol, self.lists["train"]
        table, manifest, rows = self._table("train", public), listed.manifest, listed.rows
        roles = self.benchmark.trainer.roles(self.fold)
        table = table.with_columns(split=manifest.subjects.gather(rows).replace_strict(roles))
        protocol = replace(
            base,
            name=f"{base.name}-training",
            groups=[name for name in original.groups if name in table.columns],
            test=Test(manifest="train.csv"),
            split=Split(rule="column", columns=["split"]),
            box=box,
        )
        if original.gallery != Side() or original.probes != Side():
            gallery = selection.matching(manifest, original.gallery.where)[rows]
            probes = selection.matching(manifest, original.probes.where)[rows]
            table = table.with_columns(role=_either(gallery, probes, ("gallery", "probe")))
            protocol = replace(
                protocol,
                gallery=replace(original.gallery, where={"role": ["gallery", "both"]}),
                probes=replace(original.probes, where={"role": ["probe", "both"]}),
            )
        if self.auxiliary:
            table, protocol = self._with_auxiliary(table, protocol, self.auxiliary, public)
        write_csv(public / "train.csv", listed.with_labels(table, boxes=True))
        files.write(public / PROTOCOL, catalogue.as_toml(protocol))

    def _with_auxiliary(
        self, table: pl.DataFrame, protocol: Protocol, auxiliary: Subset, public: Path
    ) -> tuple[pl.DataFrame, Protocol]:
        """Images of the training subjects are in their list, and those of others in a second."""
        spec = self.main.protocol.auxiliary
        assert spec is not None
        if listed := self.lists.get("auxiliary"):
            own = listed.with_labels(self._table("auxiliary", public), boxes=True)
            write_csv(public / "auxiliary.csv", own)
            apart = Auxiliary(manifest="auxiliary.csv", pairs=spec.pairs)
            return table, replace(protocol, auxiliary=apart)
        rows = self.lists["train"].rows
        uses = _either(
            np.isin(rows, self.main.rows), np.isin(rows, auxiliary.rows), ("main", "auxiliary")
        )
        return table.with_columns(use=uses), replace(
            protocol,
            test=replace(protocol.test, where={"use": ["main", "both"]}),
            auxiliary=Auxiliary(where={"use": ["auxiliary", "both"]}, pairs=spec.pairs),
        )

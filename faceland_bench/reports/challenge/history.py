"""What all the builds of a challenge have handed out, which no later build may contradict.

Participants can keep every build. Two that differ could give away what neither does alone.
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from faceland_bench.errors import BenchError, some, warn
from faceland_bench.formats.face_tables import BOX_COLUMNS
from faceland_bench.formats.headers import read_columns
from faceland_bench.formats.tables import write_csv
from faceland_bench.reports.challenge.names import FEEDBACK, FINAL, NAMES, TRAINING

FILE, SPLITS = "history.csv", "splits.csv"
_COLUMNS = ("id", "subject", "part", "source", "original_id", "original_subject", *BOX_COLUMNS)
_FEW_SUBJECTS = 6
_IF_UNPUBLISHED = "If the earlier build was never handed out, name another folder."
_IF_MOVED = {
    "original_subject": (
        "subjects",
        f"Pass a copy of private/{SPLITS} with --splits, with any new subjects added to it.",
    ),
    "original_id": ("images", "Take them out of the manifest."),
}


@dataclass(frozen=True)
class History:
    table: pl.DataFrame
    """The rows of every `names.csv` so far, with the box of each test face, all as text."""

    @classmethod
    def kept_in(cls, private: Path) -> History:
        if (private / FILE).is_file():
            return cls(read_columns(private / FILE, *_COLUMNS).text.fill_null(""))
        if (private / NAMES).is_file():
            raise BenchError(f"{private / FILE}: is missing. Restore it, or name another folder.")
        return cls(pl.DataFrame(schema=dict.fromkeys(_COLUMNS, pl.String)))

    def divided(self, subjects: pl.Series) -> dict[str, str]:
        """Deal the test subjects to the two parts, in the order of their opaque names.

        Those of an earlier build stay where they were.
        """
        names = subjects.unique().sort().to_list()
        if len(names) < 2:
            raise BenchError("a challenge needs two or more test subjects, to have two parts.")
        tested = self.table.filter(pl.col("part").is_in([FEEDBACK, FINAL]))
        earlier = dict(tested.select("subject", "part").iter_rows())
        parts = {name: earlier[name] for name in names if name in earlier}
        lead = sum(1 if part == FINAL else -1 for part in parts.values())
        for name in (name for name in names if name not in earlier):
            parts[name] = FEEDBACK if lead > 0 else FINAL
            lead += 1 if parts[name] == FINAL else -1
        if (fewest := (len(names) - abs(lead)) // 2) < _FEW_SUBJECTS:
            warn(
                f"A part has only {fewest} test subjects, so its ranking will be mostly chance, "
                "and its scores say much about each subject."
            )
        return parts

    def refuse_moves(self, record: pl.DataFrame) -> None:
        """`record` is this build's `names.csv`."""
        in_training = pl.col("part") == TRAINING
        for column, (what, advice) in _IF_MOVED.items():
            now, before = (
                table.select("source", column, in_training).unique()
                for table in (record, self.table)
            )
            moved = now.join(before.with_columns(~pl.col("part")), now.columns)[column].sort()
            if len(moved):
                raise BenchError(
                    f"{what} would change between training and test ({len(moved):,}, first: "
                    f"{some(moved)}), so the builds together would give test labels away. {advice} "
                    f"{_IF_UNPUBLISHED}"
                )

    def warn_of_new_images(self, record: pl.DataFrame) -> None:
        added = record.filter(pl.col("part") != TRAINING).join(self.table, "id", "anti")
        if len(self.table) and len(added):
            warn(
                f"The test set has grown by {len(added):,} faces. Hand out public/ again: earlier "
                "submissions lack them, so every team must predict again."
            )

    def with_earlier_boxes(self, listed: pl.DataFrame) -> pl.DataFrame:
        """The test list. Each face keeps its box, since a second would narrow its points down."""
        if BOX_COLUMNS[0] not in listed.columns:
            return listed
        boxes = pl.col(*BOX_COLUMNS).cast(pl.Float64, strict=False)
        kept = listed.update(self.table.select("id", boxes).drop_nulls().unique("id"), on="id")
        changed = (kept.select(boxes).to_numpy() != listed.select(boxes).to_numpy()).any(axis=1)
        if 2 * changed.sum() > len(listed):
            raise BenchError(
                f"the boxes of {changed.sum():,} test faces would change, so the builds together "
                f"would narrow their points down. Restore the protocol's [box]. {_IF_UNPUBLISHED}"
            )
        if changed.any():
            warn(
                f"Test faces with new labels keep their earlier boxes ({changed.sum():,} of them)."
            )
        return kept

    def write(self, private: Path, record: pl.DataFrame, listed: pl.DataFrame) -> None:
        """Add this build's `names.csv` and test list."""
        boxes = listed.select("id", pl.selectors.by_name(BOX_COLUMNS, require_all=False))
        own = record.join(boxes.cast(pl.String), "id", "left", maintain_order="left")
        table = pl.concat([self.table, own], how="diagonal").fill_null("")
        write_csv(private / FILE, table.unique(maintain_order=True))

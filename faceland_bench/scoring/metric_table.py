"""A task's metrics, declared once for the scorer, the tables, the site and the manual."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum


class Interval(Enum):
    """How a metric's bootstrap replicates become its 95% interval."""

    PERCENTILE = "the percentile interval"
    RATE = "that or Wilson's interval, whichever is wider"
    AREA = "as for a rate, but not limited by the number of samples"


@dataclass(frozen=True)
class MetricInfo:
    """One row of a task's table of metrics.

    Parameters
    ----------
    key : str
        Its name in results. One that ends in `@` stands for a family, such as `vr@1e-3`.
    label : str
        Its heading in tables. It may hold `{level}` or `{percent}`, for what follows the `@`, and
        `{threshold}`.
    higher_is_better : bool
        Which way is better.
    meaning : str
        One sentence for the manual and the site.
    unit : str
        The unit of its values in a result.
    interval : Interval
        How its interval is made.
    is_mean : bool
        Whether it is a plain mean of per-sample values, whose replicates can be audited.
    from_samples : bool
        Whether a result's own per-sample values give it.
    needs_every_fold : bool
        Whether it has no value unless every fold gives one.
    skips_missing : bool
        Whether it leaves out the samples that an entry missed, so that missing them can improve it.
    on_board, in_groups : bool
        Whether boards show it, and whether tables by group do.
    more_digits : int
        How many more decimals than usual it is printed with, if its values are small.

    Examples
    --------
    >>> table = MetricTable([MetricInfo("vr@", "VR@FAR={percent}%", True, "Verification rate.")])
    >>> table.label("vr@1e-3")
    'VR@FAR=0.1%'
    """

    key: str
    label: str
    higher_is_better: bool
    meaning: str
    unit: str = "%"
    interval: Interval = Interval.PERCENTILE
    is_mean: bool = False
    from_samples: bool = True
    needs_every_fold: bool = False
    on_board: bool = False
    in_groups: bool = False
    more_digits: int = 0
    skips_missing: bool = False


class MetricTable:
    """The metrics of one task.

    Parameters
    ----------
    rows : iterable of MetricInfo
        In the order in which boards show them.

    Examples
    --------
    >>> MetricTable([MetricInfo("mae", "MAE", False, "Mean absolute error.")])["mae"].unit
    '%'
    """

    def __init__(self, rows: Iterable[MetricInfo]) -> None:
        self._rows = {row.key: row for row in rows}

    def __iter__(self) -> Iterator[MetricInfo]:
        return iter(self._rows.values())

    def get(self, key: str) -> MetricInfo | None:
        """A metric's row, or None for a key that is no metric."""
        name, at, _ = key.partition("@")
        return self._rows.get(key) or self._rows.get(name + at)

    def __getitem__(self, key: str) -> MetricInfo:
        if (row := self.get(key)) is None:
            raise KeyError(key)
        return row

    def in_order(self, keys: Iterable[str]) -> list[str]:
        """Those of the keys that are metrics, in the table's order."""
        known = [key for key in keys if self.get(key)]
        return sorted(known, key=lambda key: list(self._rows).index(self[key].key))

    def label(self, key: str, threshold: float | None = None) -> str:
        """The heading of a metric, or the key itself for anything else."""
        if (row := self.get(key)) is None:
            return key
        level = key.partition("@")[2]
        return row.label.format(
            level=level.replace("_", " "),
            percent=f"{100 * float(level):g}" if "{percent}" in row.label else "",
            threshold=f"@{threshold:g}%" if threshold else "",
        )

    def markdown(self) -> str:
        """The table for a manual."""
        lines = ["| Key | Unit | Better | Meaning |", "|---|---|---|---|"]
        for row in self:
            key = f"{row.key}…" if row.key.endswith("@") else row.key
            better = "higher" if row.higher_is_better else "lower"
            lines.append(f"| `{key}` | {row.unit} | {better} | {row.meaning} |")
        return "\n".join(lines)

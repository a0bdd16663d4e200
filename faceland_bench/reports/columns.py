"""The columns of a table of several entries: their metrics, groups, names and best figures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from faceland_bench.display.table import Cell
from faceland_bench.reports import summary
from faceland_bench.reports.rows import Row
from faceland_bench.scoring import signature

BY_POINT = "point"
_HASHES = ("split", "labels")


def with_best_marked(rows: Sequence[Row], key: str, cells: Sequence[Cell]) -> list[Cell]:
    """Figures that print alike tie. An entry that is not ranked, or stands alone, is not best.

    None is marked where the best may come of missing more samples than another entry does.
    """
    metric = rows[0].task.metrics[key]
    printed = [
        None if cell.value is None or row.first.unranked else round(cell.value, cell.digits)
        for row, cell in zip(rows, cells, strict=True)
    ]
    rivals = [value for value in printed if value is not None]
    if len(rivals) < 2:
        return list(cells)
    best = max(rivals) if metric.higher_is_better else min(rivals)
    covered = [
        (own, row.coverage) for own, row in zip(printed, rows, strict=True) if own is not None
    ]
    fullest = max(coverage for _, coverage in covered)
    if metric.skips_missing and any(own == best and part < fullest for own, part in covered):
        return list(cells)
    return [replace(cell, is_best=own == best) for cell, own in zip(cells, printed, strict=True)]


def usual_metrics(rows: Sequence[Row]) -> list[str]:
    """The metrics that a board shows, if any of the rows has a value of them."""
    task = rows[0].task
    present = dict.fromkeys(
        key for row in rows for key in row.metrics if row.metric(key).value is not None
    )
    ranked_by = task.ranking_metric(rows[0].first)
    keys = task.metrics.in_order({**present, ranked_by: None})
    return [key for key in keys if task.metrics[key].on_board or key == ranked_by]


def headline_first(rows: Sequence[Row]) -> list[str]:
    """The usual metrics, led by the one that they are ranked by."""
    ranked_by = rows[0].task.ranking_metric(rows[0].first)
    return sorted(usual_metrics(rows), key=lambda key: key != ranked_by)


def group_label(by: str, group: str) -> str:
    """A bare number over a column would read as a figure, so it gets its group's name."""
    return f"{by} {group}" if re.fullmatch(r"[-+.\d]+", group) else group


def groups_of(rows: Sequence[Row], by: str) -> list[str]:
    """The values of a group column, or the names of the points."""
    firsts = [row.first for row in rows]
    if by == BY_POINT and not any(by in result.groups for result in firsts):
        return list(dict.fromkeys(name for result in firsts for name in result.points))
    return list(dict.fromkeys(name for result in firsts for name in result.groups.get(by, ())))


def group_cell(row: Row, by: str, group: str, key: str, digits: int = 2) -> Cell:
    if by == BY_POINT and by not in row.first.groups:
        return row.at_point(group, key, digits)
    return row.in_group(by, group, key, digits)


def metrics_by(rows: Sequence[Row], by: str) -> list[str]:
    """The metric that boards rank by, or else the first that these groups have, and any others
    that the task compares groups by.
    """
    task, groups = rows[0].task, groups_of(rows, by)

    def is_present(key: str) -> bool:
        return any(group_cell(row, by, g, key).value is not None for row in rows for g in groups)

    ranked_by = task.ranking_metric(rows[0].first)
    choices = (ranked_by, *task.compared, *task.metrics.in_order(rows[0].metrics))
    headline = next(filter(is_present, choices), ranked_by)
    return list(dict.fromkeys([headline, *filter(is_present, task.compared_by_group)]))


def threshold_notes(rows: Sequence[Row], keys: Sequence[str]) -> list[str]:
    """For a table of these metrics by group."""
    if set(keys).isdisjoint(rows[0].task.compared_by_group):
        return []
    return [
        "An entry's groups share one threshold, which its result gives. Compare the groups of a "
        "row, and not the rows."
    ]


def board_names(boards: list[list[Row]]) -> list[str]:
    """Each signature's protocol, with whatever tells it from the others of that protocol."""
    firsts, names = [board[0].first for board in boards], []
    for result in firsts:
        own = signature.fields(result.signature)
        others = [other for other in firsts if other.protocol == result.protocol]
        differences = [
            f"{key} {value}"
            for key, value in own.items()
            if key not in _HASHES
            and any(signature.fields(other.signature).get(key) != value for other in others)
        ]
        if any(other.counts["expected"] != result.counts["expected"] for other in others):
            differences.append(f"{result.counts['expected']:,} samples")
        names.append(", ".join([summary.heading(result), *differences]))
    counts = Counter(names)
    return [
        f"{name}, no. {names[: place + 1].count(name)}" if counts[name] > 1 else name
        for place, name in enumerate(names)
    ]

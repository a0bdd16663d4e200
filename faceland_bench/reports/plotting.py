"""`fbench plot`: the task's curves of results, as figures for a paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from faceland_bench import files
from faceland_bench.display.charts import COLUMN_WIDTH, Chart, Series
from faceland_bench.display.line_styles import MOST_CURVES
from faceland_bench.errors import BenchError, warn
from faceland_bench.outputs import Guard
from faceland_bench.reports import summary
from faceland_bench.reports.columns import board_names
from faceland_bench.reports.entries import Sources
from faceland_bench.reports.pages import Names, slug
from faceland_bench.reports.rows import (
    Row,
    by_signature,
    load_rows,
    ranked,
    tell_apart,
    warn_of_namesakes,
)

_WIDTHS = (2.5, 20)


def drawn(rows: Sequence[Row]) -> list[Row]:
    """As many of the first rows as have a line style of their own, with the floor among them."""
    floors = [row for row in rows[MOST_CURVES:] if row.is_floor][:1]
    return [*rows[: MOST_CURVES - len(floors)], *floors]


def _label(row: Row) -> str:
    marks = [f"{row.seeds} seeds"] if row.seeds > 1 else []
    marks += ["not ranked"] if row.first.unranked else []
    return f"{row.name} ({', '.join(marks)})" if marks else row.name


def charts(rows: Sequence[Row], name: str, links: Mapping[Row, str] = {}) -> dict[str, Chart]:
    """Each of the task's curves that any of the rows has, by its key. `name` is their board's."""
    found = {}
    for key, kind in rows[0].task.curves.items():
        if not (curves := {row: curve for row in rows if (curve := row.curve(key))}):
            continue
        known = [k for k in kind.headline if any(r.metric(k).value is not None for r in curves)]
        shared = [k for k in known if all(r.metric(k).value is not None for r in curves)]
        headline = next(iter(shared or known), "")
        series = [
            Series(_label(row), *curves[row], row.metric(headline).text, links.get(row, ""))
            for row in sorted(curves, key=lambda row: row.standing(headline))
        ]
        title = f"{kind.title or key.upper()} on {name}"
        found[key] = Chart.of(kind, series, title, summary.column(rows[0].first, headline))
    return found


def plot(
    results: Sources,
    output: files.PathLike,
    *,
    width: float = COLUMN_WIDTH,
    overwrite: bool = False,
) -> list[Path]:
    """Draw the task's curves of results as PDF, SVG and PNG, with a figure for each protocol.

    The seeds of one entry are one curve, with a band of one standard deviation. A figure holds the
    best twelve entries.

    Parameters
    ----------
    results : path, Result or a list of them
        Result files, or folders that hold them at any depth.
    output : path
        The folder for the files, which are named `<protocol>-<curve>`.
    width : float
        In inches. The default is a column of a two-column paper.
    overwrite : bool
        Replace other finished work of the benchmark's.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> [path.name for path in fb.plot(fb.run("mean-shape", "demo-landmarks", "runs"), "figures")]
    ['demo-landmarks-ced.pdf', 'demo-landmarks-ced.svg', 'demo-landmarks-ced.png']
    """
    from faceland_bench.display import plots

    if not _WIDTHS[0] <= width <= _WIDTHS[1]:
        raise BenchError(
            f"the width is in inches, from {_WIDTHS[0]} to {_WIDTHS[1]}; found {width}."
        )
    guard, stems = Guard(overwrite), Names()
    figures: dict[str, Chart] = {}
    with guard.reading():
        boards = by_signature(load_rows(results))
    for rows, name in zip(boards, board_names(boards), strict=True):
        warn_of_namesakes(rows)
        tell_apart(rows)
        if len(shown := drawn(ranked(rows))) < len(rows):
            warn(f"Only {len(shown)} of the {len(rows)} entries on {name} are drawn.")
        stem = stems.unique(slug(name.replace(" (synthetic)", "")))
        figures |= {f"{stem}-{slug(key)}": chart for key, chart in charts(shown, name).items()}
    if not figures:
        raise BenchError("these results have no curves to draw.")
    with guard.folder(output, "a plot") as scratch:
        for stem, chart in figures.items():
            plots.save(plots.curves(chart, width), scratch / stem)
    return [Path(output, f"{stem}.{form}") for stem in figures for form in plots.FORMATS]

"""demo, compare, table, plot and leaderboard."""

from pathlib import Path
from typing import Any

import click

from faceland_bench.cli import options


@click.command()
@options.output(
    options.FOLDER, "Where to write.", required=False, default="fbench-demo", show_default=True
)
@options.overwrite
def demo(output: Path, overwrite: bool) -> None:
    """Find the faces in a rendered frame, and build a board of example entries. Works offline."""
    from faceland_bench.demo import demo, detect_in_scene
    from faceland_bench.reports.board import Board
    from faceland_bench.reports.entries import load_entries

    results, index = demo(output, overwrite)
    for protocol in dict.fromkeys(result.protocol for result in results):
        board = Board(load_entries(result for result in results if result.protocol == protocol))
        for track, entries in board.tracks().items():
            table = board.ranking(track, entries)[0]
            table.columns, table.rows = table.columns[:5], [row[:5] for row in table.rows]
            click.echo(table)
    count, picture = detect_in_scene(output, overwrite)
    click.echo(f"fbench detect found {count} faces in a rendered thermal frame: see {picture}")
    click.echo(f"Open {index}")


@click.command()
@click.argument("results", nargs=-1, required=True, type=options.PATH)
@click.option("--metric", "metrics", multiple=True, help="Such as nme or vr@1e-3; may be repeated.")
@options.form("json")
def compare(results: tuple[Path, ...], metrics: tuple[str, ...], form: str) -> None:
    """Paired tests between results with equal signatures."""
    import json

    from faceland_bench.reports.comparison import compare

    found = compare(results, metrics)
    click.echo(
        json.dumps(found.to_dict(), indent=1)
        if form == "json"
        else found.table().render(form).rstrip()
    )


@click.command()
@click.argument("results", nargs=-1, type=options.PATH)
@click.option("--like", required=True, help="A published table, such as poster2021:5 or wu2018:2.")
@click.option(
    "--reported", type=options.FILE, help="More published rows: name, cite and the table's columns."
)
@options.form()
@options.output(options.FILE, "Write to this file too.", required=False)
@options.overwrite
def table(
    results: tuple[Path, ...],
    like: str,
    reported: Path | None,
    form: str,
    output: Path | None,
    overwrite: bool,
) -> None:
    """A paper's table, in its own columns and units, with your rows added."""
    from faceland_bench.outputs import Guard
    from faceland_bench.reports import paper_tables

    guard = Guard(overwrite)
    with guard.reading():
        text = paper_tables.table(results, like, reported).render(form)
    if output:
        guard.write(output, text, "a table")
    click.echo(text, nl=False)


@click.command()
@click.argument("submissions", nargs=-1, required=True)
@options.protocol(required=True)
@options.output(options.FOLDER, "Where to write the figures.")
@options.folds
@options.overwrite
def plot(
    submissions: tuple[str, ...], protocol: str, output: Path, overwrite: bool, **rest: Any
) -> None:
    """Draw embeddings in two dimensions, and their variances against PCA dimension."""
    from faceland_bench.api.plotting import plot_submissions
    from faceland_bench.scoring.options import ScoreOptions

    plot_submissions(submissions, protocol, output, ScoreOptions(**rest), overwrite)
    click.echo(f"Wrote {output}")


@click.command()
@click.argument("results", nargs=-1, required=True, type=options.PATH)
@options.output(options.FOLDER, "The site's folder.")
@click.option(
    "--protocol", "-p", "protocols", multiple=True, help="Your own protocol file, to publish too."
)
@click.option(
    "--rescore", is_flag=True, help="Score again each submission that lies beside its result."
)
@options.data
@click.option(
    "--splits", type=options.FILE, multiple=True, help="An entry's own folds; may be repeated."
)
@options.overwrite
def leaderboard(results: tuple[Path, ...], output: Path, **rest: Any) -> None:
    """Build a static site from results, folders of them, or an earlier site.

    The entries that are in OUTPUT already stay, unless you pass --overwrite.
    """
    from faceland_bench.reports.site import leaderboard

    click.echo(f"Open {leaderboard(results, output, **rest)}")


COMMANDS = (demo, compare, table, plot, leaderboard)

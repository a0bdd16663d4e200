"""demo, compare, table, plot, leaderboard and challenge."""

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
    from faceland_bench.reports.board_tables import for_paper
    from faceland_bench.reports.rows import by_signature, load_rows

    results, index = demo(output, overwrite)
    for board in map(Board, by_signature(load_rows(results))):
        for track in board.tracks:
            click.echo(for_paper(board, track).with_columns(range(5)))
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
@click.option("--metric", "metrics", multiple=True, help="Such as nme or vr@1e-3; may be repeated.")
@click.option("--by", help="A column for each value of this group; or point, or protocol.")
@click.option("--intervals/--no-intervals", default=True, help="Give the 95% intervals.")
@click.option("--digits", type=int, default=2, show_default=True, help="The number of decimals.")
@click.option(
    "--like", help="Add your rows to a published table, such as poster2021:5 or wu2018:2."
)
@click.option(
    "--reported", type=options.FILE, help="More published rows: name, cite and the table's columns."
)
@options.form()
@options.output(options.FILE, "Write to this file too.", required=False)
@options.overwrite
def table(
    results: tuple[Path, ...], form: str, output: Path | None, overwrite: bool, **rest: Any
) -> None:
    """A paper's table of results, or of folders of them. Seeds of one entry share a row."""
    from faceland_bench.outputs import Guard
    from faceland_bench.reports.tables import table

    guard = Guard(overwrite)
    with guard.reading():
        text = table(results, **rest).render(form)
    if output:
        guard.write(output, text, "a table")
    click.echo(text, nl=False)


@click.command()
@click.argument("sources", metavar="RESULT...", nargs=-1, required=True)
@options.output(options.FOLDER, "Where to write the figures.")
@click.option("--width", type=float, help="In inches.  [default: 3.25, a paper's column]")
@options.protocol()
@click.option("--name", "names", multiple=True, help="With --protocol: one for each submission.")
@options.folds
@options.overwrite
def plot(
    sources: tuple[str, ...],
    output: Path,
    width: float | None,
    protocol: str | None,
    names: tuple[str, ...],
    overwrite: bool,
    **rest: Any,
) -> None:
    """Draw the task's curves of results, as PDF, SVG and PNG.

    With --protocol, it takes submissions of embeddings instead, and draws them in two dimensions
    and their variances against PCA dimension.
    """
    if protocol is None:
        from faceland_bench.reports.plotting import plot

        if names or options.given(rest):
            raise click.UsageError("--name, --data, --fold and --splits go with --protocol.")
        for path in plot(sources, output, overwrite=overwrite, **options.given({"width": width})):
            click.echo(f"Wrote {path}")
        return
    from faceland_bench.api.plotting import plot_submissions
    from faceland_bench.scoring.options import ScoreOptions

    if width is not None:
        raise click.UsageError("--width is for the curves of results, without --protocol.")
    if names and len(names) != len(sources):
        raise click.UsageError("give --name once for each submission.")
    each = [ScoreOptions(name=name, **rest) for name in names or [None] * len(sources)]
    plot_submissions(list(zip(sources, each, strict=True)), protocol, output, overwrite)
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
@click.option(
    "--challenge", type=options.FOLDER, help="Score a folder of submissions on this challenge."
)
@click.option("--final", is_flag=True, help="With --challenge: show the final part too.")
@options.overwrite
def leaderboard(results: tuple[Path, ...], output: Path, **rest: Any) -> None:
    """Build a static site from results, folders of them, or an earlier site.

    The entries that are in OUTPUT already stay, unless you pass --overwrite.
    """
    from faceland_bench.reports.site import leaderboard

    click.echo(f"Open {leaderboard(results, output, **rest)}")


@click.command()
@click.argument("protocol")
@options.output(options.FOLDER, "Where to write public/, private/ and codabench.zip.")
@options.data
@click.option("--fold", type=int, help="The fold whose subjects are used.  [default: the first]")
@click.option("--splits", type=options.FILE, help="Your own folds: fold,role,subject rows.")
@options.overwrite
def challenge(protocol: str, output: Path, **rest: Any) -> None:
    """Make a challenge: data to hand out, labels to keep, and a Codabench bundle."""
    from faceland_bench.reports.challenge.building import BUNDLE, challenge

    folder = challenge(protocol, output, **rest)
    click.echo(
        f"Hand out {folder / 'public'}.\n"
        f"Keep {folder / 'private'} secret, and back it up: it holds the test labels.\n"
        f"So does {folder / BUNDLE}, which is for uploading to Codabench. Without Codabench, run:\n"
        f"  fbench leaderboard SUBMISSIONS --challenge {folder} -o site"
    )


COMMANDS = (demo, compare, table, plot, leaderboard, challenge)

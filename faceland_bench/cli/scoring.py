"""score, check, export and protocols."""

from pathlib import Path
from typing import Any

import click

from faceland_bench.cli import options

_reading = options.together(
    options.folds,
    click.option(
        "--scheme", help="The points' order where the count cannot tell, such as 106-lapa."
    ),
    click.option(
        "--ids", type=options.FILE, help="A .npy file's id list, or a COCO annotation file."
    ),
    options.pts_origin,
    options.columns,
    click.option(
        "--image-size", metavar="640x512", help="For coordinates that are fractions of it."
    ),
    click.option("--distances", is_flag=True, help="Lower scores mean more alike."),
    click.option("--allow-missing", is_flag=True, help="Count absent ids as failures."),
    options.validation,
)


@click.command()
@click.argument("file")
@options.protocol()
@click.option(
    "--truth", type=options.PATH, help="Landmarks, boxes or a trial list, in place of a protocol."
)
@click.option("--task", help="With --truth, such as detection.  [default: what the files hold]")
@click.option("--truth-columns", help="As --columns, for the truth.")
@click.option(
    "--impostors", type=options.FILE, help="Impostor scores, when FILE lists the genuine ones."
)
@_reading
@click.option("--name", help="The entry's name in tables.")
@click.option(
    "--seed", type=options.SEED, help="Its training seed. Seeds of one name share a table's row."
)
@options.annotations
@click.option("--normaliser", type=click.Choice(["pupils", "corners", "box", "diagonal"]))
@click.option(
    "--threshold", type=float, help="Of the AUC and failure rate, as a fraction.  [default: 0.10]"
)
@click.option(
    "--far",
    type=float,
    multiple=True,
    help="Another FAR to give the VR at, as a fraction. It also sets the threshold of --dev.",
)
@click.option(
    "--dev",
    type=options.FILE,
    help="Fix a threshold on this score file or validation result: gives FMR, FNMR and HTER.",
)
@click.option(
    "--templates", type=options.PATH, help="For a trial list of templates: id,template,media rows."
)
@click.option(
    "--claim", multiple=True, metavar="nme=3.72", help="Say which convention gives this figure."
)
@options.form("json")
@options.output(options.FILE, "Save the result as JSON.", required=False)
@click.option("--report", type=options.FILE, help="Write one self-contained HTML page.")
@click.option("--images", is_flag=True, help="Draw the worst faces or matches in the report.")
@options.overwrite
def score(
    file: str,
    protocol: str | None,
    claim: tuple[str, ...],
    form: str,
    output: Path | None,
    report: Path | None,
    images: bool,
    overwrite: bool,
    **rest: Any,
) -> None:
    """Score boxes, points, embeddings or scores. FILE may be a pattern, as 'fold{fold}.npz'."""
    from faceland_bench.api.scoring import evaluate, result_of
    from faceland_bench.outputs import Guard
    from faceland_bench.reports import summary
    from faceland_bench.reports.rows import Row
    from faceland_bench.scoring import claims
    from faceland_bench.scoring.options import ScoreOptions

    if images and not report:
        raise click.UsageError("--images needs --report.")
    if output and report and output.resolve() == report.resolve():
        raise click.UsageError("--output and --report name the same file.")
    guard = Guard(overwrite)
    with guard.reading():
        evaluation = evaluate(
            file, protocol, ScoreOptions(claims=claims.parse(claim), **options.given(rest))
        )
        result = result_of(evaluation)
    if output:
        guard.check([output], result.origin)
    if report:
        from faceland_bench.reports.report import report_page

        guard.write(report, report_page(result, evaluation, images), "a report")
    if output:
        guard.write(output, result.to_json(), result.origin)
    if form == "json":
        click.echo(result.to_json(), nl=False)
    else:
        click.echo(
            "\n".join(t.render(form) for t in summary.printed(Row.of(result), form)), nl=False
        )
    for line in result.claims:
        click.echo(f"Claim: {line}", err=form != "table")


@click.command()
@click.argument("file")
@options.protocol(required=True)
@_reading
def check(file: str, protocol: str, **rest: Any) -> None:
    """Validate a submission. The manifest need not have labels."""
    from faceland_bench.api.checking import check
    from faceland_bench.errors import warn

    checked = check(file, protocol, **options.given(rest))
    for message in (*(f"Likely mistake: {line}" for line in checked.diagnosis), *checked.notes):
        warn(message)
    folds = "1 fold" if len(checked.folds) == 1 else f"{len(checked.folds)} folds"
    click.echo(
        f"{file} passes the checks for {checked.protocol}: {checked.images:,} images in "
        f"{folds}, {checked.missing:,} of them missing or failed."
    )


@click.command()
@click.argument("protocol")
@options.output(options.FOLDER, "Where to write.")
@options.folds
@options.overwrite
def export(protocol: str, output: Path, **rest: Any) -> None:
    """Write each fold's lists and a template submission, for someone who holds the labels.

    The folds together hold the test labels, and ids and paths name the subjects. To hand data out,
    use fbench challenge.
    """
    from faceland_bench.api.exporting import FOR_THE_HOLDER, export

    click.echo(f"Wrote {export(protocol, output, **rest)}\n{FOR_THE_HOLDER}")


@click.command()
@click.argument("name", required=False)
def protocols(name: str | None) -> None:
    """List the protocols, or describe one and how to get its data."""
    from faceland_bench.display.table import Cell, Table
    from faceland_bench.protocol import catalogue

    if name is None:
        every = [catalogue.get(name) for name in catalogue.names()]
        rows = [
            [*map(Cell, (p.name, p.task, f"{p.fold_count} {p.folds}", p.description))]
            for p in every
        ]
        click.echo(Table("Protocols", ["Name", "Task", "Folds", "Description"], rows), nl=False)
        return
    from faceland_bench.datasets import store

    protocol = catalogue.get(name)
    click.echo(catalogue.as_toml(protocol).decode())
    for dataset in catalogue.datasets_of(protocol):
        state = "imported" if dataset in store.imported() else "not imported"
        click.echo(
            f"# The dataset {dataset} is {state}. {store.how_to_get(dataset)}".replace("\n", "\n# ")
        )


COMMANDS = (score, check, export, protocols)

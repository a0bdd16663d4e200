"""data import, list, check and show."""

from pathlib import Path
from typing import Any

import click

from faceland_bench.cli import options


@click.group()
def data() -> None:
    """Import, list, check and look at datasets."""


@data.command("import")
@click.argument("dataset")
@click.argument("source", type=options.PATH)
@options.output(
    options.FOLDER, "Where to write manifest.csv.  [default: under $FBENCH_HOME]", required=False
)
@click.option("--name", help="The name to keep it under.")
@click.option(
    "--pattern", multiple=True, help="arl, folder, lists: how names are built; may be repeated."
)
@click.option(
    "--annotations", type=options.PATH, help="arl, folder: landmarks, if not beside the images."
)
@click.option(
    "--map", multiple=True, metavar="FIELD:OLD=NEW", help="arl, folder: translate a field's value."
)
@click.option("--modality", help="folder: where the pattern has none.  [default: thermal]")
@click.option("--scheme", help="folder: the points' order where the count cannot tell.")
@click.option(
    "--point-order", metavar="1,0,2,4,3", help="arl, folder: which points to take, in order."
)
@click.option(
    "--swap-xy", is_flag=True, default=None, help="arl, folder: the annotations are (y, x)."
)
@options.pts_origin
@options.columns
@options.palette
@click.option("--gallery", help="lists: the gallery list; {fold} stands for 1, 2, …")
@click.option("--probes", help="lists: the probe list.")
@click.option(
    "--train", multiple=True, help="lists: a training list; one, or one for each modality."
)
@click.option("--gallery-root", help="lists: the folder that the gallery's paths start from.")
@click.option("--probe-root", help="lists: the folder that the probes' paths start from.")
@click.option("--crops", is_flag=True, default=None, help="casia-nir-vis: use the 128 × 128 crops.")
@options.overwrite
def import_(dataset: str, source: Path, **rest: Any) -> None:
    """Turn your copy of a dataset into a manifest. Images stay where they are.

    DATASET is a name from `fbench data list`; or folder or lists, for your own data.
    """
    from faceland_bench.datasets.importing import import_dataset

    imported = import_dataset(dataset, source, **options.given(rest))
    manifest = imported.manifest
    for line in imported.report:
        click.echo(line)
    click.echo(
        f"Wrote {imported.path}: {manifest.images.n_unique():,} images of "
        f"{manifest.subjects.n_unique():,} subjects."
    )
    if imported.protocol_path:
        click.echo(f"Use it with --protocol {imported.protocol_path}")


@data.command("list")
def list_() -> None:
    """The datasets that can be imported, and those that are."""
    from faceland_bench import files
    from faceland_bench.datasets import dataset, store
    from faceland_bench.display.table import Cell, Table

    known = {name: dataset.find(name) for name in dataset.names()}
    titles = {name: found.title for name, found in known.items() if found and not found.is_generic}
    here = store.imported()
    rows = [
        [Cell(name), Cell("imported" if name in here else ""), Cell(titles.get(name, "Your own"))]
        for name in sorted({*titles, *here})
    ]
    click.echo(Table(f"Datasets in {files.home()}", ["Name", "State", "What"], rows), nl=False)


def _manifest(dataset: str | None, folder: Path | None) -> Any:
    from faceland_bench.datasets import store

    if folder:
        return store.load(dataset or "", folder)
    if dataset is None:
        raise click.UsageError("name a dataset, or a manifest's folder.")
    return store.named_or_at(dataset)


@data.command()
@click.argument("dataset", required=False)
@options.data
def check(dataset: str | None, data: Path | None) -> None:
    """Count a dataset's images and look for faults. DATASET is a name or a manifest's path."""
    from faceland_bench.datasets.checks import check_manifest
    from faceland_bench.errors import BenchError

    manifest = _manifest(dataset, data)
    findings = check_manifest(manifest)
    counts = ", ".join(f"{count:,} {what}" for what, count in findings.counts.items())
    click.echo(f"Synthetic: {counts}." if manifest.synthetic else f"{counts}.")
    if findings.problems:
        raise BenchError("\n".join(findings.problems))
    click.echo("No faults found.")


@data.command()
@click.argument("dataset", required=False)
@options.data
@options.output(
    options.FILE,
    "The picture to write.",
    required=False,
    default="contact-sheet.png",
    show_default=True,
)
@click.option("--count", type=click.IntRange(1, 600), default=24, show_default=True)
@options.overwrite
def show(dataset: str | None, data: Path | None, output: Path, count: int, overwrite: bool) -> None:
    """Draw a contact sheet with the points on it."""
    from faceland_bench.datasets.contact_sheet import contact_sheet
    from faceland_bench.imaging import decoding
    from faceland_bench.outputs import Guard

    guard = Guard(overwrite)
    with guard.reading():
        manifest = _manifest(dataset, data)
    guard.inputs.update(manifest.path_texts)
    guard.write(output, decoding.encoded(output, contact_sheet(manifest, count)), "a contact sheet")
    click.echo(f"Wrote {output}")


COMMANDS = (data,)

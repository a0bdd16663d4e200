"""detect, entrants, run, predict, pretrain and model export."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from faceland_bench.cli import options

_trusted = click.option(
    "--entrant", metavar="MODULE:CLASS", help="Allow your own entrant's code to load."
)


@click.command()
@click.argument("source", metavar="INPUT")
@options.output(options.FILE, "The .csv file, with a row for each face.")
@click.option(
    "--min-score", type=click.FloatRange(0, 1), help="Leave out faces below it.  [default: 0.7]"
)
@click.option(
    "--overlay", type=options.PATH, help="Draw the faces: a folder, or one .png or .mp4 file."
)
@click.option(
    "--regions", is_flag=True, help="Add the mean of the nose, forehead, cheeks and more."
)
@click.option("--sequence", is_flag=True, help="A folder's images are the frames of one recording.")
@click.option(
    "--model", type=options.FOLDER, help="A trained detector, in place of the bundled one."
)
@options.palette
@_trusted
@options.overwrite
def detect(source: str, output: Path, **rest: Any) -> None:
    """Find faces and 68 points in a thermal image, folder, stack or video. Needs no training."""
    from faceland_bench.cli.progress import Terminal
    from faceland_bench.inference.detecting import detect_frames

    with Terminal() as monitor:
        count = detect_frames(source, output, monitor=monitor, **options.given(rest))
    click.echo(f"Wrote {count:,} {'face' if count == 1 else 'faces'} to {output}")
    if count == 0:
        click.echo("If warm things are dark in these frames, pass --palette black-hot.", err=True)


@click.command()
@click.argument("name", required=False)
def entrants(name: str | None) -> None:
    """List the entrants, or show one's settings under each preset."""
    import msgspec

    from faceland_bench.display.table import Cell, Table
    from faceland_bench.entrants import registry
    from faceland_bench.errors import BenchError

    def about(name: str) -> list[str]:
        try:
            kind = registry.find(name)
        except BenchError as error:
            return ["", str(error)]
        return [kind.task, (kind.__doc__ or "").strip().partition("\n")[0]]

    if name is None:
        rows = [[*map(Cell, (name, *about(name)))] for name in registry.names()]
        click.echo(Table("Entrants", ["Name", "Task", "What"], rows), nl=False)
        return
    kind = registry.find(name)
    presets = {
        p: msgspec.to_builtins(registry.settle(kind, v))
        for p, v in (kind.presets or {"default": {}}).items()
    }
    rows = [
        [Cell(key), *(Cell(str(v[key])) for v in presets.values())]
        for key in next(iter(presets.values()))
    ]
    click.echo(Table(f"{name}: {about(name)[1]}", ["Setting", *presets], rows), nl=False)


@click.command()
@click.argument("entrants", nargs=-1, required=True)
@options.protocol(required=True)
@options.output(options.FOLDER, "Results go to OUTPUT/<protocol>/<entrant>/.")
@options.recipe
@options.seeds
@options.folds
@options.validation
@options.align
@click.option(
    "--landmarks",
    type=options.PATH,
    help="Recognition: align by these points, such as those of fbench detect.",
)
@options.annotations
@click.option("--name", help="The entry's name and folder.  [default: the entrant's]")
@options.overwrite
def run(
    entrants: tuple[str, ...],
    protocol: str,
    output: Path,
    settings: dict[str, Any],
    seeds: tuple[int, ...],
    **rest: Any,
) -> None:
    """Train, predict and score. An entrant is a name or module:Class. Run it again to resume."""
    from faceland_bench.cli.progress import Terminal
    from faceland_bench.entrants import registry
    from faceland_bench.reports import summary
    from faceland_bench.reports.rows import load_rows
    from faceland_bench.runs import runner

    if rest["name"] and len(entrants) > 1:
        raise click.UsageError("--name goes with one entrant.")
    shares = registry.share_out(entrants, settings)
    for entrant in entrants:
        registry.choose(entrant, rest["preset"], shares[entrant], device=rest["device"])
    for entrant in entrants:
        train = partial(runner.run, entrant, protocol, output, settings=shares[entrant], **rest)
        with Terminal() as monitor:
            results = [train(seed=seed, monitor=monitor) for seed in dict.fromkeys(seeds or [0])]
        if scored := [result for result in results if result]:
            for row in load_rows(scored):
                click.echo(summary.by_metric(row))


@click.command()
@click.argument("model", type=options.FOLDER)
@click.argument("source", metavar="INPUT")
@options.output(options.FILE, ".json or .csv for points, .npz for embeddings.")
@click.option(
    "--boxes",
    type=options.FILE,
    help="A face detector's id,box_left,box_top,box_right,box_bottom rows.",
)
@click.option(
    "--overlay", type=options.FOLDER, help="Draw the points on copies of the images, here."
)
@click.option("--assume-faces", is_flag=True, help="Give points even where no face is seen.")
@options.palette
@options.device
@_trusted
@options.overwrite
def predict(model: Path, source: str, output: Path, **rest: Any) -> None:
    """Apply a trained model to a manifest with boxes, an image, a video or a folder of them."""
    from faceland_bench.inference.predicting import predict
    from faceland_bench.metrics.arrays import complete

    rows = predict(model, source, output, **rest)
    empty = int((~complete(rows.values)).sum())
    also = f" and {empty:,} empty rows" if empty else ""
    click.echo(f"Wrote {len(rows.ids) - empty:,} faces{also} to {output}")


@click.command()
@click.argument("manifest")
@options.output(options.FOLDER, "The model's folder; pass it on as --set init=FOLDER.")
@options.recipe
@options.seed
@options.align
@options.overwrite
def pretrain(manifest: str, output: Path, **rest: Any) -> None:
    """Train LightCNN-9 on a manifest's visible identities."""
    from faceland_bench.cli.progress import Terminal
    from faceland_bench.runs.pretraining import pretrain

    with Terminal() as monitor:
        pretrain(manifest, output, monitor=monitor, **rest)
    click.echo(f"Wrote {output}")


@click.group()
def model() -> None:
    """Work with trained models."""


@model.command()
@click.argument("folder", type=options.FOLDER)
@options.output(options.FILE, "The .onnx file.")
@click.option(
    "--int8", metavar="INPUT", help="Quantise, calibrating on this manifest or folder of crops."
)
@_trusted
@options.overwrite
def export(folder: Path, output: Path, **rest: Any) -> None:
    """Write a trained network as ONNX, checked against torch."""
    from faceland_bench.inference.predicting import export_model

    click.echo(f"Wrote {export_model(folder, output, **rest)}")


COMMANDS = (detect, entrants, run, predict, pretrain, model)

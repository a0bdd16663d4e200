"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SEED = click.IntRange(0, 2**32 - 1)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _complete_protocol(ctx: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from faceland_bench.protocol import catalogue

    return [name for name in catalogue.names() if name.startswith(start)]


def protocol(**settings: Any) -> Decorator:
    text = "A bundled protocol's name, or a .toml file."
    return click.option(
        "--protocol", "-p", help=text, shell_complete=_complete_protocol, **settings
    )


def output(kind: click.Path, text: str, required: bool = True, **settings: Any) -> Decorator:
    return click.option("--output", "-o", type=kind, help=text, required=required, **settings)


def form(*more: str) -> Decorator:
    choices = click.Choice(["table", *more, "csv", "markdown", "latex"])
    return click.option("--format", "form", type=choices, default="table", help="How to print.")


def _pairs(
    ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    import json

    found = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"expected KEY=VALUE, found '{text}'.")
        try:
            found[key] = json.loads(value) if value.startswith("[") else value
        except ValueError as error:
            raise click.BadParameter(f"'{value}' is not a list such as [0.5, 1].") from error
    return found


def pairs(flag: str, name: str, text: str) -> Decorator:
    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", callback=_pairs, help=text)


data = click.option(
    "--data", type=PATH, help="A folder with manifest.csv, in place of the imported one."
)
folds = together(
    data,
    click.option(
        "--fold",
        type=int,
        multiple=True,
        callback=lambda c, p, v: v or None,
        help="Only this fold; may be repeated.",
    ),
    click.option("--splits", type=FILE, help="Your own folds: fold,role,subject rows."),
)
annotations = click.option(
    "--annotations", type=FILE, help="id,annotator,x0,y0,… rows, for outlier rates."
)
validation = click.option(
    "--validation", is_flag=True, help="Use the validation subjects, not the test ones."
)
pts_origin = click.option(
    "--pts-origin",
    type=click.IntRange(0, 1),
    help="Of .pts and Pascal VOC files, and of 300W-LP's .mat.  [default: 1]",
)
columns = click.option(
    "--columns", metavar="id,_*4,xy*5", help="The columns of a list that has no header."
)
palette = click.option(
    "--palette", help="The false-colour palette's name or file, or none.  [default: recognised]"
)
device = click.option(
    "--device", default="auto", help="cpu, cuda or cuda:N.  [default: cuda if present]"
)
recipe = together(
    click.option("--preset", help="paper, cpu or smoke.  [default: paper on a GPU, else cpu]"),
    pairs("--set", "settings", "Change a setting; `fbench entrants NAME` lists them."),
    device,
)
overwrite = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace other finished work of fbench. Inputs and your own files are never replaced.",
)
seed = click.option("--seed", type=SEED, default=0, show_default=True)
seeds = click.option(
    "--seed", "seeds", type=SEED, multiple=True, help="Repeat it for a mean and spread over seeds."
)
align = click.option(
    "--align",
    type=click.Choice(["auto", "five", "eyes", "none"]),
    default="auto",
    help="Recognition: which points to align by.  [default: the most that every image has]",
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}

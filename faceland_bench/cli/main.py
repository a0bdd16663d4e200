"""The `fbench` group: a user's mistake is one message and a non-zero exit."""

import atexit
import gc
import io
import os
import sys
import warnings
from functools import partial
from typing import Any

import click

from faceland_bench import __version__
from faceland_bench.cli import data, reporting, running, scoring, studies
from faceland_bench.errors import BenchError, BenchWarning


def _show_once(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        click.echo(f"Warning: {message}", err=True)


def _write_any_text() -> None:
    """Redirected output on Windows is in a code page that lacks most letters; use UTF-8."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")


def _collect_garbage_seldom() -> None:
    """Searching the libraries' objects for cycles, at import and exit, slows a short command."""
    gc.set_threshold(100_000)
    atexit.register(_skip_the_last_collection)


def _skip_the_last_collection() -> None:
    if "torch" not in sys.modules:  # its compiler would print pages about the objects that are left
        gc.freeze()


class _Group(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        _write_any_text()
        _collect_garbage_seldom()
        # Idle BLAS threads would spin for 2^26 cycles, on the cores that read the tables.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
        return super().main(*arguments, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", BenchWarning)
            warnings.showwarning = partial(_show_once, set())
            try:
                return super().invoke(ctx)
            except BenchError as error:
                raise click.ClickException(str(error)) from error
            except MemoryError as error:
                raise click.ClickException("this input needs more memory than there is.") from error
            except BrokenPipeError:
                raise
            except OSError as error:
                place = error.filename2 or error.filename
                raise click.ClickException(
                    f"{place}: {error.strerror}." if place else str(error)
                ) from error


@click.group(
    cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="fbench")
def main() -> None:
    """A benchmark for faces seen outside visible light. Start with: fbench demo"""


for module in (scoring, data, running, studies, reporting):
    for command in module.COMMANDS:
        main.add_command(command)

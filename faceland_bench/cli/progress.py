"""A run's messages and progress bar, on stderr."""

from typing import Self

import click
from rich.console import Console
from rich.progress import Progress

from faceland_bench.entrants.interface import Monitor, rank


class Terminal(Monitor):
    """Where stderr is no terminal, a line for each tenth stands in for the bar."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._live = console.is_terminal and rank() == 0
        self._bar = Progress(console=console, transient=True, disable=not self._live)
        self._task, self._tenth = self._bar.add_task("", visible=False), 0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, message: str) -> None:
        if self._live:
            self._bar.console.out(message, highlight=False)
        elif rank() == 0:
            click.echo(message, err=True)

    def step(self, done: int, total: int, loss: float | None = None) -> None:
        text = "predicting" if loss is None else f"loss {loss:.4f}"
        self._bar.update(
            self._task, completed=done, total=total, description=text, visible=done < total
        )
        if (
            not self._live
            and (total >= 10 or loss is not None)
            and 10 * done // total not in (0, self._tenth)
        ):
            self.say(f"  {done:,}/{total:,} {text}")
        self._tenth = 10 * done // total

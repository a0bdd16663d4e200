"""The package's one error and one warning, and helpers that word them."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class BenchError(ValueError):
    """A mistake in the user's input. The message names the place, the cause and the fix.

    Examples
    --------
    >>> fb.score("absent.json", "demo-landmarks")
    Traceback (most recent call last):
    faceland_bench.errors.BenchError: absent.json: ...
    """


class BenchWarning(UserWarning):
    """Something the user should know about work that still succeeded, such as a partial copy.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=fb.BenchWarning):
    ...     result = fb.run("mean-shape", "demo-landmarks", "runs")
    """


def warn(message: str) -> None:
    warnings.warn(message, BenchWarning, stacklevel=3)


def some(items: Iterable[object], count: int = 2) -> str:
    """The first few items, short enough for a message."""
    return ", ".join(str(item)[:120] for item in islice(items, count))


def unknown(kind: str, name: str, known: Iterable[str]) -> BenchError:
    """The error for a name that is not among `known`."""
    names = sorted(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return BenchError(f"There is no {kind} '{name}'.{hint} Known: {some(names, 40)}.")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a fold) in front of any BenchError raised inside."""
    try:
        yield
    except BenchError as error:
        if str(error).startswith(str(place)):
            raise
        raise BenchError(f"{place}: {error}") from error.__cause__


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BenchError(
            f"This needs {error.name}, which is not installed. "
            f'In a clone of faceland-bench, run: pip install ".[{extra}]"'
        ) from error

"""What one dataset's module declares, and finding those of every installed package."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.manifest import Manifest

GROUP = "faceland_bench.datasets"


@dataclass(frozen=True)
class ImportOptions:
    """The options that a dataset's reader is given: the keywords of `import_dataset`.

    Examples
    --------
    >>> ImportOptions(swap_xy=True).pts_origin
    1
    """

    pattern: Sequence[str] = ()
    annotations: files.PathLike | None = None
    map: Sequence[str] = ()
    modality: str = "thermal"
    scheme: str | None = None
    point_order: str | None = None
    swap_xy: bool = False
    pts_origin: int = 1
    columns: str | None = None
    gallery: str | None = None
    probes: str | None = None
    train: Sequence[str] = ()
    gallery_root: str = ""
    probe_root: str = ""
    crops: bool = False


@dataclass
class Imported:
    """What a dataset's reader found, and where `import_dataset` wrote it.

    Attributes
    ----------
    manifest : Manifest
        The dataset's faces.
    report : list of str
        What matched, for the user to look over.
    protocol : str or None
        The text of a starter protocol.
    path, protocol_path : pathlib.Path or None
        The files that were written.

    Examples
    --------
    >>> len(Imported(Manifest.of({"id": ["a", "b"]})).manifest)
    2
    """

    manifest: Manifest
    report: list[str] = field(default_factory=list)
    protocol: str | None = None
    path: Path | None = None
    protocol_path: Path | None = None


@dataclass(frozen=True)
class Dataset:
    """One dataset. Register it in the entry-point group `faceland_bench.datasets`, under its name.

    Parameters
    ----------
    title : str
        Its full name.
    how_to_get : str
        A sentence for someone who lacks it.
    read : callable, optional
        Takes the folder of the user's copy and the `ImportOptions`, and returns `Imported`.
    options : tuple of str
        The import options that it uses. Any other is refused.
    needs : str
        Options without which it cannot be imported, as they are typed.
    id_rules : tuple of (str, str)
        Regular expressions with their replacements, which bring other spellings of its ids into
        one form. They see each id in lower case, with forward slashes and without its extension.
    generate : callable, optional
        For a synthetic dataset: writes it into the folder that it is given, on first use.
    is_generic : bool
        Whether this reads anyone's own data, which is then kept under the user's own name for it.

    Examples
    --------
    >>> def read(source, options):
    ...     names = sorted(path.name for path in source.glob("*.png"))
    ...     table = {"id": names, "subject": [name[:3] for name in names], "path": names}
    ...     return Imported(Manifest.of(table, folder=source))
    >>> DATASET = Dataset("Our lab's faces", "Ask our lab for them.", read)
    """

    title: str
    how_to_get: str = ""
    read: Callable[[Path, ImportOptions], Imported] | None = None
    options: tuple[str, ...] = ()
    needs: str = ""
    id_rules: tuple[tuple[str, str], ...] = ()
    generate: Callable[[Path], None] | None = None
    is_generic: bool = False


def names() -> list[str]:
    from importlib.metadata import entry_points

    return sorted(entry_points(group=GROUP).names)


@cache
def _loaded(name: str) -> Dataset:
    from importlib.metadata import entry_points

    found: Dataset = entry_points(group=GROUP)[name].load()
    return found


def find(name: str) -> Dataset | None:
    """None for a name that no package registers, such as that of a user's own import."""
    try:
        return _loaded(name) if name else None
    except KeyError:
        return None

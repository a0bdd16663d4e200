"""`fbench data import`: the user's copy of a dataset becomes a manifest."""

import os
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions, find, names
from faceland_bench.datasets.frames import with_palette
from faceland_bench.datasets.manifest import FILE_NAME
from faceland_bench.errors import BenchError, located, unknown, warn
from faceland_bench.outputs import Guard, locked


def _texts(given: files.PathLike | Sequence[files.PathLike]) -> tuple[str, ...]:
    return tuple(os.fspath(path) for path in files.several(given))


def _stored_name(dataset: str, known: Dataset, source: Path, name: str | None) -> str:
    if name is None:
        folder = re.sub(r"[^\w.-]+", "-", source.resolve().name).strip("-.")
        name = folder if known.is_generic else dataset
    if not re.fullmatch(r"\w[\w.-]{0,80}", name):
        raise BenchError(f"'{name}' cannot name a dataset. Pass --name with letters and digits.")
    return name


def import_dataset(
    dataset: str,
    source: files.PathLike,
    output: files.PathLike | None = None,
    name: str | None = None,
    *,
    pattern: str | Sequence[str] = (),
    annotations: files.PathLike | None = None,
    map: str | Sequence[str] = (),
    modality: str = "thermal",
    scheme: str | None = None,
    point_order: str | None = None,
    swap_xy: bool = False,
    pts_origin: int = 1,
    columns: str | None = None,
    palette: files.PathLike | None = None,
    gallery: str | None = None,
    probes: str | None = None,
    train: files.PathLike | Sequence[files.PathLike] = (),
    gallery_root: str = "",
    probe_root: str = "",
    crops: bool = False,
    overwrite: bool = False,
) -> Imported:
    """Turn your copy of a dataset into a manifest. The images stay where they are.

    An option that the dataset does not use is an error.

    Parameters
    ----------
    dataset : str
        A name from `fbench data list`; "folder" or "lists" for your own data.
    source : path
        The folder of your copy.
    output : path, optional
        Where to write `manifest.csv`; by default under `$FBENCH_HOME`. "folder" and "lists" also
        write a starter `protocol.toml`, unless one is there.
    name : str, optional
        The name to keep it under.
    pattern : str or list of str
        How the files' names are built, such as "{subject}/{modality}_{frame}.png".
    annotations : path, optional
        Landmarks in any format, if they are not files named after the images.
    map : str or list of str
        Translations of a field's values, such as "modality:IR=thermal".
    modality : str
        For images whose pattern has none.
    scheme : str, optional
        The order of the points, where their count cannot tell.
    point_order : str, optional
        Which points to take, in order, such as "1,0,2,4,3".
    swap_xy : bool
        The annotations are (y, x).
    columns : str, optional
        The columns of annotations that have no header, such as "id,_*4,xy*5".
    palette : str or path, optional
        The false-colour palette of the images, by its name or as a file, if it is not recognised.
    pts_origin : {1, 0}
        The coordinate of the first pixel in `.pts` files.
    gallery, probes : str, optional
        For "lists": the two lists, with `{fold}` for 1, 2 and so on.
    train : path or list of path
        For "lists": one training list, or one for each modality.
    gallery_root, probe_root : str
        For "lists": the folders that each side's paths start from.
    crops : bool
        For "casia-nir-vis": take the 128 × 128 crops.
    overwrite : bool
        Replace another import.

    Returns
    -------
    Imported
        The manifest and its path.

    Examples
    --------
    >>> Path("faces").mkdir()
    >>> for file in ("ann_1", "ann_2", "bob_1"):
    ...     np.save(f"faces/{file}.npy", np.zeros((8, 8)))
    >>> found = import_dataset("folder", "faces", "lab", pattern="{subject}_{frame}")
    >>> found.manifest.subjects.to_list()
    ['ann', 'ann', 'bob']
    """
    known = find(dataset)
    if known is None or known.read is None:
        raise unknown("dataset to import named", dataset, names())
    options = ImportOptions(
        pattern=_texts(pattern),
        annotations=annotations,
        map=_texts(map),
        modality=modality,
        scheme=scheme,
        point_order=point_order,
        swap_xy=swap_xy,
        pts_origin=pts_origin,
        columns=columns,
        gallery=gallery,
        probes=probes,
        train=_texts(train),
        gallery_root=gallery_root,
        probe_root=probe_root,
        crops=crops,
    )
    for option in fields(options):
        if getattr(options, option.name) != option.default and option.name not in known.options:
            raise BenchError(f"--{option.name.replace('_', '-')} does not apply to {dataset}.")
    source, guard = Path(source).absolute(), Guard(overwrite)
    name = _stored_name(dataset, known, source, name)
    if known.is_generic and output is None and (other := find(name)) and not other.is_generic:
        raise BenchError(f"'{name}' is a bundled dataset's name. Pass another with --name.")
    with guard.reading(), located(source):
        imported = known.read(source, options)
        if palette is not None:
            imported.manifest = with_palette(imported.manifest, palette)
    target = Path(output) if output is not None else files.home() / name
    if output is None:  # this folder is fbench's own, also where a release kept no ledger in it
        guard.adopt([target / FILE_NAME], "another import")
    with locked(target):
        imported.path = imported.manifest.write(target, guard)
    if imported.protocol:
        imported.protocol_path = target / "protocol.toml"
        if imported.protocol_path.exists():
            warn(f"{imported.protocol_path} exists and is kept. Delete it to get a new starter.")
        else:
            text = f'name = "own-{name}"\n{imported.protocol}'
            guard.write(imported.protocol_path, text, "a protocol")
    return imported

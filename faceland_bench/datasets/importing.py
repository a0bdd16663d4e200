"""`fbench data import`: the user's copy of a dataset becomes a manifest."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from faceland_bench import files
from faceland_bench.datasets import store
from faceland_bench.datasets.importers import (
    arl,
    casia,
    cufs,
    cufsf,
    folder,
    iiitd,
    lists,
    london,
    puj,
    rwth,
    sftl54,
)
from faceland_bench.datasets.importers.common import Imported
from faceland_bench.datasets.manifest import FILE_NAME
from faceland_bench.errors import BenchError, located, unknown, warn
from faceland_bench.outputs import Guard, locked

IMPORTERS: dict[str, Callable[..., Imported]] = {
    "arl": arl.read,
    "casia-nir-vis": casia.read,
    "cufs": cufs.read,
    "cufsf": cufsf.read,
    "folder": folder.read,
    "iiitd": iiitd.read,
    "lists": lists.read,
    "london": london.read,
    "puj": puj.read,
    "rwth": rwth.read,
    "sftl54": sftl54.read,
}


def import_dataset(
    dataset: str,
    source: files.PathLike,
    output: files.PathLike | None = None,
    name: str | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Imported:
    """Write `manifest.csv` to `output`, or under $FBENCH_HOME. Images stay where they are.

    The `folder` and `lists` importers also write a starter `protocol.toml`, unless one is there.
    """
    if dataset not in IMPORTERS:
        raise unknown("dataset", dataset, IMPORTERS)
    options = {key: value for key, value in options.items() if value not in (None, ())}
    if extra := options.keys() - inspect.signature(IMPORTERS[dataset]).parameters:
        raise BenchError(f"--{min(extra).replace('_', '-')} does not apply to {dataset}.")
    source = Path(source).absolute()
    own = dataset in ("folder", "lists")
    name = name or (re.sub(r"[^\w.-]+", "-", source.resolve().name).strip("-.") if own else dataset)
    if not re.fullmatch(r"\w[\w.-]{0,80}", name):
        raise BenchError(f"'{name}' cannot name a dataset. Pass --name with letters and digits.")
    if own and output is None and name in (*store.SOURCES, *store.SYNTHETIC):
        raise BenchError(f"'{name}' is a bundled dataset's name. Pass another with --name.")
    guard = Guard(overwrite)
    with guard.reading(), located(source):
        imported = IMPORTERS[dataset](source, **options)
    target = Path(output) if output is not None else store.home() / name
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

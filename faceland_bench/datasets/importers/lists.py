"""Recognition splits that circulate as lists of `path subject` lines, or of bare paths."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from faceland_bench import files
from faceland_bench.datasets.dataset import Dataset, Imported, ImportOptions
from faceland_bench.datasets.importers import common, patterns
from faceland_bench.errors import BenchError, some, warn
from faceland_bench.formats import point_files

_LINE = re.compile(r'"?(.+?\.[a-z]\w{1,4})"?(?:[\s,;]+"?([^\s,;"]+)"?)?[\s,;]*', re.IGNORECASE)
_STARTER = """task = "recognition"
folds = "own"

[test]
manifest = "manifest.csv"

[split]
rule = "column"
columns = [{columns}]

[gallery]
where = {{ modality = "visible" }}

[probes]
where = {{ modality = "other" }}
"""


def _entries(path: Path, pattern: str | None) -> list[tuple[str, str]]:
    """Each line's path and subject. Lines above the first path are a title or header."""
    entries: list[tuple[str, str | None]] = []
    for number, line in enumerate(files.read_text(path).splitlines(), 1):
        if match := _LINE.fullmatch(line.strip()):
            entries.append((match[1].replace("\\", "/").removeprefix("./"), match[2]))
        elif entries and line.strip(" \t,;"):
            raise BenchError(
                f"{path}, line {number}: expected 'path subject', found {some([line])}."
            )
    paths, subjects = [entry[0] for entry in entries], [entry[1] for entry in entries]
    if pattern:
        stems = pl.Series([point_files.stem(name) for name in paths], dtype=pl.String)
        subjects = patterns.fields(stems, pattern)["subject"].to_list()
    if not paths or None in subjects:
        example = paths[subjects.index(None)] if paths else "any path"
        raise BenchError(
            f"{path}: gives no subject for {example}. Write 'path subject' lines, or pass a "
            "--pattern that fits, such as '{subject}/*'."
        )
    return list(zip(paths, map(str, subjects), strict=True))


def read(source: Path, options: ImportOptions) -> Imported:
    """Lists are named from `source` or the working folder, with `{fold}` for several folds.

    Of two training lists, the first is the gallery's modality and the second the probes'.
    """
    gallery, probes = options.gallery, options.probes
    if not (gallery and probes):
        raise BenchError("name the lists with --gallery and --probes.")
    training, rule = options.train, next(iter(options.pattern), None)

    def place(name: str, fold: int) -> Path:
        path = Path(str(name).replace("{fold}", str(fold)))
        return path if path.exists() and not (source / path).exists() else source / path

    folds = [1]
    while "{fold}" in str(gallery) and place(gallery, len(folds) + 1).exists():
        folds.append(len(folds) + 1)
    roots = {"visible": options.gallery_root, "other": options.probe_root}
    lists = [("gallery", gallery, "visible"), ("probe", probes, "other")]
    lists += [("train", name, side) for name, side in zip(training, roots, strict=False)]
    if len(training) > 2:
        raise BenchError(
            "give at most two --train lists: the gallery's modality, then the probes'."
        )
    rows: dict[str, dict[str, Any]] = {}
    for fold in folds:
        tested: dict[str, set[str]] = {side: set() for side in roots}
        subjects = set()
        for role, name, side in lists:
            for path, subject in _entries(place(name, fold), rule):
                modality = side
                if role != "train":
                    tested[side].add(path.partition("/")[0])
                    subjects.add(subject)
                elif subject in subjects:
                    raise BenchError(_shared_subject(subject, fold))
                elif (
                    len(training) == 1
                    and path.partition("/")[0] in tested["other"] - tested["visible"]
                ):
                    modality = "other"
                path = f"{roots[modality].rstrip('/')}/{path}" if roots[modality] else path
                row = rows.setdefault(path, {"id": point_files.stem(path), "subject": subject})
                row.setdefault("modality", modality)
                if (row["subject"], row.setdefault(f"fold_{fold}", role)) != (subject, role):
                    raise BenchError(
                        f"{path} is listed as {row[f'fold_{fold}']} of {row['subject']} and as "
                        f"{role} of {subject}. If the lists start from different folders, pass "
                        "--gallery-root and --probe-root."
                    )
                row["path"] = path
    if training and len({row["modality"] for row in rows.values() if "train" in row.values()}) < 2:
        warn("The training list's modalities cannot be told apart; give --train once for each.")
    columns = ", ".join(f'"fold_{fold}"' for fold in folds)
    manifest = common.from_rows(source, list(rows.values()), "lists")
    return Imported(manifest, protocol=_STARTER.format(columns=columns))


def _shared_subject(subject: str, fold: int) -> str:
    return (
        f"subject {subject} is in both the training and the test lists of fold {fold}. If each "
        "list numbers its subjects afresh, read them from the paths with --pattern."
    )


DATASET = Dataset(
    "Your own gallery, probe and training lists",
    read=read,
    is_generic=True,
    options=("gallery", "probes", "train", "pattern", "gallery_root", "probe_root"),
)

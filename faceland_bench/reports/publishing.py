"""The one place where a site publishes result files."""

import hashlib
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from faceland_bench import files
from faceland_bench.entrants.registry import without_folder
from faceland_bench.reports.entries import Entry
from faceland_bench.reports.pages import slug
from faceland_bench.scoring.result import Result, Samples
from faceland_bench.scoring.scored import unlinked

FOLDER = "results/"


def _unlinked(samples: Samples) -> Samples:
    key = "errors" if samples.errors else "ranks"
    values = getattr(samples, key)
    order = unlinked(np.array(samples.subjects), np.array(values, float if samples.errors else int))
    subjects = [samples.subjects[place] for place in order]
    return replace(samples, subjects=subjects, **{key: [values[place] for place in order]})


def public_content(entry: Entry) -> bytes:
    """The result's file. An older one may have its samples in the order of the ids, or name the
    folder of its entrant's code; that is mended.
    """
    content, about = entry.content(), entry.result.provenance
    entrant = str(about.run.get("entrant", ""))
    if about.environment and entrant == without_folder(entrant):
        return content
    stored = result = Result.from_json(content, entry.result.name)
    if not about.environment:
        folds = [replace(fold, samples=_unlinked(fold.samples)) for fold in result.folds]
        result = replace(result, folds=folds)
    if entrant:
        run = about.run | {"entrant": without_folder(entrant)}
        result = replace(result, provenance=replace(about, run=run))
    return content if result == stored else result.to_json()


def publish(entries: list[Entry], site: Path) -> tuple[dict[Entry, str], list[str]]:
    """Write the results. Gives each one's path in the site, and the hashes of the rescored ones."""
    paths, rescored = {}, []
    for entry in entries:
        content = public_content(entry)
        digest = hashlib.sha256(content).hexdigest()
        paths[entry] = f"{FOLDER}{slug(entry.result.name)}-{digest[:10]}.json"
        files.write(site / paths[entry], content)
        if entry.rescored:
            rescored.append(digest)
    return paths, sorted(rescored)

"""The one check of whether a model's training data holds a test subject.

What a model has seen is a set of marks, which are short hashes of three kinds:

- an image's pixels, which survive moving, renaming and saving in another lossless format;
- a subject's name within its dataset, in any case and spelling, which survives edited images;
- the id of a predicted image that the model was trained on, for scoring without the images.

Two manifests are of one dataset if they lie in one folder, or if their images do.
"""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from faceland_bench.datasets.digests import image_digests
from faceland_bench.datasets.manifest import Manifest
from faceland_bench.files import short_hash
from faceland_bench.metrics.arrays import Ints, Mask

_FILLERS = ("s", "sub", "subj", "subject", "person", "participant", "id")


def plain_name(subject: str) -> str:
    """One spelling for `S07`, `s_7`, `subject-007` and `7`."""
    words = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", subject).casefold())
    if len(words) > 1 and words[0] in _FILLERS:
        del words[0]
    return " ".join(word.lstrip("0") or "0" for word in words) or subject


def _mark(scope: str, name: str) -> str:
    return short_hash([os.fsencode(f"{scope}:{name}")], 12)


def id_marks(ids: Iterable[str]) -> list[str]:
    return [_mark("id", name) for name in ids]


def _scopes(manifest: Manifest) -> set[str]:
    """The folders that stand for a manifest's dataset: its own, and the one with all its images."""
    scopes = {str(manifest.folder.resolve())}
    if folders := {os.path.dirname(path) for path in manifest.path_texts if path}:
        scopes.add(
            os.path.dirname(os.path.commonprefix([os.path.realpath(f) + os.sep for f in folders]))
        )
    return scopes


def _names(manifest: Manifest, rows: Ints | Mask) -> list[str]:
    """The subjects of these rows; none where the manifest does not say who is who."""
    if "subject" not in manifest.table.columns:
        return []
    return manifest.subject_names.gather(np.unique(manifest.subject_codes[rows])).to_list()


def _pixels(manifest: Manifest) -> pl.Series:
    return image_digests(manifest)["pixels"]


def marks(manifest: Manifest, rows: Ints) -> set[str]:
    """What a model has seen once it is trained on these rows."""
    scopes = _scopes(manifest)
    names = {_mark(scope, plain_name(name)) for name in _names(manifest, rows) for scope in scopes}
    return names | set(_pixels(manifest).gather(rows).drop_nulls())


def of_subjects(manifest: Manifest, rows: Ints | Mask) -> Mask:
    """Every row of the subjects that have one of these rows."""
    return np.isin(manifest.subject_codes, manifest.subject_codes[rows])


def recognised(manifest: Manifest, seen: Collection[str]) -> Mask:
    """The rows of the subjects that these marks cover, by name or by any one of their images."""
    seen, scopes = set(seen), _scopes(manifest)
    # Older model folders hold hashes of whole files, and of names as they were spelt.
    named = [
        name
        for name in _names(manifest, np.arange(len(manifest)))
        if any(_mark(s, form) in seen for s in scopes for form in (name, plain_name(name)))
    ]
    hashes = image_digests(manifest).select(pl.any_horizontal(pl.all().is_in(list(seen))))
    hits = hashes.to_series().fill_null(False) | manifest.subjects.is_in(named)
    return of_subjects(manifest, hits.to_numpy())


def count_subjects(manifest: Manifest, rows: Ints) -> int:
    return len(np.unique(manifest.subject_codes[rows]))


@dataclass(frozen=True)
class HeldOut:
    """Subjects that training must not see, with all their rows, tested on or not."""

    manifest: Manifest
    rows: Mask

    def among(self, other: Manifest, same_names: bool = False) -> Mask:
        """Which rows of a manifest show them.

        `same_names` declares that the two manifests call the same people by the same names.
        """
        ours, theirs = _pixels(self.manifest), _pixels(other)
        copies = theirs.is_in(ours.filter(self.rows).implode()).fill_null(False).to_numpy()
        if other is not self.manifest:
            copies = of_subjects(other, copies)
            related = _scopes(self.manifest) & _scopes(other) or theirs.is_in(ours.implode()).any()
            if not (same_names or related):
                return copies
        held = set(map(plain_name, _names(self.manifest, self.rows)))
        names = [n for n in _names(other, np.arange(len(other))) if plain_name(n) in held]
        return copies | other.subjects.is_in(names).to_numpy()

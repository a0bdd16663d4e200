"""What the columns of a list of pairs are called, and how its labels are written."""

import re

import polars as pl

from faceland_bench.errors import BenchError, some
from faceland_bench.metrics.arrays import Mask

SCORES = (
    "score",
    "scores",
    "similarity",
    "sim",
    "cosine",
    "cosine_similarity",
    "match_score",
    "y_score",
)
DISTANCES = ("distance", "distances", "dist")
LABELS = (
    "label", "labels", "genuine", "is_genuine", "same", "is_same", "issame", "same_person",
    "match", "is_match", "mated", "target", "targettype", "ground_truth", "gt", "y_true",
    "truth", "actual", "true_label",
)  # fmt: skip
SIDES = {
    "reference": (
        "bio_ref_subject_id", "claimed_id", "reference_subject", "gallery_subject", "subject_a",
        "subject1", "subject_1",
    ),
    "probe": (
        "probe_subject_id", "real_id", "probe_subject", "subject_b", "subject2", "subject_2",
    ),
    "template": (
        "bio_ref_template_id", "bio_ref_key", "bio_ref_reference_id", "model_label", "reference",
        "reference_id", "gallery", "gallery_id", "enrol", "enroll", "enrolled", "modelid",
    ),
    "image": (
        "probe_template_id", "probe_key", "probe_reference_id", "key", "test_label", "probe",
        "probe_id", "query", "test", "segmentid",
    ),
}  # fmt: skip
EITHER_SIDE = re.compile(r"[ab]|(img|image|file|path|id|name|face)_?([12abxy]|left|right)(_path)?")
GROUPS = (
    "fold",
    "group",
    "set",
    "split",
    "subset",
    "condition",
    "protocol",
    "sex",
    "gender",
    "ethnicity",
    "race",
    "age_group",
)
FOLD = re.compile(r"(k_?|cv_?)?folds?(_?(id|idx|index|number|no))?")
SYSTEMS = (
    "system", "method", "algorithm", "matcher", "model", "model_name", "backbone", "metric",
    "distance_metric", "similarity_metric", "detector_backend",
)  # fmt: skip
MAY_BE_DECISIONS = ("match", "is_match")
STAGES = ("train", "dev", "val", "eval", "test", "world")
WORDS = dict.fromkeys(
    ("true", "yes", "genuine", "target", "tgt", "same", "match", "mated", "client", "positive"),
    True,
) | dict.fromkeys(
    (
        "false", "no", "impostor", "imposter", "imp", "nontarget", "different", "diff",
        "mismatch", "nonmatch", "nonmated", "negative",
    ),
    False,
)  # fmt: skip


def label_meanings(texts: pl.Series) -> dict[str, bool] | None:
    """Which of a column's values mean a genuine pair, if all of them are labels."""
    found, numbers = {}, set()
    for text in texts.unique().head(50):
        if (word := re.sub(r"[\s_-]", "", text.lower())) in WORDS:
            found[text] = WORDS[word]
        elif re.fullmatch(r"[-+]?[01](\.0*)?(e\+?0+)?", text):
            found[text] = float(text) == 1
            numbers.add(float(text))
        else:
            return None
    return None if numbers >= {0, -1} else found


def genuine_pairs(texts: pl.Series) -> Mask:
    if (meanings := label_meanings(texts)) is None or len(meanings) < texts.n_unique():
        raise BenchError(
            "a label is 1 (genuine) and either 0 or -1 (impostor), or a word such as target and "
            f"nontarget. Found {some(texts.unique(maintain_order=True), 4)}."
        )
    return texts.is_in([text for text, is_genuine in meanings.items() if is_genuine]).to_numpy()

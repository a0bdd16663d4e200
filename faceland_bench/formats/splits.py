"""The user's own folds: rows of `fold,role,subject`."""

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.headers import read_columns
from faceland_bench.formats.submission import fold_number

Splits = dict[int, dict[str, str]]
"""For each fold, each subject's role: train, val or test."""

ROLES = {
    "train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip


def read_splits(path: files.PathLike) -> Splits:
    cells = read_columns(path, "fold", "role", "subject")
    splits: Splits = {}
    for line, (fold, word, subject) in zip(cells.lines, cells.text.iter_rows(), strict=True):
        with located(f"{path}, line {line}"):
            role = ROLES.get(word.lower())
            if role is None:
                raise BenchError(f"expected the role train, val or test, found '{word}'.")
            earlier = splits.setdefault(fold_number(fold), {}).setdefault(subject, role)
            if earlier != role:
                raise BenchError(
                    f"subject {subject} is both {earlier} and {role} in fold {fold}. "
                    "Folds must be subject-disjoint."
                )
    for fold, roles in splits.items():
        if "test" not in roles.values():
            raise BenchError(f"{path}: fold {fold} has no test subjects.")
    return dict(sorted(splits.items()))

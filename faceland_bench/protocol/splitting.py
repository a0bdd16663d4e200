"""Giving subjects their roles in a fold."""

from faceland_bench import seeding
from faceland_bench.errors import BenchError
from faceland_bench.protocol.spec import Split

Roles = dict[str, str]


def draw(split: Split, subjects: list[str], fold: int) -> Roles:
    """Subjects are ordered by the SHA-256 of `seed:fold:subject`; training subjects come first.

    With too few subjects, both sides shrink in proportion.
    """
    if split.rule == "none":
        return dict.fromkeys(subjects, "test")
    if len(subjects) < (split.folds if split.rule == "partition" else 2):
        raise BenchError(f"{len(subjects)} subjects are too few to split.")
    if split.rule == "partition":
        tested = seeding.shuffled(subjects, split.seed, 0)[fold - 1 :: split.folds]
        return dict.fromkeys(subjects, "train") | dict.fromkeys(tested, "test")
    total = len(subjects)
    train = split.train or (max(1, total - split.test) if split.test else total // 2)
    test = split.test or max(1, total - train)
    if train + test > total:
        train = min(total - 1, max(1, round(total * train / (train + test))))
        test = total - train
    order = seeding.shuffled(subjects, split.seed, fold)
    return dict.fromkeys(order[:train], "train") | dict.fromkeys(
        order[train : train + test], "test"
    )


def with_validation(roles: Roles, split: Split, fold: int) -> Roles:
    """Set a seeded part of the training subjects aside, unless some already are."""
    training = [subject for subject, role in roles.items() if role == "train"]
    if "val" in roles.values() or len(training) < 2:
        return roles
    count = min(len(training) - 1, max(2, round(split.validation * len(training))))
    return roles | dict.fromkeys(seeding.shuffled(training, split.seed, fold, "val")[:count], "val")

"""The fields of a protocol file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=1, le=10_000_000)]
Share = Annotated[float, Meta(gt=0, le=1)]
Where = dict[str, str | int | float | list[str | int | float]]
"""Keep the rows whose column has this value, or one of these values."""


class Section(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Data(Section, frozen=True):
    dataset: str = ""
    manifest: str | None = None
    """A manifest's path, in place of an imported dataset."""
    where: Where = {}


class Test(Data, frozen=True):
    every: Count = 1
    """Keep every n-th `frame` of each recording, from its first."""
    withheld: bool = False
    """The manifest has no labels, since a challenge's organiser keeps them."""


class Train(Section, frozen=True):
    protocol: str | None = None
    """Take the training side of another protocol's folds."""
    where: Where | None = None
    images: Count | None = None
    """Train on a seeded choice of only so many images."""


class Auxiliary(Data, frozen=True):
    pairs: Literal["same-subject", "random"] = "same-subject"


class Side(Section, frozen=True):
    where: Where = {}
    per_subject: Count | None = None


class Split(Section, frozen=True):
    rule: Literal["random", "partition", "column", "none"] = "none"
    folds: Annotated[int, Meta(ge=1, le=1000)] = 1
    train: Count | None = None
    test: Count | None = None
    columns: list[str] = []
    """For the rule `column`, one a fold, with the values train, val, test, gallery or probe."""
    seed: int | str = 0
    validation: Annotated[float, Meta(gt=0, lt=1)] = 0.2


class Box(Section, frozen=True):
    source: Literal["points", "manifest"] = "points"
    margin: Annotated[float, Meta(ge=0, le=10)] = 0.7
    jitter: Annotated[float, Meta(ge=0, le=1)] = 0.0


class Expect(Section, frozen=True):
    subjects: int | None = None
    images: int | None = None
    test_images: int | list[int] | None = None
    """Test images a fold; for recognition, probes."""
    gallery: int | None = None
    train_subjects: int | None = None
    hashes: list[str] = []


class Protocol(Section, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^\w[\w .+-]{0,99}$")]
    task: str
    version: Count = 1
    description: str = ""
    citation: str = ""
    folds: Literal["official", "reconstructed", "own"] = "reconstructed"
    scheme: str = "5"
    normaliser: Literal["pupils", "corners", "box", "diagonal"] = "pupils"
    threshold: Share = 0.10
    fars: list[Share] = field(default_factory=lambda: [1e-2, 1e-3, 1e-4])
    groups: list[str] = []
    test: Test = Test()
    train: Train = Train()
    auxiliary: Auxiliary | None = None
    gallery: Side = Side()
    probes: Side = Side()
    split: Split = Split()
    box: Box = Box()
    expect: Expect = Expect()

    def __post_init__(self) -> None:
        if not (self.test.dataset or self.test.manifest):
            raise ValueError("[test] needs a dataset or a manifest")
        if (self.split.rule == "column") != bool(self.split.columns):
            raise ValueError('[split] needs columns with the rule "column", and only then')
        if self.split.rule == "partition" and self.split.folds < 2:
            raise ValueError('the rule "partition" needs two or more folds')
        per_fold = (self.expect.hashes, self.expect.test_images)
        if any(isinstance(v, list) and len(v) not in (0, self.fold_count) for v in per_fold):
            raise ValueError(
                f"lists in [expect] need one value for each of {self.fold_count} folds"
            )

    @property
    def fold_count(self) -> int:
        return len(self.split.columns) or self.split.folds

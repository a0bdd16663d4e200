"""The Result: every figure of one entry, and what is needed to check and compare it.

Every rate and error in it is in percent. It holds no ids, names or true coordinates.
"""

import codecs
import os
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from faceland_bench import files
from faceland_bench.errors import BenchError, located
from faceland_bench.formats.json_text import decode
from faceland_bench.outputs import Guard

FORMAT_VERSION = 1
_HEAD = b'{\n"format_version": %d,' % FORMAT_VERSION
"""How `to_json` starts a file, which spares a pass over it to find its version."""
ORIGIN = "a result"
VALIDATION, PARTIAL = "+val", "+partial"
"""Added to the protocol's name."""
NOT_RANKED = "Not ranked: "
"""Starts the note of a result that may rest on a leak."""
NOT_SCORED = "Not scored: "
"""Starts the note on labelled faces that had to be left out."""
Track = Literal["protocol data only", "outside data", "undeclared"]
Table = dict[str, float | None]
Intervals = dict[str, tuple[float, float]]
Index = Annotated[int, Meta(ge=0, le=1 << 27)]
Tally = Annotated[int, Meta(ge=0, le=1 << 53)]


class Metric(Struct, omit_defaults=True):
    value: float | None
    """The mean over folds."""
    unit: str
    fold_std: float | None
    ci: tuple[float, float] | None
    reason: str | None = None
    """Why there is no value."""


class Samples(Struct, omit_defaults=True, gc=False):
    """One fold's per-sample values, in an order that is free of the ids'.

    Subjects are numbered from 0.
    """

    subjects: list[Index] = []
    """Of each face, or of each probe."""
    errors: list[float | None] = []
    ranks: list[Annotated[int, Meta(ge=-1, le=1 << 27)]] = []
    """From 1; 0 for a probe with no mate, -1 for one that failed."""
    genuine_subjects: list[Index] = []
    """Of each genuine pair, from the highest score to the failed pairs."""
    reached: list[Tally] = []
    """For each genuine pair that did not fail, the impostors at or above its score."""
    exceeded: list[Tally] = []
    impostors: Tally = 0
    open_set: Samples | None = None
    """The same four for open-set searches: mated probes for genuine pairs, and the rest for
    impostors.
    """
    values: dict[str, list[float | None]] = {}
    """For any other metric that is a mean over the samples, each sample's value."""


class Decisions(Struct):
    """The errors that one threshold makes on a fold's pairs."""

    threshold: float | None
    """None if it is infinite."""
    false_matches: Tally
    false_non_matches: Tally


class FoldResult(Struct, omit_defaults=True):
    fold: int
    counts: dict[str, int]
    metrics: Table
    samples: Samples
    operating_points: dict[str, Table] = {}
    decisions: dict[str, Decisions] = {}
    """At the threshold of "dev", at that shared by the "groups", or at that of the "accuracy"."""
    thresholds: Table = {}
    """Those that this fold offers to `--dev`: at "eer", and at "far@1e-3" and the like."""


class Provenance(Struct, omit_defaults=True):
    fbench_version: str
    submission_sha256: str
    submission_kind: str
    training_data: list[str] | None = None
    trained_on_fold: int | None = None
    url: str | None = None
    scheme: str | None = None
    distances: bool = False
    columns: str | None = None
    """These three are the options that the submission was read with."""
    far: list[float] = []
    """As given by `--far`."""
    dev_sha256: str | None = None
    """Of the file that `--dev` took its thresholds from."""
    file_options: list[str] = []
    """For a score file: which of `--truth`, `--templates` and `--impostors` came with it."""
    environment: dict[str, str] = {}
    """The versions of Python and the main libraries, and the processor."""
    run: dict[str, Any] = {}
    """For `fbench run`: entrant, preset, settings, seed, device, environment and speed."""
    seed: int | None = None
    """For a run made elsewhere: the training seed that it was scored as."""


class Result(Struct, kw_only=True):
    """A scored submission, with the fields of a result file. Figures are in percent.

    Attributes
    ----------
    name, protocol, task : str
        What was scored.
    signature : str
        Everything that decides the figures. Results are comparable if theirs are the same.
    metrics : dict of Metric
        Each has its `value`, its 95% interval `ci`, and its spread `fold_std`. `result["nme"]`
        is short for the value.
    counts : dict of int
        The samples that were expected, missed, unlabelled and so on.
    groups, points : dict
        The figures for each condition of the protocol, and for each landmark.
    group_intervals : dict
        The 95% intervals of the figures in `groups`, under the same keys.
    notes, diagnosis, claims : list of str
        What qualifies the figures, likely mistakes, and which convention gives each claimed figure.
    folds : list of FoldResult
        Each fold's own figures and samples.

    Examples
    --------
    >>> fb.run("mean-shape", "demo-landmarks", "runs").save("result.json")
    >>> result = Result.load("result.json")
    >>> low, high = result.metrics["nme"].ci
    >>> low < result["nme"] < high
    True
    """

    format_version: int = FORMAT_VERSION
    name: str
    protocol: str
    task: str
    signature: str
    fold_status: str
    synthetic: bool = False
    track: Track = "undeclared"
    unranked: str | None = None
    """Why a board lists this entry without ranking it."""
    threshold: Annotated[float, Meta(gt=0, le=100)] | None = None
    resampled: Literal["subjects", "images", "pairs"] | None = None
    """What the intervals take to be independent, if that was recorded."""
    counts: dict[str, int]
    metrics: dict[str, Metric]
    groups: dict[str, dict[str, Table]] = {}
    group_intervals: dict[str, dict[str, Intervals]] = {}
    points: dict[str, Table] = {}
    curves: dict[str, dict[str, list[float]]] = {}
    notes: list[str] = []
    diagnosis: list[str] = []
    claims: list[str] = []
    provenance: Provenance
    folds: Annotated[list[FoldResult], Meta(min_length=1)]
    replicates: dict[str, list[float | None]] = {}
    marks: list[str] = []
    """Where it may serve as `--dev`: hashes of its subjects' names, or else of its images'."""

    @property
    def partial(self) -> bool:
        """Whether it was scored on a partial copy of the dataset."""
        return self.protocol.endswith(PARTIAL)

    @property
    def validation(self) -> bool:
        """Whether it was scored on validation subjects."""
        return self.protocol.endswith(VALIDATION)

    @property
    def protocol_name(self) -> str:
        """Without the mark of a partial copy or of validation subjects."""
        return self.protocol.removesuffix(PARTIAL).removesuffix(VALIDATION)

    @property
    def seed(self) -> int | None:
        """The training seed, if it was trained by `run` or scored with one."""
        seed = self.provenance.run.get("seed")
        return seed if isinstance(seed, int) else self.provenance.seed

    def __getitem__(self, key: str) -> float | None:
        """A metric's value: `result["nme"]`."""
        return self.metrics[key].value

    def __repr__(self) -> str:
        values = ", ".join(
            f"{k}={m.value:.4g}" for k, m in self.metrics.items() if m.value is not None
        )
        return f"Result({self.name!r}, {self.protocol!r}, {values})"

    def to_dict(self) -> dict[str, Any]:
        """The file's fields as plain data."""
        fields: dict[str, Any] = msgspec.json.decode(self.to_json())
        return fields

    def to_json(self) -> bytes:
        """One top-level field a line, so that the head of the file can be read."""
        encode = msgspec.json.encode
        lines = [
            b'"%b": %b' % (k.encode(), encode(v)) for k, v in msgspec.structs.asdict(self).items()
        ]
        return b"{\n%b\n}\n" % b",\n".join(lines)

    @property
    def origin(self) -> str:
        """What its file holds, so that one outside seed is never written over another."""
        seed = self.provenance.seed
        return ORIGIN if seed is None else f"the result of seed {seed}"

    def save(self, path: files.PathLike, *, overwrite: bool = False) -> None:
        """Write the result as JSON. Its own submission is never replaced."""
        guard = Guard(overwrite)
        if os.path.isfile(path) and files.sha256(path) == self.provenance.submission_sha256:
            guard.inputs.add(path)
        guard.write(path, self.to_json(), self.origin)

    @classmethod
    def load(cls, path: files.PathLike) -> Result:
        """Read a result file."""
        return cls.from_json(files.read_bytes(path), path)

    @classmethod
    def from_json(cls, content: bytes, path: files.PathLike) -> Result:
        """Read the content of a result file. `path` is named in errors."""
        data = content.removeprefix(codecs.BOM_UTF8)
        with located(path):
            version = (
                FORMAT_VERSION
                if data.startswith(_HEAD)
                else decode(data, _Versioned).format_version
            )
            if version is None:
                raise BenchError("is not a result. Make one with: fbench score FILE -o result.json")
            if version != FORMAT_VERSION:
                raise BenchError(f"has result format {version}; upgrade faceland-bench to read it.")
            result: Result = decode(data, cls)
        return result


class _Versioned(Struct):
    format_version: int | None = None

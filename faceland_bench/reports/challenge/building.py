"""`fbench challenge`: from a protocol to a folder to hand out, one to keep, and a bundle."""

import os
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from faceland_bench import files, tasks
from faceland_bench.errors import BenchError, located, some, warn
from faceland_bench.formats.json_files import write_json
from faceland_bench.formats.submission import Declared, Predictions, Submission
from faceland_bench.formats.tables import write_csv
from faceland_bench.outputs import Guard
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol, Test, Train
from faceland_bench.reports.challenge import codabench, guide, judging, names, training_side
from faceland_bench.reports.challenge.history import SPLITS, History
from faceland_bench.reports.challenge.names import FEEDBACK, FINAL, Secret
from faceland_bench.reports.challenge.tested_side import TestedSide
from faceland_bench.reports.challenge.training_side import TrainingSide

BUNDLE, _STARTED = "codabench.zip", "started.txt"
_FILE_TIME = 946_684_800  # the first of January 2000


def _settings(original: Protocol) -> Protocol:
    """What decides the figures, with nothing that names the data."""
    return Protocol(
        name=f"{original.name[:80]}-challenge",
        task=original.task,
        description=original.description,
        citation=original.citation,
        folds="official",
        scheme=original.scheme,
        normaliser=original.normaliser,
        threshold=original.threshold,
        fars=original.fars,
        test=Test(manifest="test.csv", withheld=True),
    )


class _Build:
    """One challenge, on its way into a folder."""

    def __init__(self, training: TrainingSide, secret: Secret, earlier: Path) -> None:
        self.training, self.secret, self.original = training, secret, training.benchmark.protocol
        self.history = History.kept_in(earlier)
        self.tested = TestedSide(training.benchmark.test(training.fold), secret)
        self.parts = self.tested.parts(self.history.divided(self.tested.subjects))
        self.record = pl.concat([self.tested.labels.record(self.parts), *training.records()])
        has_started = (earlier / _STARTED).is_file()
        self.started = (
            files.read_text(earlier / _STARTED).strip() if has_started else str(date.today())
        )
        self.base = _settings(self.original)
        self.protocol = self.tested.with_form(self.base)
        if training.lists:
            self.protocol = replace(self.protocol, train=Train(protocol=training_side.PROTOCOL))

    @property
    def origin(self) -> str:
        """The same for every build of this challenge, and no help to anyone who reads it."""
        return f"another challenge ({self.secret.digest('origin', self.original.name)[:10]})"

    def write(self, folder: Path) -> None:
        public, private = folder / "public", folder / "private"
        self.history.refuse_moves(self.record)
        self.history.warn_of_new_images(self.record)
        listed = self._write_public(public)
        self._write_private(private, listed)
        for name, copy in (("test.csv", "test.csv"), ("protocol.toml", judging.CHECK)):
            files.write(private / copy, (public / name).read_bytes())
        with located("the test subjects are too few for two parts"):
            blank = [
                judging.Judge(private, part).scored(public / "template.json")
                for part in (FEEDBACK, FINAL)
            ]
        codabench.write_bundle(folder / BUNDLE, folder, self.protocol, blank[0], self.started)
        (private / names.SECRET).chmod(0o600)
        for name in files.walk(public):
            os.utime(public / name, (_FILE_TIME, _FILE_TIME))

    def _write_public(self, public: Path) -> pl.DataFrame:
        listed = self.history.with_earlier_boxes(self.tested.write_images(public))
        write_csv(public / "test.csv", listed)
        if self.training.lists:
            self.training.write(public, self.base, self.tested.training_box)
        files.write(public / "protocol.toml", catalogue.as_toml(self.protocol))
        blank = Predictions(listed["id"], np.full((len(listed), 1), np.nan))
        write_json(public / "template.json", Submission({None: blank}, Declared("my method", "")))
        files.write(public / "README.md", guide.for_participants(self.protocol, public))
        return listed

    def _write_private(self, private: Path, listed: pl.DataFrame) -> None:
        labels = self.tested.private_table(listed, self.parts)
        write_csv(private / judging.LABELS, labels)
        for part in (FEEDBACK, FINAL):
            protocol = replace(
                self.protocol,
                name=f"{self.protocol.name}-{part}",
                groups=[name for name in self.original.groups if name in labels.columns],
                test=Test(manifest=judging.LABELS, where={"part": part}),
                train=Train(),
            )
            files.write(private / f"{part}.toml", catalogue.as_toml(protocol))
        write_csv(private / names.NAMES, self.record)
        write_csv(private / SPLITS, self.training.splits())
        self.history.write(private, self.record, listed)
        files.write(private / names.SECRET, self.secret.key + "\n")
        files.write(private / _STARTED, self.started + "\n")


def challenge(
    protocol: files.PathLike | Protocol,
    output: files.PathLike,
    *,
    data: files.PathLike | None = None,
    splits: files.PathLike | None = None,
    fold: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Make a challenge of one fold of a protocol. Building it again keeps its names.

    Parameters
    ----------
    protocol : str or path
        A bundled protocol's name, or a `.toml` file.
    output : path
        The folder for `public/`, which you hand out, `private/`, which you keep, and
        `codabench.zip`, which holds the test labels too.
    data : path, optional
        A folder with `manifest.csv`, in place of the imported dataset.
    splits : path, optional
        Your own folds, as rows of `fold,role,subject`.
    fold : int, optional
        The fold whose subjects are used. By default, the first.
    overwrite : bool
        Replace another challenge.

    Returns
    -------
    pathlib.Path
        The folder.

    Examples
    --------
    >>> public = challenge("demo-landmarks", "contest") / "public"
    >>> fb.check(public / "template.json", public / "protocol.toml").images
    180
    """
    guard, folder = Guard(overwrite), Path(output)
    secret = Secret.kept_in(folder / "private")
    with guard.reading():
        benchmark = tasks.open_benchmark(protocol, data, splits)
        if benchmark.protocol.test.withheld:
            raise BenchError(
                f"{benchmark.protocol.name} is a challenge already, without its labels."
            )
        number = benchmark.chosen(fold)[0]
        if shortfalls := benchmark.shortfalls([number]):
            warn(f"This is a partial copy of {benchmark.protocol.name}: {shortfalls[0]}.")
        unused = sorted(set(benchmark.manifest.subject_names) - set(benchmark.roles(number)))
        if splits and unused and benchmark.trainer is benchmark:
            warn(f"{splits} leaves out {len(unused):,} of the subjects (first: {some(unused)}).")
        training = TrainingSide(benchmark, number, secret)
    build = _Build(training, secret, folder / "private")
    guard.inputs.update(filter(None, benchmark.manifest.path_texts))
    guard.check([folder / BUNDLE, folder / "public/test.csv"], build.origin)
    kept = [side for side in (folder / "public", folder / "private") if side.is_dir()]
    earlier = [side / name for side in kept for name in files.walk(side)]
    with guard.folder(folder, build.origin, obsolete=earlier) as scratch:
        build.write(scratch)
    return folder

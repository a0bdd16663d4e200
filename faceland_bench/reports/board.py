"""One board: entries with one signature, ranked within their tracks."""

from dataclasses import dataclass
from functools import cached_property

from faceland_bench.reports.comparison import Difference, pairwise
from faceland_bench.reports.rows import Row, ranked, tell_apart

_TRACKS = {
    "protocol data only": "Trained on nothing but the protocol's training data, or not trained.",
    "outside data": "Trained on other data too, or started from pretrained weights.",
    "undeclared": "These entries do not say what they were trained on.",
}
_MATRICES = ", score matrices"
_ABOUT_MATRICES = " They gave scores and not embeddings, which lets them exploit the test set."
_UNRANKED = "not ranked"


@dataclass(eq=False)
class Track:
    """Entries that may be ranked against each other, best first."""

    name: str
    meaning: str
    rows: list[Row]
    key: str
    """The metric that they are ranked by."""

    @property
    def is_ranked(self) -> bool:
        return self.name != _UNRANKED

    @cached_property
    def ranks(self) -> dict[Row, int]:
        """Equal figures share a rank."""
        standings = [row.standing(self.key) for row in self.rows]
        places = (standings.index(standing) + 1 for standing in standings)
        return dict(zip(self.rows, places, strict=True)) if self.is_ranked else {}

    @cached_property
    def tests(self) -> list[Difference]:
        return pairwise([row for row in self.ranks if self.key in row.testable], [self.key])

    @cached_property
    def _tests_by_names(self) -> dict[tuple[str, str], Difference]:
        return {(test.first, test.second): test for test in self.tests}

    def test_between(self, row: Row, other: Row) -> Difference | None:
        """The test of `row` minus `other`, if there is one."""
        if test := self._tests_by_names.get((other.name, row.name)):
            return test.reversed()
        return self._tests_by_names.get((row.name, other.name))

    @cached_property
    def tied(self) -> set[str]:
        """The names of the entries that the tests do not separate from the leader."""
        leader = self.rows[0].name
        return {test.second for test in self.tests if test.first == leader and not test.better}


def _track_name(row: Row) -> str:
    result = row.first
    if result.unranked:
        return _UNRANKED
    return result.track + (_MATRICES if result.provenance.submission_kind == "scores" else "")


class Board:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = ranked(rows)
        self.first, self.task = self.rows[0].first, self.rows[0].task
        self.key = self.task.ranking_metric(self.first)
        tell_apart(self.rows)

    @cached_property
    def tracks(self) -> list[Track]:
        """The tracks that have entries."""
        meanings: dict[str, str] = {}
        for name, meaning in _TRACKS.items():
            meanings |= {name: meaning, name + _MATRICES: meaning + _ABOUT_MATRICES}
        meanings[_UNRANKED] = "These results are listed, but cannot be ranked fairly."
        members = {name: [r for r in self.rows if _track_name(r) == name] for name in meanings}
        return [Track(name, meanings[name], own, self.key) for name, own in members.items() if own]

    @cached_property
    def track_of(self) -> dict[Row, Track]:
        return {row: track for track in self.tracks for row in track.rows}

    @property
    def missing_floor(self) -> str | None:
        """The entrant that this board should have as its floor, if it has none."""
        return None if any(row.is_floor for row in self.rows) else self.task.floor

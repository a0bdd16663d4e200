"""The pages that tell a challenge's participants what to do, in Markdown."""

from pathlib import Path

from faceland_bench import tasks
from faceland_bench.display.escaping import markdown
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports import pages


def for_participants(protocol: Protocol, public: Path) -> str:
    return pages.render(
        "challenge-guide.md",
        name=markdown(protocol.name),
        description=markdown(protocol.description),
        citation=markdown(protocol.citation),
        task=tasks.get(protocol.task),
        files={path.name for path in public.iterdir()},
    )

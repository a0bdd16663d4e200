"""The commands that a site shows: to enter a protocol, and to reproduce an entry."""

import json
import shlex
from typing import Any

from faceland_bench import tasks
from faceland_bench.datasets.dataset import find
from faceland_bench.entrants.registry import without_folder
from faceland_bench.protocol import catalogue
from faceland_bench.protocol.spec import Protocol
from faceland_bench.reports.rescoring import options_of
from faceland_bench.reports.rows import Row, entry_name
from faceland_bench.scoring.result import Result

_WITHOUT_PROTOCOL = {"truth": ["--truth", "TRUTH"], "scores": []}
"""What a result that was scored without a protocol has for its name, and the options for that."""


def _protocol_argument(name: str) -> str:
    return name if name in catalogue.names() else f"{name}.toml"


def setting_text(value: Any) -> str:
    """As `--set` reads it."""
    return value if isinstance(value, str) else json.dumps(value)


def to_enter(protocol: Protocol) -> list[tuple[str, str]]:
    """Each step in words, with its commands."""
    name = shlex.quote(_protocol_argument(protocol.name))
    submission = tasks.get(protocol.task).model_io().submission_name
    imports = [
        f"fbench data import {shlex.quote(dataset)} FOLDER {known.needs}".rstrip()
        for dataset in catalogue.datasets_of(protocol)
        if (known := find(dataset)) and not (known.generate or known.is_generic)
    ]
    steps = [("Import your copy of the data.", "\n".join(imports))] if imports else []
    return [
        *steps,
        (
            "Write the training lists, the test lists and a template submission.",
            f"fbench export {name} -o lists",
        ),
        (
            "Predict with your model, declare its training_data in the submission, and score it. "
            "With several training seeds, score each under one name, with its own --seed and -o.",
            f'fbench score {submission} --protocol {name} --name "My model" -o mine.json',
        ),
        (
            "Send the result to whoever keeps this site, or add it to your own copy.",
            "fbench leaderboard site mine.json -o site",
        ),
    ]


def _data_options(result: Result, protocol: Protocol | None) -> list[str]:
    if protocol is None and result.protocol in _WITHOUT_PROTOCOL:
        return _WITHOUT_PROTOCOL[result.protocol]
    words = ["--protocol", _protocol_argument(result.protocol_name)]
    has_own_splits = result.fold_status == "own" and protocol and protocol.folds != "own"
    if has_own_splits:
        words += ["--splits", "FOLDS.csv"]
    if has_own_splits or protocol is None or len(result.folds) < protocol.fold_count:
        words += [word for fold in result.folds for word in ("--fold", str(fold.fold))]
    return [*words, "--validation"] if result.validation else words


def _run(row: Row, protocol: Protocol | None) -> list[str]:
    result, run = row.first, row.first.provenance.run
    entrant = without_folder(str(run["entrant"]))
    words = ["fbench", "run", entrant, *_data_options(result, protocol)]
    if run.get("preset"):
        words += ["--preset", str(run["preset"])]
    for key, value in row.of_run("changes").items():
        words += ["--set", f"{key}={setting_text(value)}"]
    words += row.task.command_options(result)
    for entry in row.every_entry:
        words += ["--seed", str(entry.result.seed)]
    if entry_name(result) != entrant.rpartition(":")[2]:
        words += ["--name", entry_name(result)]
    return [*words, "-o", "runs"]


def _score(result: Result, protocol: Protocol | None) -> list[str]:
    options, mark = options_of(result), "" if result.seed is None else f"-{result.seed}"
    words = ["fbench", "score", f"SUBMISSION{mark}", *_data_options(result, protocol)]
    chosen = {"scheme": options.scheme, "columns": options.columns, "seed": result.seed}
    for key in ("normaliser", "threshold"):
        if getattr(options, key) != getattr(protocol, key, None):
            chosen[key] = getattr(options, key)
    words += [w for k, v in chosen.items() if v is not None for w in (f"--{k}", str(v))]
    for far in (far for far in options.far if protocol is None or far not in protocol.fars):
        words += ["--far", str(far)]
    if options.distances:
        words.append("--distances")
    return [
        *words,
        *tasks.get(result.task).command_options(result),
        "--name",
        entry_name(result),
        "-o",
        f"result{mark}.json",
    ]


def to_reproduce(row: Row, protocol: Protocol | None) -> str:
    """Words in capitals stand for files that a result does not name."""
    if row.first.provenance.run.get("entrant"):
        return shlex.join(_run(row, protocol))
    return "\n".join(shlex.join(_score(result, protocol)) for result in row.results)

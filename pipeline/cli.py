"""The `paraground` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from extractors.errors import InputError
from extractors.settings import flag
from grounding.metrics import ScoreConfig
from pipeline.config import DataConfig, ParagraphConfig, SplitConfig


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="paraground",
        description="Video paragraph grounding.",
        epilog="The stages are Luigi tasks: luigi --module tasks EvaluateSVPTR --help",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    score = commands.add_parser("score", help="Score a predictions file")
    score.add_argument("predictions", type=Path, help="CSV with video, start, end, true_start and true_end")
    score.add_argument("--json", action="store_true", help="Print JSON instead of a table")
    for config in (ScoreConfig, DataConfig, SplitConfig, ParagraphConfig):
        for field in fields(config):
            switch: Any = {"nargs": "?", "const": True} if isinstance(field.default, bool) else {}
            score.add_argument(
                flag(field.name), default=argparse.SUPPRESS, help=field.metadata["help"], **switch
            )
    score.set_defaults(run=_score)
    runs = commands.add_parser("runs", help="List past runs, or compare those that are named")
    runs.add_argument("names", nargs="*", metavar="RUN", help="A run's folder, or the start of its name")
    runs.add_argument("--store", type=Path, default=DataConfig.store, help="Folder of the artifacts")
    runs.add_argument("--dataset", default="", help="Only the runs on this data set")
    runs.add_argument("--json", action="store_true", help="Print each run's metrics.json, in a list")
    runs.set_defaults(run=_runs)
    return parser


def _score(arguments: argparse.Namespace) -> str:
    from pipeline.results import format_result
    from pipeline.score import score_file

    result = score_file(arguments.predictions, vars(arguments))
    return json.dumps(result, indent=2) if arguments.json else format_result(result)


def _runs(arguments: argparse.Namespace) -> str:
    from pipeline.runs import compare_runs, find_runs, list_runs

    runs = find_runs(arguments.store.expanduser(), arguments.dataset, arguments.names)
    if arguments.json:
        return json.dumps([{"run": run.folder.name, **run.result} for run in runs], indent=2)
    if not runs:
        return f"There are no runs in {arguments.store}."
    return (compare_runs if arguments.names else list_runs)(runs).text()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        print(arguments.run(arguments))
    except (InputError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    return 0

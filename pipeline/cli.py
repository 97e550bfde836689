"""The `paraground` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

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
            score.add_argument(flag(field.name), default=argparse.SUPPRESS, help=field.metadata["help"])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    from pipeline.results import format_result
    from pipeline.score import score_file

    try:
        result = score_file(arguments.predictions, vars(arguments))
    except (InputError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    print(json.dumps(result, indent=2) if arguments.json else format_result(result))
    return 0

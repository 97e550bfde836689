"""The `paraground` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import io
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import Field, asdict, fields
from pathlib import Path
from typing import Any

from extractors import config as extraction
from extractors.support.errors import InputError
from extractors.support.settings import Config, described, flag
from grounding.config import TrainConfig
from grounding.methods import METHODS
from grounding.scoring.metrics import ScoreConfig
from pipeline.config import (
    CheckConfig,
    CleanConfig,
    DataConfig,
    FaultConfig,
    GroundConfig,
    ParagraphConfig,
    PlaceConfig,
    ServeConfig,
    SourceConfig,
    SplitConfig,
)

_STAGES = (
    extraction.DecodeConfig,
    extraction.BackboneConfig,
    extraction.ExtractConfig,
    extraction.ImportConfig,
    extraction.PCAConfig,
    extraction.TextConfig,
    extraction.DeviceConfig,
)
_MODEL = "A run's folder, or the model/ within it"


def _add_setting(parser: argparse.ArgumentParser, field: Field[Any], about: str) -> None:
    switch: Any = {}
    if isinstance(field.default, bool):  # only one that a preset may turn on needs a value
        switch = {"nargs": "?", "const": True} if field.metadata["keyed"] else {"action": "store_true"}
    parser.add_argument(flag(field.name), default=argparse.SUPPRESS, help=about, **switch)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="paraground",
        description="Video paragraph grounding.",
        epilog="The stages are Luigi tasks: luigi --module tasks EvaluateSpanChain --help",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(run: Callable[..., int | None], about: str, *configs: type[Config], own: str = "") -> Any:
        """`own` is a setting that the command takes by position."""
        made = commands.add_parser(run.__name__[1:], help=about, description=about)
        made.set_defaults(run=run)
        for field in (field for config in configs for field in fields(config) if field.name != own):
            _add_setting(made, field, described(field))
        return made

    ground = command(_ground, "Find when each sentence happens in a video", GroundConfig)
    ground.add_argument("model", type=Path, help=_MODEL)
    ground.add_argument("video", type=Path, help="A video, a folder of them, or ready features")
    ground.add_argument("text", nargs="+", help="A paragraph, several sentences, or a .txt file")
    serve = command(_serve, "Try a model in the browser", ServeConfig)
    serve.add_argument("model", type=Path, help=_MODEL)
    check = command(
        _check,
        "List a data set's problems, and what a run would cost",
        *(CheckConfig, DataConfig, SourceConfig, *_STAGES, ParagraphConfig, TrainConfig),
        own="dataset",
    )
    rest = (*(entry.config for entry in METHODS.values()), FaultConfig, PlaceConfig, SplitConfig, ScoreConfig)
    for field in {field.name: field for config in rest for field in fields(config)}.values():
        _add_setting(check, field, argparse.SUPPRESS)
    check.add_argument("--workers", help=argparse.SUPPRESS)
    check.epilog = "It also takes the other flags of an evaluation."
    check.add_argument("dataset", help="A folder, demo, or the name of a published data set")
    check.add_argument("--json", action="store_true", help="Print JSON")
    score = command(_score, "Score a predictions file", ScoreConfig, DataConfig, SplitConfig, ParagraphConfig)
    score.add_argument("predictions", type=Path, help="CSV with video, start, end, true_start and true_end")
    score.add_argument("--json", action="store_true", help="Print JSON instead of a table")
    runs = command(_runs, "List past runs, or compare those that are named")
    runs.add_argument("names", nargs="*", metavar="RUN", help="A run's folder, or the start of its name")
    runs.add_argument("--store", default=argparse.SUPPRESS, help="Folder of the artifacts")
    runs.add_argument("--dataset", default="", help="Only the runs on this data set")
    runs.add_argument("--json", action="store_true", help="Print each run's metrics.json, in a list")
    gc = command(_gc, "Show a store's disk use, and remove what is not needed", CleanConfig)
    gc.add_argument("--store", default=argparse.SUPPRESS, help="Folder of the artifacts")
    return parser


def _store(arguments: argparse.Namespace) -> Path:
    from pipeline.config_file import choose_store

    return Path(choose_store(getattr(arguments, "store", ""))).expanduser()


def _ground(arguments: argparse.Namespace) -> None:
    config = GroundConfig.pick(vars(arguments))
    from pipeline.commands.ground import ground

    ground(arguments.model, arguments.video, arguments.text, config)


def _serve(arguments: argparse.Namespace) -> None:
    config = ServeConfig.pick(vars(arguments))
    from pipeline.web.serve import serve

    serve(arguments.model, config)


def _check(arguments: argparse.Namespace) -> int:
    from pipeline.commands.check import check_dataset
    from pipeline.config_file import config_paths, luigi_can_read, settings_of

    method = CheckConfig.pick(vars(arguments)).method
    found = check_dataset(settings_of(f"Evaluate{method}") | vars(arguments))
    found.problems += [
        f"{path}: the luigi command cannot read this encoding. Save it as UTF-8, without a byte order mark"
        for path in config_paths()
        if not luigi_can_read(path)
    ]
    print(json.dumps(asdict(found), indent=2) if arguments.json else found.text())
    return int(bool(found.problems))


def _score(arguments: argparse.Namespace) -> None:
    from pipeline.results.result import format_result
    from pipeline.results.score import score_file

    result = score_file(arguments.predictions, vars(arguments))
    print(json.dumps(result, indent=2) if arguments.json else format_result(result))


def _runs(arguments: argparse.Namespace) -> None:
    from pipeline.results.runs import compare_runs, find_runs, list_runs

    store = _store(arguments)
    runs = find_runs(store, arguments.dataset, arguments.names)
    if arguments.json:
        print(json.dumps([{"run": run.folder.name, **run.result} for run in runs], indent=2))
    elif runs:
        print((compare_runs if arguments.names else list_runs)(runs).text())
    else:
        print(f"There are no runs in {store}.")


def _gc(arguments: argparse.Namespace) -> None:
    from pipeline.store.cleaning import clean

    store = _store(arguments)
    print(clean(store, CleanConfig.pick(vars(arguments)).remove))


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as JSON and WebVTT must be, whatever the locale
    try:
        return arguments.run(arguments) or 0
    except (InputError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130

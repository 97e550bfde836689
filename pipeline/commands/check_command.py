"""`paraground check`: list every problem of a data set at once, and what a run would cost."""

import json
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import asdict

from extractors import config as extraction
from grounding.config import TrainConfig
from grounding.methods import METHODS
from grounding.scoring.metrics import ScoreConfig
from pipeline import config
from pipeline.commands._flags import add_settings
from pipeline.config_file import config_paths, luigi_can_read, settings_of

SUMMARY = "List a data set's problems, and what a run would cost"


def add_arguments(parser: ArgumentParser) -> None:
    shown = (
        *(config.CheckConfig, config.DataConfig, config.SourceConfig),
        *(
            extraction.DecodeConfig,
            extraction.BackboneConfig,
            extraction.ExtractConfig,
            extraction.ImportConfig,
        ),
        *(
            extraction.PCAConfig,
            extraction.TextConfig,
            extraction.DeviceConfig,
            config.ParagraphConfig,
            TrainConfig,
        ),
    )
    add_settings(parser, *shown, skip="dataset")
    # The other flags of an evaluation are accepted too, so that its command line can be checked as it is.
    others = (config.FaultConfig, config.PlaceConfig, config.SplitConfig, ScoreConfig)
    add_settings(parser, *(method.config for method in METHODS.values()), *others, hidden=True)
    parser.add_argument("--workers", help=SUPPRESS)
    parser.epilog = "It also takes the other flags of an evaluation."
    parser.add_argument("dataset", help="A folder, demo, or the name of a published data set")
    parser.add_argument("--json", action="store_true", help="Print JSON")


def run(arguments: Namespace) -> int:
    from pipeline.commands.check import check_dataset

    method = config.CheckConfig.pick(vars(arguments)).method
    findings = check_dataset(settings_of(f"Evaluate{method}") | vars(arguments))
    findings.problems += [
        f"{path}: the luigi command cannot read this encoding. Save it as UTF-8, without a byte order mark"
        for path in config_paths()
        if not luigi_can_read(path)
    ]
    print(json.dumps(asdict(findings), indent=2) if arguments.json else findings.text())
    return 1 if findings.problems else 0

"""`paraground check`: list every problem of a data set at once, and what a run would cost."""

import json
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from extractors.support.errors import group_by_cause
from extractors.support.progress import format_size
from grounding.config import PretrainedSpanChainConfig
from grounding.methods import all_methods
from grounding.scoring.metrics import ScoreConfig
from pipeline import config
from pipeline.commands._flags import add_settings
from pipeline.config_file import config_paths, luigi_can_read, settings_of
from pipeline.task_table import sections_read_by, task_table

if TYPE_CHECKING:
    from pipeline.stages.check import Findings

SHOWN_NOTES = 20
SUMMARY = "List a data set's problems, and what a run would cost"


def add_arguments(parser: ArgumentParser) -> None:
    # All the flags of an evaluation are accepted, so that its command line can be checked as it is.
    table = task_table()
    tasks = [task for method in all_methods() for task in sections_read_by(f"Evaluate{method}")]
    every = dict.fromkeys(kind for task in tasks for kind in table[task].configs)
    hidden = [
        *(method.config for method in all_methods().values()),
        PretrainedSpanChainConfig,
        config.FaultConfig,
        config.PlaceConfig,
    ]
    hidden += [config.SplitConfig, ScoreConfig]
    add_settings(parser, config.CheckConfig, *(kind for kind in every if kind not in hidden), skip="dataset")
    add_settings(parser, *hidden, hidden=True)
    parser.add_argument("--workers", help=SUPPRESS)
    parser.epilog = "It also takes the other flags of an evaluation."
    parser.add_argument("dataset", help="A folder, demo, or the name of a published data set")
    parser.add_argument("--json", action="store_true", help="Print JSON")


def run(arguments: Namespace) -> int:
    from pipeline.stages.check import check_dataset

    method = config.CheckConfig.pick(vars(arguments)).method
    findings = check_dataset(settings_of(f"Evaluate{method}") | vars(arguments))
    findings.problems += [
        f"{path}: the luigi command cannot read this encoding. Save it as UTF-8, without a byte order mark"
        for path in config_paths()
        if not luigi_can_read(path)
    ]
    print(json.dumps(asdict(findings), indent=2) if arguments.json else _as_text(findings))
    return 1 if findings.problems else 0


def _as_text(findings: "Findings") -> str:
    from pipeline.results.tables import Table

    parts = ["\n".join(findings.summary)]
    if rows := [[cost.stage, _time(cost.seconds), format_size(cost.bytes)] for cost in findings.costs]:
        parts.append(Table("A run would take about:", ["", "Time", "Disk"], rows).text())
    if notes := findings.notes[:SHOWN_NOTES]:
        if rest := len(findings.notes) - len(notes):
            notes.append(f"and {rest:,} more, which --json lists")
        parts.append("\n  ".join(["Notes:", *notes]))
    problems = group_by_cause(findings.problems)
    if len(problems) < len(findings.problems):
        problems.append("--json lists every one.")
    parts.append(
        "\n  ".join([f"Problems ({len(findings.problems):,}):", *problems]) if problems else "No problems."
    )
    return "\n\n".join(filter(None, parts))


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"

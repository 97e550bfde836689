"""The section of `luigi.cfg` that each task reads, for the commands that do not import Luigi.

A test compares this table with the tasks themselves.
"""

from dataclasses import Field, fields
from typing import Any

from extractors import config as extraction
from extractors.support.settings import Config
from grounding.config import TrainConfig
from grounding.methods import METHODS
from grounding.scoring.metrics import ScoreConfig
from pipeline import config
from pipeline.experiments.sweep import SeedsConfig, SweepConfig

# Each task's own settings, and the tasks just before it.
_Task = tuple[tuple[type[Config], ...], tuple[str, ...]]
_BY_VIDEO = (config.DataConfig, config.FaultConfig)
_DATA_TASKS: dict[str, _Task] = {
    "DecodeVideos": ((*_BY_VIDEO, extraction.DecodeConfig, extraction.BackboneConfig), ()),
    "ExtractFeatures": (
        (extraction.ExtractConfig, extraction.DeviceConfig, config.PlaceConfig),
        ("DecodeVideos",),
    ),
    "ImportFeatures": ((*_BY_VIDEO, extraction.ImportConfig), ()),
    "FitPCA": ((config.SourceConfig, extraction.PCAConfig), ("ExtractFeatures", "ImportFeatures")),
    "ProjectFeatures": ((), ("FitPCA",)),
    "TokenizeParagraphs": ((config.DataConfig, extraction.TextConfig), ()),
}


def _tasks() -> dict[str, _Task]:
    tasks = dict(_DATA_TASKS)
    for method, entry in METHODS.items():
        training = (config.ParagraphConfig, TrainConfig, entry.config)
        tasks[f"Train{method}"] = (training, ("ProjectFeatures", "TokenizeParagraphs"))
        tasks[f"Evaluate{method}"] = ((config.SplitConfig, ScoreConfig), (f"Train{method}",))
    tasks["Compare"] = ((SweepConfig, SeedsConfig), tuple(f"Evaluate{method}" for method in METHODS))
    tasks["ReproduceSVPTR"] = ((SeedsConfig,), ("EvaluateSVPTR", "EvaluateVPTR"))
    tasks["ReproduceCRM"] = ((SeedsConfig,), ("EvaluateCRM",))
    return tasks


def sections_read_by(task: str) -> list[str]:
    """The task's own section and those of the tasks before it. The first that has a value decides."""
    earlier = [section for parent in _tasks()[task][1] for section in sections_read_by(parent)]
    return list(dict.fromkeys([task, *earlier]))


def settings_by_task() -> dict[str, list[Field[Any]]]:
    """The settings that each task's section may hold. Several methods may declare the same name."""
    tasks = _tasks()
    return {
        task: [field for name in sections_read_by(task) for kind in tasks[name][0] for field in fields(kind)]
        for task in tasks
    }

"""Scores a predictions file, whoever made it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from extractors.errors import blaming
from grounding.baselines import blind_prior, equal_split
from grounding.metrics import ScoreConfig
from pipeline.config import DataConfig, ParagraphConfig, SplitConfig
from pipeline.datasets.dataset import Dataset, describe_order, group
from pipeline.datasets.loading import open_dataset
from pipeline.predictions import read_predictions
from pipeline.results import score_paragraphs


def score_file(path: Path, settings: Mapping[str, object]) -> dict[str, Any]:
    """Given a `dataset`, its protocol applies and its training split gives the blind prior."""
    queries, spans = read_predictions(path)
    dataset = open_dataset(DataConfig.pick(settings)) if settings.get("dataset") else None
    settings = {**(dataset.preset if dataset else {}), **settings}
    order, most = dataset.order if dataset else "file", ParagraphConfig.pick(settings).max_sentences
    # Sorting moves sentences, so each carries its row of `spans` in place of its text.
    paragraphs = group((query._replace(text=str(i)) for i, query in enumerate(queries)), order, most)
    spans = spans[[int(row) for paragraph in paragraphs for row in paragraph.sentences]]
    durations = {query.video: query.duration for query in queries if query.duration}
    run = _run_beside(path)
    baselines, caveats = {}, run.get("caveats", [])
    if durations:
        baselines["equal_split"] = equal_split(paragraphs, durations)
    else:
        caveats.append("The file has no duration column: nothing is clipped, and there are no baselines.")
    if dataset and durations:
        train, known = dataset.paragraphs("train", most), dataset.stated_durations | durations
        if all(paragraph.video in known for paragraph in train):
            baselines["blind_prior"] = blind_prior(train, paragraphs, known)
        else:
            caveats.append(
                "There is no blind prior: the annotations do not state the training videos' durations."
            )
    if run and run["sentence_order"] != describe_order(order, most):
        caveats.append(
            f"The model's sentences were {run['sentence_order']}; --dataset gives equal split the same."
        )
    split = SplitConfig.pick(settings).split
    scores = score_paragraphs(paragraphs, durations, spans, ScoreConfig.pick(settings), baselines, {})
    return {
        "method": path.name,
        "dataset": dataset.name if dataset else run.get("dataset", "the file's own truth"),
        "split": dataset.titles.get(split, split) if dataset else run.get("split", "not stated"),
        "sentence_order": describe_order(order, most),
        **scores,
        "caveats": caveats + (_incomplete(dataset, split, scores["queries"]) if dataset else []),
    }


def _run_beside(path: Path) -> dict[str, Any]:
    """Our own predictions are no less made from random weights for being scored again."""
    metrics = path.with_name("metrics.json")
    if path.name != "predictions.csv" or not (metrics.exists() and path.with_name("evaluation.h5").exists()):
        return {}
    with blaming(metrics, "is damaged", ValueError):
        return json.loads(metrics.read_bytes())


def _incomplete(dataset: Dataset, split: str, queries: int) -> list[str]:
    expected = sum(span is not None for paragraph in dataset.paragraphs(split, 0) for span in paragraph.spans)
    return (
        []
        if queries == expected
        else [f"NOT THE WHOLE SPLIT, or another version of it: that has {expected:,} queries."]
    )

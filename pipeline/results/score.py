"""Scores a predictions file, whoever made it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from extractors.support.errors import InputError
from grounding.paragraph import Paragraph
from grounding.scoring.baselines import blind_prior, equal_split
from grounding.scoring.metrics import ScoreConfig
from pipeline.config import DataConfig, ParagraphConfig, SplitConfig
from pipeline.datasets.dataset import describe_order, group
from pipeline.datasets.loading import open_dataset
from pipeline.datasets.names import match
from pipeline.datasets.sentences import Sentence
from pipeline.results.predictions import read_predictions
from pipeline.results.result import insert_skipped_rows, read_result, score_paragraphs
from pipeline.store.kinds import EVALUATION

SAME_TIME = 0.06  # true times this many seconds apart count as equal, since files round them


def score_file(path: Path, settings: Mapping[str, object]) -> dict[str, Any]:
    """Return the result for a predictions file, by default against the true times in the file itself.

    If `settings` name a data set, it gives the queries, the truth and the protocol, and a blind prior.
    """
    queries, spans = read_predictions(path)
    run, baselines = _result_of_run(path), {}
    durations, caveats = {q.video: q.duration for q in queries if q.duration}, run.get("caveats", [])
    skipped = run.get("skipped_videos", {})

    def answered(paragraphs: Sequence[Paragraph]) -> list[Paragraph]:
        return [p for p in paragraphs if p.video not in skipped]

    if settings.get("dataset"):
        dataset = open_dataset(DataConfig.pick(settings))
        settings = {**dataset.preset, **run.get("protocol", {}), **settings}
        split, max_sentences = SplitConfig.pick(settings).split, ParagraphConfig.pick(settings).max_sentences
        dataset.require_times(split)
        paragraphs, train = (
            dataset.paragraphs(split, max_sentences),
            answered(dataset.paragraphs("train", max_sentences)),
        )
        names = match({query.video for query in queries}, {p.video for p in paragraphs}, lambda _: path)
        durations = {names[v]: d for v, d in durations.items() if v in names} | dataset.stated_durations
        durations = {video: seconds for video, seconds in durations.items() if video not in skipped}
        queries = [query._replace(video=names.get(query.video, query.video)) for query in queries]
        spans = _align(path, queries, spans, paragraphs, durations)
        if all(p.video in durations for p in train + answered(paragraphs)):
            baselines["blind_prior"] = blind_prior(train, answered(paragraphs), durations)
        else:
            caveats.append("There is no blind prior: the annotations do not state every video's duration.")
        dataset_name, split = dataset.name, dataset.titles.get(split, split)
        order = describe_order(dataset.order, max_sentences)
    else:
        max_sentences = ParagraphConfig.pick(settings).max_sentences
        paragraphs = group(queries, "file", max_sentences)
        dataset_name, split = run.get("dataset", "the file's own truth"), run.get("split", "not stated")
        order = describe_order("file", max_sentences)
        if run and run["sentence_order"] != order:
            caveats.append(
                f"The model's sentences were {run['sentence_order']}; --dataset gives equal split the same."
            )
    if all(p.video in durations for p in answered(paragraphs)):
        baselines = {"equal_split": equal_split(answered(paragraphs), durations), **baselines}
        baselines = {
            name: insert_skipped_rows(paragraphs, skipped, guesses) for name, guesses in baselines.items()
        }
    else:
        caveats.append("Without a video's duration its spans are not clipped, and there are no baselines.")
    return {
        "method": path.name,
        "dataset": dataset_name,
        "split": split,
        "sentence_order": order,
        **score_paragraphs(paragraphs, durations, spans, ScoreConfig.pick(settings), baselines, {}),
        "caveats": caveats,
    }


def _align(
    path: Path,
    queries: Sequence[Sentence],
    spans: np.ndarray,
    paragraphs: Sequence[Paragraph],
    durations: Mapping[str, float],
) -> np.ndarray:
    """Return the answers in the order of `paragraphs`, matched by video and true span, with NaN for none."""
    truth = np.array([span or (np.inf, np.inf) for p in paragraphs for span in p.spans], float)
    unmatched = defaultdict(list)
    for row, video in enumerate(p.video for p in paragraphs for _ in p.spans):
        if np.isfinite(truth[row, 0]):
            unmatched[video].append(row)
    aligned = np.full((len(truth), *spans.shape[1:]), np.nan)
    for query, answer in zip(queries, spans):
        if query.span is None:
            continue
        rows, end = unmatched[query.video], durations.get(query.video, np.inf)
        # The file's truth may or may not have been clipped.
        gaps = np.minimum(abs(truth[rows] - query.span), abs(truth[rows].clip(0, end) - query.span)).max(1)
        if not rows or gaps.min() > SAME_TIME:
            raise InputError(
                f"{path}: the split has no query left in {query.video} from {query.span[0]:g} to "
                f"{query.span[1]:g} s. Check --split, or score the file by its own truth, without --dataset"
            )
        aligned[rows.pop(gaps.argmin())] = answer
    return aligned


def _result_of_run(path: Path) -> dict[str, Any]:
    """Return the result of the run that wrote this file, or nothing if it is not one of our runs.

    The run's caveats, such as random weights, still hold when its predictions are scored again.
    """
    ours = all(path.with_name(name).exists() for name in ("metrics.json", EVALUATION))
    return read_result(path.parent) if ours and path.name == "predictions.csv" else {}

"""Evaluate<Method>: predictions, scores, baselines and controls."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from extractors.atomic import write_text
from extractors.config import DeviceConfig
from extractors.errors import blaming
from extractors.progress import progress_bar
from grounding.baselines import blind_prior, equal_split
from grounding.metrics import ScoreConfig
from grounding.paragraph import Paragraph
from pipeline.config import ParagraphConfig, SplitConfig
from pipeline.datasets.dataset import describe_order
from pipeline.plan import Plan
from pipeline.predictions import format_predictions
from pipeline.results import format_result, score_paragraphs
from pipeline.stages.feature_io import FeatureIndex
from pipeline.stages.text import Tokens, read_tokens
from pipeline.stages.train import check_spans, prepare, weights_path


def outputs(plan: Plan) -> list[Path]:
    return [
        plan.evaluation.path.with_name(name) for name in ("evaluation.h5", "metrics.json", "predictions.csv")
    ]


def evaluate_model(plan: Plan) -> None:
    split, dataset = plan.config(SplitConfig).split, plan.dataset
    paragraphs, train = plan.paragraphs(split), plan.paragraphs("train")
    index, tokens = FeatureIndex.read(plan.projected), read_tokens(plan.tokens)
    check_spans(plan, index.durations)
    spans, controls = _predict(plan, paragraphs, index, tokens)
    baselines = {
        "equal_split": equal_split(paragraphs, index.durations),
        "blind_prior": blind_prior(train, paragraphs, index.durations),
    }
    with plan.model.read() as file:
        training = json.loads(file.attrs["summary"]) | _training_spans(train, index)
    unknown = np.concatenate([tokens.unknown[tokens.rows[s]] for p in paragraphs for s in p.sentences])
    result = {
        "method": plan.method,
        "dataset": dataset.name,
        "split": dataset.titles.get(split, split),
        "sentence_order": describe_order(dataset.order, plan.config(ParagraphConfig).max_sentences),
        **score_paragraphs(paragraphs, index.durations, spans, plan.config(ScoreConfig), baselines, controls),
        "unknown_words": 100 * float(unknown.mean()),
        "training": training,
        "caveats": [*index.all_caveats(), *dataset.caveats, *_overlaps(plan, split, index)],
        "protocol": {
            "split": split,
            **plan.config(ParagraphConfig).keyed(),
            **plan.config(ScoreConfig).keyed(),
        },
        "settings": plan.model.recipe["settings"],
        "features": {**plan.features.recipe, "width": index.width},
    }
    _, metrics, predictions = outputs(plan)
    write_text(predictions, format_predictions(paragraphs, index.durations, spans))
    write_text(metrics, json.dumps(result, indent=2) + "\n")
    with plan.evaluation.write() as file:
        file.update(predictions=spans, **baselines, **controls)
        file.attrs["result"] = json.dumps(result)


def report(plan: Plan) -> str:
    with plan.evaluation.read() as file:
        return f"{format_result(json.loads(file.attrs['result']))}\nSaved in {plan.evaluation.path.parent}"


def _predict(
    plan: Plan, paragraphs: list[Paragraph], index: FeatureIndex, tokens: Tokens
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    from extractors.devices import pick_device
    from grounding.controls import wrong_video, wrong_words
    from grounding.predict import condensed, predict

    method, corpus = prepare(plan, index, tokens)
    with blaming(weights_path(plan), "is damaged; delete it to train again", SafetensorError):
        method.load_state_dict(load_file(weights_path(plan)))
    method.to(pick_device(plan.config(DeviceConfig).device))
    corpus = condensed(corpus, method)
    alone = len({p.video for p in paragraphs}) == 1
    donors = paragraphs + plan.paragraphs("train") if alone else paragraphs
    with progress_bar("Evaluate", 3 * len(paragraphs), "paragraph") as bar:
        return predict(method, corpus, paragraphs, bar.update), {
            "wrong_video": predict(method, wrong_video(corpus, donors), paragraphs, bar.update),
            "wrong_words": predict(method, corpus, wrong_words(paragraphs, donors), bar.update),
        }


def _training_spans(train: list[Paragraph], index: FeatureIndex) -> dict[str, Any]:
    pairs = [
        pair for p in train for pair in zip(p.spans, p.clipped(index.durations[p.video]).spans) if pair[0]
    ]
    return {
        "spans_clipped": sum(after not in (None, before) for before, after in pairs),
        "spans_dropped": sum(after is None for _, after in pairs),
    }


def _overlaps(plan: Plan, split: str, index: FeatureIndex) -> list[str]:
    """By their features, so that a copy under another name counts."""
    contents = {name: {index.digests[s.video] for s in own} for name, own in plan.dataset.sentences.items()}
    notes = [
        f"LEAK: {len(shared):,} {name} videos are copies of training videos."
        for name in dict.fromkeys((split, "val"))
        if (shared := contents[name] & contents["train"])
    ]
    if shared := contents[split] & contents["val"]:
        notes.append(f"{len(shared):,} of these videos also served to choose the epoch.")
    return notes

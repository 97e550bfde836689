"""Evaluate<Method>: predictions, scores, baselines and controls."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.atomic import write_text
from extractors.config import DeviceConfig
from extractors.progress import progress_bar
from grounding.baselines import blind_prior, equal_split
from grounding.metrics import ScoreConfig, auc, fifths, iou
from grounding.paragraph import Paragraph, true_spans
from pipeline.config import ParagraphConfig, SplitConfig
from pipeline.datasets.dataset import describe_order
from pipeline.datasets.spans import check_spans
from pipeline.plan import Plan
from pipeline.predictions import format_predictions
from pipeline.report import format_report
from pipeline.results import format_result, score_paragraphs
from pipeline.stages import bundle
from pipeline.stages.feature_io import FeatureIndex
from pipeline.stages.text import Tokens, read_tokens
from pipeline.stages.train import prepare, weights_path
from pipeline.store import Artifact

if TYPE_CHECKING:
    from grounding.predict import Predictions

UNCALIBRATED = "UNCALIBRATED: no labelled validation video was used, so confidence may be too high."


def outputs(plan: Plan) -> list[Path]:
    names = ("evaluation.h5", "metrics.json", "predictions.csv", "report.html")
    return [*map(plan.evaluation.path.with_name, names), *bundle.outputs(plan)]


def evaluate_model(plan: Plan) -> None:
    split, dataset = plan.config(SplitConfig).split, plan.dataset
    paragraphs, train = plan.paragraphs(split), plan.paragraphs("train")
    index, tokens = FeatureIndex.read(plan.projected), read_tokens(plan.tokens)
    check_spans(plan.dataset, index.durations)
    found, controls, measures = _predict(plan, paragraphs, index, tokens)
    spans = found.spans
    baselines = {
        "equal_split": equal_split(paragraphs, index.durations),
        "blind_prior": blind_prior(train, paragraphs, index.durations),
    }
    with plan.model.read() as file:
        training = json.loads(file.attrs["summary"]) | _training_spans(train, index)
        curves = {
            name: file[name][()].tolist()
            for name in ("val_miou", *(f"loss/{n}" for n in file["loss"]))
            if name in file
        }
        trained_on = list(dict.fromkeys([*json.loads(file.attrs["caveats"]), *dataset.caveats]))
    unknown = np.concatenate([tokens.unknown[tokens.rows[s]] for p in paragraphs for s in p.sentences])
    result = {
        "method": plan.method,
        "dataset": dataset.name,
        "split": dataset.titles.get(split, split),
        "sentence_order": describe_order(dataset.order, plan.config(ParagraphConfig).max_sentences),
        **score_paragraphs(paragraphs, index.durations, spans, plan.config(ScoreConfig), baselines, controls),
        **measures,
        "unknown_words": 100 * float(unknown.mean()),
        "training": training,
        "caveats": [
            *index.all_caveats(),
            *dataset.caveats,
            *_overlaps(plan, split, index, training["labeled_val_videos"] > 0),
        ],
        "protocol": {
            "split": split,
            **plan.config(ParagraphConfig).keyed(),
            **plan.config(ScoreConfig).keyed(),
        },
        "settings": plan.model.recipe["settings"],
        "features": {**plan.features.recipe, "width": index.width},
    }
    _, metrics, predictions, page, *_ = outputs(plan)
    uncalibrated = found.confidence is not None and not training["labeled_val_videos"]
    bundle.write_bundle(plan, trained_on + [UNCALIBRATED] * uncalibrated)
    files = {
        video: source.path for video, source in plan.sources.by_video.items() if plan.sources.kind == "videos"
    }
    write_text(page, format_report(result, curves, paragraphs, index.durations, found, files, page.parent))
    write_text(
        predictions, format_predictions(paragraphs, index.durations, spans, found.confidence, found.absent)
    )
    write_text(metrics, json.dumps(result, indent=2) + "\n")
    with plan.evaluation.write() as file:
        file.update(predictions=spans, **baselines, **controls)
        file.attrs["result"] = json.dumps(result)


def read_result(evaluation: Artifact) -> dict[str, Any]:
    with evaluation.read() as file:
        return json.loads(file.attrs["result"])


def report(plan: Plan) -> str:
    return f"{format_result(read_result(plan.evaluation))}\nSaved in {plan.evaluation.path.parent}"


def _predict(
    plan: Plan, paragraphs: list[Paragraph], index: FeatureIndex, tokens: Tokens
) -> "tuple[Predictions, dict[str, np.ndarray], dict[str, Any]]":
    """The answers, those under each control, and the measures that need the model itself."""
    from extractors.devices import pick_device
    from grounding.checkpoint import load_weights
    from grounding.consistency import joined_pairs, semantic_consistency
    from grounding.controls import some_wrong_words, wrong_video, wrong_words
    from grounding.predict import condensed, predict

    method, corpus = prepare(plan, index, tokens)
    load_weights(method, weights_path(plan), "is damaged; delete it to train again")
    method.to(pick_device(plan.config(DeviceConfig).device))
    corpus = condensed(corpus, method)
    alone = len({p.video for p in paragraphs}) == 1
    donors = paragraphs + plan.paragraphs("train") if alone else paragraphs
    controls = {
        "wrong_video": (wrong_video(corpus, donors), paragraphs),
        "wrong_words": (corpus, wrong_words(paragraphs, donors)),
    }
    if plan.config(SplitConfig).split == "train":  # no result, so nothing to control
        controls = {}
    joined, joined_corpus = joined_pairs(paragraphs if method.grounds_sentences_alone else [], corpus)
    mixed, swapped = some_wrong_words(paragraphs, donors) if method.calibration and controls else ([], None)
    total = (1 + len(controls)) * len(paragraphs) + len(joined) + len(mixed)
    with progress_bar("Evaluate", total, "paragraph") as bar:
        found, measures = predict(method, corpus, paragraphs, bar.update), dict[str, Any]()
        if joined:
            answers = predict(method, joined_corpus, joined, bar.update).spans[:, 0]
            measures["semantic_consistency"] = semantic_consistency(joined, answers, index.durations)
        if found.confidence is not None:
            truth = true_spans(paragraphs, index.durations)
            asked = ~np.isnan(truth[:, 0])
            measures["confidence"] = fifths(found.confidence[asked, 0], iou(found.spans[:, 0], truth)[asked])
        if swapped is not None and (absent := predict(method, corpus, mixed, bar.update).absent) is not None:
            measures["absent_auc"] = auc(absent, swapped)
        under = {name: predict(method, *given, bar.update).spans for name, given in controls.items()}
    return found, under, measures


def _training_spans(train: list[Paragraph], index: FeatureIndex) -> dict[str, Any]:
    pairs = [
        pair for p in train for pair in zip(p.spans, p.clipped(index.durations[p.video]).spans) if pair[0]
    ]
    return {
        "spans_clipped": sum(after not in (None, before) for before, after in pairs),
        "spans_dropped": sum(after is None for _, after in pairs),
    }


def _overlaps(plan: Plan, split: str, index: FeatureIndex, selected: bool) -> list[str]:
    """By their features, so that a copy under another name counts."""
    contents = {name: {index.digests[s.video] for s in own} for name, own in plan.dataset.sentences.items()}
    notes = [
        f"LEAK: {len(shared):,} {name} videos are copies of training videos."
        for name in dict.fromkeys((split, "val"))
        if name != "train" and (shared := contents[name] & contents["train"])
    ]
    if split == "train":
        notes.append("Scores on the train split are of videos that the model was trained on.")
    elif selected and (shared := contents[split] & contents["val"]):
        notes.append(f"{len(shared):,} of these videos also served to choose the epoch.")
    return notes

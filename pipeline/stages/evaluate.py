"""Evaluate<Method>: predictions, scores, baselines and controls."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.support.atomic import write_text
from extractors.support.checksums import sha256
from extractors.support.progress import count_noun, progress_bar
from grounding.bundle import MANIFEST, WEIGHTS
from grounding.moments import unread_words
from grounding.paragraph import Paragraph, true_spans
from grounding.scoring.baselines import blind_prior, equal_split
from grounding.scoring.metrics import ROUNDING, ScoreConfig, auc, fifths, iou
from pipeline.config import ParagraphConfig, SplitConfig
from pipeline.datasets.spans import check_spans
from pipeline.execution.devices import reserve_device
from pipeline.plans.run import Plan
from pipeline.results.predictions import format_predictions
from pipeline.results.report import format_report
from pipeline.results.result import damaged_files, format_result, read_result, score_paragraphs, with_misses
from pipeline.results.run_inputs import INPUTS_ATTRIBUTE, describe_inputs
from pipeline.stages import bundle
from pipeline.stages.feature_io import FeatureIndex
from pipeline.stages.ownership import load_verified_weights
from pipeline.stages.text import Tokens, read_tokens
from pipeline.stages.train import prepare, weights_path
from pipeline.store.artifacts import Output, quarantine
from pipeline.store.references import record_needs

if TYPE_CHECKING:
    import torch

    from grounding.predict import Predictions

UNCALIBRATED = "UNCALIBRATED: no labelled validation video was used, so confidence may be too high."


def outputs(plan: Plan) -> list[Output]:
    return [plan.evaluation, *_texts(plan), *bundle.outputs(plan)]


def _texts(plan: Plan) -> list[Path]:
    return [*map(plan.evaluation.path.with_name, ("metrics.json", "predictions.csv", "report.html"))]


def unchanged(plan: Plan) -> bool:
    """Whether a finished run's files are those that were written for it. Any others are set aside."""
    damaged = damaged_files(plan.evaluation.path.parent)
    for path in damaged:
        quarantine(path)
    return all((bundle.has_the_models_weights(plan), bundle.has_the_right_backbone(plan), not damaged))


def evaluate_model(plan: Plan) -> None:
    split, dataset = plan.config(SplitConfig).split, plan.dataset
    paragraphs, train = plan.paragraphs(split), plan.paragraphs("train")
    index, tokens = FeatureIndex.read(plan.projected), read_tokens(plan.tokens)
    check_spans(plan.dataset, index.durations)
    record_needs(plan, plan.evaluation)
    with reserve_device(plan) as device:
        found, controls, measures = _predict(plan, paragraphs, index, tokens, device)
    asked = plan.annotated(split)
    whole = partial(with_misses, asked, plan.skipped)
    spans, controls = whole(found.spans), {name: whole(answers) for name, answers in controls.items()}
    baselines = {
        "equal_split": whole(equal_split(paragraphs, index.durations)),
        "blind_prior": whole(blind_prior(train, paragraphs, index.durations)),
    }
    with plan.model.read() as file:
        training = json.loads(file.attrs["summary"]) | _training_spans(train, index)
        curves = {
            name: file[name][()].tolist()
            for name in ("val_miou", *(f"loss/{n}" for n in file["loss"]))
            if name in file
        }
        own = json.loads(file.attrs["caveats"]) if "caveats" in file.attrs else index.all_caveats()
        trained_on = list(dict.fromkeys([*own, *dataset.caveats]))
    unknown = np.concatenate([tokens.unknown[tokens.rows[s]] for p in paragraphs for s in p.sentences])
    result = {
        "method": plan.method,
        "dataset": dataset.name,
        "split": dataset.titles.get(split, split),
        "sentence_order": plan.sentence_order(split),
        **score_paragraphs(asked, index.durations, spans, plan.config(ScoreConfig), baselines, controls),
        **measures,
        "unknown_words": 100 * float(unknown.mean()),
        "long_sentences": _long_sentences(plan, {"scored": paragraphs, "train": train}, tokens),
        "training": training,
        "skipped_videos": plan.skipped,
        "caveats": [
            *_skipping(plan, split),
            *index.all_caveats(),
            *dataset.caveats,
            *plan.data_caveats(split),
            *_overlaps(plan, split, index, training["labeled_val_videos"] > 0),
        ],
        "protocol": {
            "split": split,
            **plan.config(ParagraphConfig).keyed(),
            **({"sort_sentences": True} if plan.config(ParagraphConfig).sort_sentences else {}),
            **plan.config(ScoreConfig).keyed(),
        },
        "settings": plan.model_settings,
        "features": {**plan.features.recipe, "width": index.width},
    }
    metrics, predictions, page = _texts(plan)
    uncalibrated = found.confidence is not None and not training["labeled_val_videos"]
    bundle.write_bundle(plan, trained_on + [UNCALIBRATED] * uncalibrated)
    files = {
        video: source.path for video, source in plan.sources.by_video.items() if plan.sources.kind == "videos"
    }
    write_text(page, format_report(result, curves, paragraphs, index.durations, found, files, page.parent))
    extra = (None if values is None else whole(values) for values in (found.confidence, found.absent))
    write_text(predictions, format_predictions(asked, index.durations, spans, *extra))
    write_text(metrics, json.dumps(result, indent=2) + "\n")
    with plan.evaluation.write() as file:
        file.update(predictions=spans, **baselines, **controls)
        file.attrs["result"] = json.dumps(result)
        file.attrs[INPUTS_ATTRIBUTE] = json.dumps(describe_inputs(plan, split, index.digests))
        written = (*_texts(plan), *(bundle.folder_of(plan) / name for name in (MANIFEST, WEIGHTS)))
        file.attrs["files"] = json.dumps({p.relative_to(page.parent).as_posix(): sha256(p) for p in written})


def report(plan: Plan) -> str:
    return (
        f"{format_result(read_result(plan.evaluation.path.parent))}\nSaved in {plan.evaluation.path.parent}"
    )


def _predict(
    plan: Plan, paragraphs: list[Paragraph], index: FeatureIndex, tokens: Tokens, device: "torch.device"
) -> "tuple[Predictions, dict[str, np.ndarray], dict[str, Any]]":
    """The answers, those under each control, and the measures that need the model itself."""
    from grounding.predict import condensed, predict
    from grounding.scoring.consistency import joined_pairs, semantic_consistency
    from grounding.scoring.controls import some_wrong_words, wrong_video, wrong_words

    method, corpus = prepare(plan, index, tokens)
    load_verified_weights(plan, method.to(device), corpus, weights_path(plan))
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


def _long_sentences(plan: Plan, parts: dict[str, list[Paragraph]], tokens: Tokens) -> dict[str, int]:
    """How many sentences of each part have words past --max-words."""
    return {
        name: sum(
            unread_words(tokens.vocabulary[tokens.rows[sentence]], plan.model_settings) > 0
            for paragraph in paragraphs
            for sentence in paragraph.sentences
        )
        for name, paragraphs in parts.items()
    }


def _training_spans(train: list[Paragraph], index: FeatureIndex) -> dict[str, Any]:
    pairs = [
        pair for p in train for pair in zip(p.spans, p.clipped(index.durations[p.video]).spans) if pair[0]
    ]
    return {
        "spans_clipped": sum(
            1 for before, after in pairs if before and after and not np.allclose(before, after, 0, ROUNDING)
        ),
        "spans_dropped": sum(after is None for _, after in pairs),
    }


def _skipping(plan: Plan, split: str) -> list[str]:
    if not plan.skipped:
        return []
    lost = {name: [s for s in own if s.video in plan.skipped] for name, own in plan.dataset.sentences.items()}
    counts = ", ".join(f"{len({s.video for s in own}):,} in {name}" for name, own in lost.items() if own)
    misses = sum(sentence.span is not None for sentence in lost[split])
    return [
        f"SKIPPED: {count_noun(len(plan.skipped), 'bad video')} ({counts})."
        + f" Counted as misses: {count_noun(misses, f'{split} sentence')}." * bool(misses)
    ]


def _overlaps(plan: Plan, split: str, index: FeatureIndex, selected: bool) -> list[str]:
    """By their features, so that a copy under another name counts."""
    contents = {
        name: {index.digests[s.video] for s in own if s.video in index.digests}
        for name, own in plan.dataset.sentences.items()
    }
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

"""Evaluate<Method>: reads a model's bundle, and writes its predictions, scores and report."""

import json
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.encoders.language import MULTILINGUAL_ENCODER
from extractors.support.atomic import write_text
from extractors.support.checksums import key_of, sha256
from extractors.support.progress import count_noun, progress_bar
from extractors.text.encoder import EncodedText
from grounding.bundle import MANIFEST, WEIGHTS
from grounding.paragraph import Paragraph, true_spans
from grounding.scoring.baselines import blind_prior, equal_split
from grounding.scoring.metrics import ROUNDING_SECONDS, ScoreConfig, auc, calibration_by_fifths, iou
from pipeline.config import ParagraphConfig, SplitConfig
from pipeline.datasets.spans import check_spans
from pipeline.execution.devices import reserve_device
from pipeline.plans.features import BlankPlan, ImportPlan
from pipeline.plans.run import RunPlan
from pipeline.results import run_inputs
from pipeline.results.predictions import format_predictions
from pipeline.results.report import format_report
from pipeline.results.result import (
    damaged_files,
    format_result,
    insert_skipped_rows,
    read_result,
    score_paragraphs,
)
from pipeline.stages import bundle
from pipeline.stages.feature_io import FeatureIndex
from pipeline.stages.text import read_tokens
from pipeline.stages.train import open_corpus
from pipeline.store.artifacts import Output, quarantine
from pipeline.store.references import record_needs

if TYPE_CHECKING:
    from grounding.corpus import Corpus
    from grounding.methods.base import Method
    from grounding.predict import Predictions


def outputs(plan: RunPlan) -> list[Output]:
    return [plan.evaluation, *_text_files(plan), *bundle.files_in(plan, bundle.folder_in_run(plan))]


def _text_files(plan: RunPlan) -> list[Path]:
    return [*map(plan.evaluation.path.with_name, ("metrics.json", "predictions.csv", "report.html"))]


def verify_run(plan: RunPlan) -> bool:
    """Tell whether a finished run's files are those that were written for it. Any others are set aside."""
    damaged = damaged_files(plan.evaluation.path.parent)
    for path in damaged:
        quarantine(path)
    return bundle.verify_in_run(plan) and not damaged


def summary(plan: RunPlan) -> str:
    run = plan.evaluation.path.parent
    return f"{format_result(read_result(run))}\nSaved in {run}"


def evaluate_model(plan: RunPlan) -> None:
    from grounding.model import Model

    split, dataset, skipped = plan.config(SplitConfig).split, plan.context.dataset, plan.features.skipped
    index, text = FeatureIndex.read(plan.projection.files), read_tokens(plan.text.tokens)
    check_spans(dataset, index.durations)
    record_needs(plan.store.root, plan.evaluation, plan.artifacts_in_use())
    paragraphs, annotated = plan.paragraphs.usable(split), plan.paragraphs.annotated(split)
    with reserve_device(plan) as device:
        model = Model(plan.model.path.parent, device)
        method = model.load_method(text.vectors.shape[1])
        answers, controls, measures = _predict(plan, method, open_corpus(plan, text), paragraphs, index)

    add_misses = partial(insert_skipped_rows, annotated, skipped)
    spans, controls = add_misses(answers.spans), {name: add_misses(found) for name, found in controls.items()}
    baselines = {
        "equal_split": add_misses(equal_split(paragraphs, index.durations)),
        "blind_prior": add_misses(blind_prior(plan.paragraphs.usable("train"), paragraphs, index.durations)),
    }
    scores = score_paragraphs(
        annotated, index.durations, spans, plan.config(ScoreConfig), baselines, controls
    )
    training, curves = _read_training(plan, index)
    result = _result(plan, index, text, scores | measures, training)

    bundle.copy_into_run(plan, model.manifest)
    metrics, predictions, page = _text_files(plan)
    videos = plan.features.video_files
    write_text(page, format_report(result, curves, paragraphs, index.durations, answers, videos, page.parent))
    extra = (
        None if values is None else add_misses(values) for values in (answers.confidence, answers.absent)
    )
    write_text(predictions, format_predictions(annotated, index.durations, spans, *extra))
    write_text(metrics, json.dumps(result, indent=2) + "\n")
    with plan.evaluation.write() as file:
        file.update(predictions=spans, **baselines, **controls)
        file.attrs["result"] = json.dumps(result)
        file.attrs[run_inputs.INPUTS_ATTRIBUTE] = json.dumps(_describe_inputs(plan, index))
        written = (*_text_files(plan), *(bundle.folder_in_run(plan) / name for name in (MANIFEST, WEIGHTS)))
        file.attrs["files"] = json.dumps({p.relative_to(page.parent).as_posix(): sha256(p) for p in written})


def _predict(
    plan: RunPlan, method: "Method", corpus: "Corpus", paragraphs: list[Paragraph], index: FeatureIndex
) -> "tuple[Predictions, dict[str, np.ndarray], dict[str, Any]]":
    """Return the answers, the spans under each control, and the measures that need the model itself."""
    from grounding.corpus import condensed_corpus
    from grounding.predict import as_chapters, predict
    from grounding.scoring.consistency import joined_pairs, semantic_consistency
    from grounding.scoring.controls import half_wrong_words, wrong_video, wrong_words

    corpus, controls = condensed_corpus(corpus, method), {}
    if corpus.listener and plan.config(SplitConfig).chapters:
        whole = {video for video, count in Counter(p.video for p in paragraphs).items() if count == 1}
        corpus = replace(corpus, listener=replace(corpus.listener, chapters=whole))
    has_one_video = len({p.video for p in paragraphs}) == 1
    donors = paragraphs + plan.paragraphs.usable("train") if has_one_video else paragraphs
    # Scores on the train split are no result, so they need no control.
    if plan.config(SplitConfig).split != "train" and len({p.video for p in donors}) > 1:
        controls["wrong_video"] = wrong_video(corpus, donors), paragraphs
        controls["wrong_words"] = corpus, wrong_words(paragraphs, donors)
    joined, joined_corpus = joined_pairs(paragraphs if method.grounds_sentences_alone else [], corpus)
    mixed, swapped = half_wrong_words(paragraphs, donors) if method.calibration and controls else ([], None)
    total = (1 + len(controls)) * len(paragraphs) + len(joined) + len(mixed)
    with progress_bar("Evaluate", total, "paragraph") as bar:

        def answer(corpus: "Corpus", asked: list[Paragraph]) -> "Predictions":
            answers = predict(method, corpus, asked, bar.update)
            if not plan.config(SplitConfig).chapters:
                return answers
            videos = Counter(
                p.video for p in asked for _ in p.sentences
            )  # a video's paragraphs follow each other
            return as_chapters(answers, list(videos.values()), [index.durations[video] for video in videos])

        answers, measures = answer(corpus, paragraphs), dict[str, Any]()
        firsts = np.cumsum([0, *(len(p.sentences) for p in paragraphs[:-1])])
        if answers.spoken is not None:
            measures["spoken_paragraphs"] = int(answers.spoken[firsts].sum())
        if answers.unordered is not None:
            measures["unordered_paragraphs"] = int((answers.unordered[firsts] > 0.5).sum())
        if joined:
            spans = predict(method, joined_corpus, joined, bar.update).spans[:, 0]
            measures["semantic_consistency"] = semantic_consistency(joined, spans, index.durations)
        if answers.confidence is not None:
            truth = true_spans(paragraphs, index.durations)
            timed = ~np.isnan(truth[:, 0])
            measures["confidence"] = calibration_by_fifths(
                answers.confidence[timed, 0], iou(answers.spans[:, 0], truth)[timed]
            )
        if swapped is not None and (absent := predict(method, corpus, mixed, bar.update).absent) is not None:
            measures["absent_auc"] = auc(absent, swapped)
        return (
            answers,
            {name: answer(*inputs).spans for name, inputs in controls.items()},
            measures,
        )


def _read_training(plan: RunPlan, index: FeatureIndex) -> tuple[dict[str, Any], dict[str, list[float]]]:
    """Return the summary of the training, and its curves."""
    with plan.model.read() as file:
        training = json.loads(file.attrs["summary"])
        names = ("val_miou", *(f"loss/{name}" for name in file.get("loss", ())))
        curves = {name: file[name][()].tolist() for name in names if name in file}
    train = plan.paragraphs.usable("train")
    pairs = [
        (old, new)
        for p in train
        for old, new in zip(p.spans, p.clipped(index.durations[p.video]).spans)
        if old
    ]
    training["spans_clipped"] = sum(
        1 for old, new in pairs if new and not np.allclose(old, new, 0, ROUNDING_SECONDS)
    )
    training["spans_dropped"] = sum(new is None for _, new in pairs)
    return training, curves


def _result(
    plan: RunPlan, index: FeatureIndex, text: EncodedText, scores: dict[str, Any], training: dict[str, Any]
) -> dict[str, Any]:
    """Return what goes into metrics.json: the scores, with all that is needed to read them."""
    split, dataset, order = plan.config(SplitConfig).split, plan.context.dataset, plan.config(ParagraphConfig)
    sentences = {
        title: [sentence for p in plan.paragraphs.usable(name) for sentence in p.sentences]
        for title, name in (("scored", split), ("train", "train"))
    }
    most_words = getattr(plan.config(plan.context.method_entry.config), "max_words", None)
    return {
        "method": plan.method,
        "dataset": dataset.name,
        "split": dataset.titles.get(split, split),
        "sentence_order": plan.paragraphs.describe_order(split),
        **scores,
        "unknown_words": 100
        * float(text.unknown[np.concatenate([text.rows[s] for s in sentences["scored"]])].mean()),
        "long_sentences": {
            title: sum(text.unread_words(sentence, most_words) > 0 for sentence in part)
            for title, part in sentences.items()
        },
        "training": training,
        "skipped_videos": plan.features.skipped,
        "caveats": [
            *_skipping_caveats(plan, split),
            *index.all_caveats(),
            *dataset.caveats,
            *_language_caveats(plan, text, split),
            *plan.caveats(split),
            *_overlap_caveats(plan, split, index, training["labeled_val_videos"] > 0),
        ],
        "protocol": {
            "split": split,
            **plan.config(SplitConfig).unusual_protocol(),
            **order.keyed(),
            **({"sort_sentences": True} if order.sort_sentences else {}),
            **plan.config(ScoreConfig).keyed(),
        },
        "settings": plan.model_settings,
        **({"encoder": plan.context.encoder_identity} if plan.context.encoder else {}),
        "features": {**plan.features.files.recipe, "width": index.width},
    }


def _describe_inputs(plan: RunPlan, index: FeatureIndex) -> dict[str, str]:
    """Describe the videos, labels, word vectors and PCA, so that `paraground runs` can tell what differs."""
    # The key of ready features changes with any entry of their file, so their own content is used.
    contents = index.digests if isinstance(plan.features, ImportPlan) else plan.features.files.items
    names, scored = plan.context.dataset.standard_names, plan.config(SplitConfig).split
    contents = {names[video]: content for video, content in contents.items()}
    parts = {
        "training": plan.paragraphs.for_training("train"),
        "validation": plan.paragraphs.for_training("val"),
        "scored": [replace(p, video=names[p.video]) for p in plan.paragraphs.usable(scored)],
    }
    inputs, shown = {}, run_inputs.SHOWN
    for title, part in parts.items():
        paragraphs = sorted(part, key=lambda p: p.video)
        labels = [(p.video, *label) for p in paragraphs for label in zip(p.sentences, p.spans)]
        inputs[f"{title} videos"] = key_of({p.video: contents[p.video] for p in paragraphs})[:shown]
        inputs[f"{title} labels"] = key_of(labels)[:shown]
    inputs["word vectors"] = run_inputs.describe_vectors(plan.text.vectors.recipe)
    return inputs | {"PCA": run_inputs.describe_pca(plan.projection.pca.path)}


def _language_caveats(plan: RunPlan, text: EncodedText, split: str) -> list[str]:
    """A sentence that is asked of a video with speech is answered from that, in any language."""
    spoken = plan.speech.spoken if plan.speech else {}
    sentences = [s for p in plan.paragraphs.usable(split) if p.video not in spoken for s in p.sentences]
    foreign = [
        sentence for sentence in sentences if plan.context.encoder and not text.has_known_word(sentence)
    ]
    if not foreign:
        return []
    return [
        f"NOT ENGLISH: the encoder cannot read {count_noun(len(foreign), 'scored sentence')}, such as "
        f"{foreign[0][:80]!r}. Translate those, or give --encoder {MULTILINGUAL_ENCODER}."
    ]


def _skipping_caveats(plan: RunPlan, split: str) -> list[str]:
    if not (skipped := plan.features.skipped):
        return []
    lost = {
        name: [s for s in rows if s.video in skipped] for name, rows in plan.context.dataset.sentences.items()
    }
    counts = ", ".join(f"{len({s.video for s in rows}):,} in {name}" for name, rows in lost.items() if rows)
    caveat = f"SKIPPED: {count_noun(len(skipped), 'bad video')} ({counts})."
    if misses := sum(sentence.span is not None for sentence in lost[split]):
        caveat += f" Counted as misses: {count_noun(misses, f'{split} sentence')}."
    return [caveat]


def _overlap_caveats(plan: RunPlan, split: str, index: FeatureIndex, epoch_was_chosen: bool) -> list[str]:
    """Name the videos that two splits share. Their features are compared, so a renamed copy counts."""
    identity = index.digests
    if isinstance(plan.features, BlankPlan):  # all blank pictures of one length are alike, so speech tells
        identity = {**plan.features.files.items, **(plan.speech.spoken if plan.speech else {})}
    shared_videos = partial(plan.context.dataset.shared_videos, identity=identity)
    caveats = [
        f"LEAK: {len(shared):,} {name} videos are copies of training videos."
        for name in dict.fromkeys((split, "val"))
        if name != "train" and (shared := shared_videos("train", name))
    ]
    if split == "train":
        caveats.append("Scores on the train split are of videos that the model was trained on.")
    elif epoch_was_chosen and (shared := shared_videos("val", split)):
        caveats.append(f"{len(shared):,} of these videos also served to choose the epoch.")
    return caveats

"""A result: scores with everything needed to read them, as data and as a table."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from extractors.support.checksums import sha256
from extractors.support.progress import count_noun
from grounding.paragraph import Paragraph
from grounding.scoring.consistency import temporal_consistency
from grounding.scoring.metrics import RULES, ScoreConfig, Scorer
from pipeline.store.artifacts import EVALUATION, open_artifact

FEW_VIDEOS = 10
TITLES = {
    "equal_split": "Equal split",
    "blind_prior": "Blind prior",
    "wrong_video": "Wrong video",
    "wrong_words": "Wrong words",
}
_CONSISTENCY = ("temporal_consistency", "semantic_consistency")
_CHOSEN = (
    "Epoch {best_epoch} of {epochs} chosen on {labeled_val_videos:,} labelled validation videos "
    "(mIoU {val_miou:.2f})."
)
_LAST = "The last of {epochs} epochs is kept; no validation label was used."


def score_paragraphs(
    paragraphs: Sequence[Paragraph],
    durations: Mapping[str, float],
    spans: np.ndarray,
    config: ScoreConfig,
    baselines: Mapping[str, np.ndarray],
    controls: Mapping[str, np.ndarray],
) -> dict[str, Any]:
    """Every array has a row for each sentence, paragraph after paragraph. Only those with times count."""
    asked = np.array([span is not None for p in paragraphs for span in p.spans])
    videos, truth = zip(*((p.video, span) for p in paragraphs for span in p.spans if span))
    ends = np.array([durations.get(video, np.inf) for video in videos])
    scorer = Scorer(videos, np.array(truth), ends, config)

    def score(answers: np.ndarray) -> dict[str, Any]:
        answers = answers.reshape(len(asked), -1, 2)
        return scorer.score(answers[asked]) | {
            "temporal_consistency": temporal_consistency(paragraphs, answers[:, 0, 0])
        }

    best = spans[asked, 0]
    return {
        "queries": len(videos),
        "videos": scorer.videos,
        "threshold_rule": RULES[config.threshold_rule],
        **score(spans),
        "baselines": {name: score(answers) for name, answers in baselines.items()},
        "controls": {name: score(answers) for name, answers in controls.items()},
        "counts": {
            "true_spans_clipped": scorer.clipped,
            "true_spans_empty": scorer.empty,
            "predictions_clipped": int(
                (np.isfinite(ends) & ((best[:, 0] < 0) | (best[:, 1] > ends * (1 + 1e-6)))).sum()
            ),
            "predictions_empty": int((~(best[:, 0] < best[:, 1])).sum()),
            "dropped_without_times": int((~asked).sum()),
        },
    }


def with_misses(paragraphs: Sequence[Paragraph], skipped: Collection[str], values: np.ndarray) -> np.ndarray:
    """`values` has a row for each sentence of the other videos. Those of the `skipped` get NaN."""
    answered = np.array([p.video not in skipped for p in paragraphs for _ in p.sentences])
    whole = np.full((len(answered), *values.shape[1:]), np.nan)
    whole[answered] = values
    return whole


def damaged_files(run: Path) -> list[Path]:
    """The files of a run that are not as its `evaluation.h5` remembers them."""
    with open_artifact(run / EVALUATION) as file:
        digests = json.loads(file.attrs.get("files", "{}"))
    return [path for name, own in digests.items() if (path := run / name).exists() and sha256(path) != own]


def read_result(run: Path) -> dict[str, Any]:
    """What its `metrics.json` was written from."""
    with open_artifact(run / EVALUATION) as file:
        return json.loads(file.attrs["result"])


def measure_title(name: str) -> str:
    if "@" in name:
        return name.replace("@", " ").replace("r", "R@")
    return "mIoU" if name == "miou" else name.replace("_", " ").capitalize()


def format_result(result: Mapping[str, Any]) -> str:
    title = (
        f"{result['method']} on {result['dataset']}, split {result['split']}: "
        f"{result['queries']:,} queries in {count_noun(result['videos'], 'video')}"
    )
    return "\n".join(
        [title, *result_caveats(result), "", *_table(result_rows(result)), "", *result_notes(result)]
    )


def result_caveats(result: Mapping[str, Any]) -> list[str]:
    """What has to be said before the scores: the result's caveats, and a warning if it has few videos."""
    if result["videos"] >= FEW_VIDEOS:
        return list(result["caveats"])
    warning = (
        f"TOO FEW VIDEOS: these scores come from only {count_noun(result['videos'], 'video')}, so they say "
        f"little about the model. With under {FEW_VIDEOS}, they are mostly chance and the intervals "
        "are too narrow."
    )
    return [*result["caveats"], warning]


def result_rows(result: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """The scores of the method and of what it stands beside, by title."""
    others = result["baselines"] | result["controls"]
    return {result["method"]: result} | {TITLES[name]: scores for name, scores in others.items()}


def result_notes(result: Mapping[str, Any]) -> list[str]:
    lines = [
        f"A hit is {result['threshold_rule']}. Sentences: {result['sentence_order']}.",
        "Clipped to the video: {true_spans_clipped:,} true spans, {predictions_clipped:,} predictions. "
        "Empty, so misses: {true_spans_empty:,} true spans, {predictions_empty:,} predictions. "
        "Dropped for having no times: {dropped_without_times:,}.".format(**result["counts"]),
    ]
    if any((long := result.get("long_sentences", {})).values()):
        lines.append(
            f"Words past --max-words {result['settings']['max_words']} were not read in "
            f"{count_noun(long['scored'], 'sentence')} of this split, and in {long['train']:,} of training."
        )
    if found := [f"{measure_title(n)}: {result[n]:.2f}." for n in _CONSISTENCY if result.get(n) is not None]:
        lines.append(" ".join(found))
    if parts := result.get("confidence"):
        pairs = ", ".join("{confidence:.2f} / {iou:.2f}".format(**part) for part in parts)
        lines.append(f"Confidence / IoU, by fifths: {pairs}.")
    if "absent_auc" in result:
        lines.append(f"Telling sentences of other videos from these: AUC {result['absent_auc']:.2f}.")
    if training := result.get("training"):
        lines += [
            f"Trained with the times of {training['labeled_videos']:,} of {training['videos']:,} videos "
            f"(spans: {training['spans_clipped']:,} clipped, {training['spans_dropped']:,} dropped), "
            f"seed {result['settings']['seed']}.",
            (_CHOSEN if training["labeled_val_videos"] else _LAST).format(**training),
            f"Words of this split without a vector: {result['unknown_words']:.1f}%.",
        ]
    return lines


def _table(rows: Mapping[str, Mapping[str, Any]]) -> list[str]:
    names = list(next(iter(rows.values()))["intervals"])
    titles = map(measure_title, names)
    width = max(map(len, rows))
    lines = [" " * width + "".join(f"{title:>10}" for title in titles) + "   95% interval"]
    for title, scores in rows.items():
        cells = "".join(f"{scores[name]:10.2f}" if name in scores else " " * 10 for name in names)
        low, high = scores["intervals"]["miou"]
        lines.append(f"{title:<{width}}{cells}   {low:.1f} to {high:.1f}")
    return lines

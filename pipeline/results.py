"""A result: scores with everything needed to read them, as data and as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from grounding.metrics import RULES, ScoreConfig, Scorer
from grounding.paragraph import Paragraph

_TITLES = {
    "equal_split": "Equal split",
    "blind_prior": "Blind prior",
    "wrong_video": "Wrong video",
    "wrong_words": "Wrong words",
}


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
        return scorer.score(answers.reshape(len(asked), -1, 2)[asked])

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


def format_result(result: Mapping[str, Any]) -> str:
    counts, rows = result["counts"], {**result["baselines"], **result["controls"]}
    lines = [
        f"{result['method']} on {result['dataset']}, split {result['split']}: "
        f"{result['queries']:,} queries in {result['videos']:,} videos",
        *result["caveats"],
        "",
        *_table({result["method"]: result} | {_TITLES[name]: scores for name, scores in rows.items()}),
        "",
        f"A hit is {result['threshold_rule']}. Sentences: {result['sentence_order']}.",
        "Clipped to the video: {true_spans_clipped:,} true spans, {predictions_clipped:,} predictions. "
        "Empty, so misses: {true_spans_empty:,} true spans, {predictions_empty:,} predictions. "
        "Dropped for having no times: {dropped_without_times:,}.".format(**counts),
    ]
    if training := result.get("training"):
        lines += [
            f"Trained with the times of {training['labeled_videos']:,} of {training['videos']:,} videos "
            f"(spans: {training['spans_clipped']:,} clipped, {training['spans_dropped']:,} dropped), "
            f"seed {result['settings']['seed']}.",
            "Epoch {best_epoch} of {epochs} chosen on {labeled_val_videos:,} labelled validation videos "
            "(mIoU {val_miou:.2f}).".format(**training),
            f"Words without a vector: {result['unknown_words']:.1f}%.",
        ]
    return "\n".join(lines)


def _table(rows: Mapping[str, Mapping[str, Any]]) -> list[str]:
    names = list(next(iter(rows.values()))["intervals"])
    titles = ["mIoU" if name == "miou" else "R@" + name[1:].replace("@", " ") for name in names]
    width = max(map(len, rows))
    lines = [" " * width + "".join(f"{title:>10}" for title in titles) + "   95% interval"]
    for title, scores in rows.items():
        cells = "".join(f"{scores[name]:10.2f}" if name in scores else " " * 10 for name in names)
        low, high = scores["intervals"]["miou"]
        lines.append(f"{title:<{width}}{cells}   {low:.1f} to {high:.1f}")
    return lines

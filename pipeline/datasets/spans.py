"""Whether annotated spans fit their videos."""

from collections.abc import Mapping

from extractors.errors import InputError
from grounding.paragraph import Span
from pipeline.datasets.dataset import Dataset

MOST_FAULTY = 0.05  # of a split's spans; published data sets have up to 0.1%
OVERRUN = 0.1  # seconds past the end that are only rounding


def span_fault(span: Span, video: str, duration: float) -> str:
    """Empty for a span that only needs clipping."""
    if span[0] >= span[1]:
        return "does not start before it ends"
    if span[1] <= 0 or span[0] >= duration:
        return f"is outside {video}, which lasts {duration:.1f} s"
    if span[1] > 1.5 * duration + 2:
        return f"ends long after {video}, which lasts {duration:.1f} s"
    return ""


def check_spans(dataset: Dataset, durations: Mapping[str, float]) -> None:
    """A few faulty spans are slips. Many mean that the times are not seconds."""
    for split, sentences in dataset.sentences.items():
        spans = [(sentence, sentence.span) for sentence in sentences if sentence.span]
        faults = [
            f"{s.place}: {span[0]:g} to {span[1]:g} {fault}"
            for s, span in spans
            if (fault := span_fault(span, s.video, durations[s.video]))
        ]
        if len(faults) > max(1, MOST_FAULTY * len(spans)):
            raise InputError(
                f"{faults[0]}. Of the {len(spans):,} {split} spans, {len(faults):,} are reversed or "
                "outside their video. A start and an end must be seconds; for frames, give --annotation-fps"
            )

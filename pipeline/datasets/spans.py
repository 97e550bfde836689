"""Whether annotated spans fit their videos."""

from collections.abc import Mapping

from extractors.support.errors import InputError
from grounding.paragraph import Span
from pipeline.datasets.dataset import Dataset

MOST_FAULTY = 0.05  # of a split's spans; published data sets have up to 0.1%
EARLY = 0.03  # of a video; minutes that are read as seconds reach a sixtieth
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


def check_unit(dataset: Dataset, durations: Mapping[str, float]) -> None:
    ends = [
        (s, s.span[1] / durations[s.video]) for s in dataset.everything() if s.span and s.video in durations
    ]
    if not dataset.unit_given and len({s.video for s, _ in ends}) > 2 and max(end for _, end in ends) < EARLY:
        raise InputError(
            f"{ends[0][0].place}: this span and every other ends in the first {EARLY:.0%} of its video, "
            "as if the times were minutes or days. Write seconds or m:ss; "
            "if these are seconds, give --annotation-fps 1"
        )


def check_spans(dataset: Dataset, durations: Mapping[str, float]) -> None:
    """A few faulty spans are slips. Many mean that the times are not seconds."""
    check_unit(dataset, durations)
    for split, sentences in dataset.sentences.items():
        spans = [
            (sentence, sentence.span)
            for sentence in sentences
            if sentence.span and sentence.video in durations
        ]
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

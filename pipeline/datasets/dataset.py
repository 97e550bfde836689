"""A data set, and the rules that make paragraphs and splits of its sentences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from extractors.errors import InputError, some
from extractors.seals import sha256
from grounding.paragraph import Paragraph
from grounding.sampling import lot
from pipeline.datasets.benchmarks import ORDERS, Benchmark
from pipeline.datasets.names import bare
from pipeline.datasets.sentences import Sentence
from pipeline.store import key_of

VAL_SHARE = 0.1
DRAWN = "test (held out)"  # the title of a test split that we drew

Stamp = tuple[Path, str]


def stamp(path: Path) -> Stamp:
    """What a parsed file is cached by: every task of a run opens the data set again."""
    return path, sha256(path)


@dataclass(frozen=True)
class Dataset:
    name: str
    folder: Path
    sentences: Mapping[str, Sequence[Sentence]]  # by split; empty for a folder without annotations
    titles: Mapping[str, str] = field(default_factory=dict)  # of splits that go by another name
    benchmark: Benchmark | None = None
    preset: Mapping[str, object] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()
    problems: tuple[InputError, ...] = ()  # of rows that could not be read
    hint: str = ""  # why the folder's tables were not taken for annotations
    unit_given: bool = False  # the user has said what the times count

    @property
    def order(self) -> str:
        return self.benchmark.order if self.benchmark else "file"

    @cached_property
    def videos(self) -> list[str]:
        return sorted({sentence.video for sentence in self.everything()})

    @cached_property
    def places(self) -> dict[str, str]:
        """Where each video is first named."""
        return {sentence.video: sentence.place for sentence in reversed(list(self.everything()))}

    @cached_property
    def stated_durations(self) -> dict[str, float]:
        durations: dict[str, float] = {}
        for video, _, _, duration, _, _, place in self.everything():
            if duration and abs(durations.setdefault(video, duration) - duration) > 0.05:
                raise InputError(
                    f"{place}: {video} is given two durations, {durations[video]:g} and {duration:g}. "
                    "A duration is the whole video's"
                )
        return durations

    @cached_property
    def digest(self) -> str:
        return key_of(
            {split: [s[:-1] for s in own] for split, own in self.sentences.items()}
        )  # less their places

    def everything(self) -> Iterator[Sentence]:
        return (sentence for split in self.sentences.values() for sentence in split)

    def require_annotations(self) -> None:
        if not self.sentences:
            raise InputError(
                f"{self.folder}: has no annotations. Add annotations.csv or .xlsx, with the columns "
                f"video, start, end and sentence, or a .vtt or .srt file beside each video.{self.hint}"
            )

    def require_train(self) -> None:
        self.require_annotations()
        if not self.sentences.get("train"):
            raise InputError(f"{self.folder}: has no train split")

    def require_times(self, split: str) -> None:
        self.require_annotations()
        if split not in self.sentences:
            advice = f"Mark some videos {split}, or state no splits to have them drawn"
            raise InputError(f"{self.folder}: has no {split} split. {advice}")
        if not any(sentence.span for sentence in self.sentences[split]):
            raise InputError(f"{self.folder}: the {split} split has no sentence with a start and an end")

    def paragraphs(self, split: str, max_sentences: int) -> list[Paragraph]:
        self.require_annotations()
        return group(self.sentences.get(split, ()), self.order, max_sentences)

    def check_no_leak(self) -> None:
        train = {sentence.video for sentence in self.sentences.get("train", ())}
        for split, sentences in self.sentences.items():
            if split != "train" and (both := sorted(train & {sentence.video for sentence in sentences})):
                raise InputError(
                    f"{self.folder}: in both train and {split}: {some(both)}. Keep each video in one"
                )


def describe_order(order: str, max_sentences: int) -> str:
    return ORDERS[order] + (f", at most {max_sentences} sentences a paragraph" if max_sentences else "")


def group(sentences: Iterable[Sentence], order: str, max_sentences: int) -> list[Paragraph]:
    """Paragraphs, video after video."""
    by_video = defaultdict(list)
    for sentence in sentences:
        by_video[sentence.video].append(sentence)
    paragraphs = []
    for video, own in by_video.items():
        if order == "sorted":
            own.sort(key=_start)
        first = 0
        for i in range(1, len(own) + 1):
            if i == len(own) or i - first == max_sentences or _breaks(own[i - 1], own[i], order):
                texts, spans = zip(*((sentence.text, sentence.span) for sentence in own[first:i]))
                paragraphs.append(Paragraph(video, texts, spans, first))
                first = i
    return paragraphs


def hold_out(sentences: Sequence[Sentence], share: float, salt: str) -> tuple[list[Sentence], list[Sentence]]:
    """The rest, and about `share` of the labelled videos. Neither is empty if there are two such videos."""
    lots = {
        video: lot(bare(video), salt) for video in {sentence.video for sentence in sentences if sentence.span}
    }
    ranked = sorted(lots, key=lots.__getitem__)
    count = max(sum(value < share for value in lots.values()), 1)
    held = set(ranked[: min(count, len(ranked) - 1)])
    return [s for s in sentences if s.video not in held], [s for s in sentences if s.video in held]


def with_validation(dataset: Dataset) -> Dataset:
    if "val" in dataset.sentences or "train" not in dataset.sentences:
        return dataset
    train, val = hold_out(dataset.sentences["train"], VAL_SHARE, "val")
    sentences = {**dataset.sentences, "train": train, "val": val}
    return replace(
        dataset, sentences=sentences, titles={**dataset.titles, "val": "val (held out from train)"}
    )


def _start(sentence: Sentence) -> float:
    return sentence.span[0] if sentence.span else 0.0


def _breaks(before: Sentence, after: Sentence, order: str) -> bool:
    return before.paragraph != after.paragraph or (order == "runs" and _start(after) < _start(before))

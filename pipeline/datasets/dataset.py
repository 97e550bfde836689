"""A data set, and the rules that make paragraphs and splits of its sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from extractors.support.checksums import sha256
from extractors.support.errors import InputError, abbreviate
from grounding.paragraph import Paragraph
from grounding.training.sampling import hash_fraction
from pipeline.datasets.benchmarks import ORDERS, Benchmark
from pipeline.datasets.library import Library
from pipeline.datasets.names import strip_extensions
from pipeline.datasets.sentences import Sentence
from pipeline.store.artifacts import key_of

VAL_SHARE = 0.1
SMALL_SPLIT = 10  # videos; a drawn test split below this size is kept near its share
DRAWN = "test (held out)"  # the title of a test split that we drew

Stamp = tuple[Path, str]


def stamp(path: Path) -> Stamp:
    """What a parsed file is cached by: every task of a run opens the data set again."""
    return path, sha256(path)


@dataclass(frozen=True)
class Dataset(Library):
    """A library with annotations. `sentences` is empty if the folder turned out to have none."""

    sentences: Mapping[str, Sequence[Sentence]] = field(default_factory=dict)  # by split
    titles: Mapping[str, str] = field(default_factory=dict)  # of splits that go by another name
    benchmark: Benchmark | None = None
    problems: tuple[InputError, ...] = ()  # of rows that could not be read
    notes: tuple[str, ...] = ()  # about rows that were left out for a harmless reason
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

    def paragraphs(self, split: str, max_sentences: int, sort: bool = False) -> list[Paragraph]:
        """Return a split's paragraphs. They are put in order of time if `sort`, and always for training."""
        self.require_annotations()
        sentences = self.sentences.get(split, ())
        if self.benchmark:  # its protocol fixes the order of training
            return group(sentences, "sorted" if sort and split != "train" else self.order, max_sentences)
        return group(
            in_standard_order(sentences) if sort or split == "train" else sentences, "file", max_sentences
        )

    def out_of_order(self, split: str) -> list[Sentence]:
        """Return, for each video that has one, the first row that starts before the timed row above it."""
        found: dict[str, Sentence] = {}
        for rows in () if self.benchmark else _by_paragraph(self.sentences.get(split, ())):
            for before, after in pairwise(row for row in rows if row.span):
                if _start(after) < _start(before):
                    found.setdefault(after.video, after)
        return list(found.values())

    @cached_property
    def standard_names(self) -> dict[str, str]:
        """Each video's name as training sees it, which is the same with or without its extension."""
        if self.benchmark:
            return {video: video for video in self.videos}
        counts = Counter(map(strip_extensions, self.videos))
        return {
            video: strip_extensions(video) if counts[strip_extensions(video)] == 1 else video
            for video in self.videos
        }

    def shared_videos(
        self, first: str, second: str, identity: Mapping[str, Hashable] | None = None
    ) -> list[str]:
        """Return the sorted videos of the split `second` that also occur in the split `first`.

        Videos are compared by name, or by their values in `identity`, such as the digests of their files.
        Videos that `identity` lacks are left out. A split that does not exist has no videos.
        """

        def identities(split: str) -> Mapping[str, Hashable]:
            names = {sentence.video: sentence.video for sentence in self.sentences.get(split, ())}
            return names if identity is None else {name: identity[name] for name in names if name in identity}

        in_first = set(identities(first).values())
        return sorted(video for video, value in identities(second).items() if value in in_first)

    def check_no_leak(self) -> None:
        """Raise an error if a training video is also in another split."""
        for split in self.sentences:
            if split != "train" and (both := self.shared_videos("train", split)):
                raise InputError(
                    f"{self.folder}: in both train and {split}: {abbreviate(both)}. Keep each video in one"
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


def in_standard_order(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Sort videos by name, and each paragraph's timed rows by start. A row without times keeps its place."""
    paragraphs = []
    for rows in _by_paragraph(sentences):
        timed = iter(
            sorted((row for row in rows if row.span), key=lambda row: (_start(row), row.text, row.span))
        )
        paragraphs.append([next(timed) if row.span else row for row in rows])
    paragraphs.sort(
        key=lambda rows: (strip_extensions(rows[0].video), [(_start(row), row.text) for row in rows])
    )
    return [row for rows in paragraphs for row in rows]


def _by_paragraph(sentences: Iterable[Sentence]) -> Iterable[list[Sentence]]:
    paragraphs = defaultdict(list)
    for sentence in sentences:
        paragraphs[sentence.video, sentence.paragraph].append(sentence)
    return paragraphs.values()


def hold_out(
    sentences: Sequence[Sentence], share: float, split: str
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the rest, and about `share` of the labelled videos. With two such videos, neither is empty.

    A video's name decides, so that adding videos moves no other. Chance alone could leave a small test split
    far from its share, so the size of that is kept within a quarter of it.
    """
    lots = {
        video: hash_fraction(strip_extensions(video), split)
        for video in {sentence.video for sentence in sentences if sentence.span}
    }
    ranked = sorted(lots, key=lambda video: (lots[video], video))
    count, wanted = max(sum(value < share for value in lots.values()), 1), share * len(ranked)
    if split == "test" and wanted < SMALL_SPLIT:
        count = min(max(count, round(0.75 * wanted)), math.ceil(1.25 * wanted - 1e-9))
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

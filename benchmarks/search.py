"""How often a search of a split's videos gives the right video with an IoU above 0.5. The inputs are real.

Ready features must have one row a second.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

import tasks
from benchmarks.measure import Options
from extractors.feature_files import read_rows
from grounding.spans import overlap_and_hull
from pipeline.datasets.sentences import Sentence
from pipeline.datasets.sources import Source
from pipeline.plans.context import Context
from pipeline.search import Found, Searcher

RANKS = (1, 5, 10)


def open_library(folder: Path, sources: Sequence[Source], options: Options, store: Path) -> Searcher:
    """Index these videos alone, each under its number."""
    (folder / "features").mkdir(parents=True)
    for number, (path, entry, _) in enumerate(sources):
        assert path
        if entry or path.suffix in (".npy", ".npz"):
            np.save(folder / f"features/{number}.npy", read_rows(path, entry)[0])
        else:
            (folder / f"{number}{path.suffix}").symlink_to(path.absolute())
    choice = {"model": options.model} if options.model else {"encoder": options.encoder}
    tasks.run("IndexVideos", dataset=folder, store=store, feature_rate=1, **choice)
    return Searcher.open(folder, options.model, store=store)


def is_right(found: Found, video: int, sentence: Sentence) -> bool:
    overlap, hull = overlap_and_hull(np.array([found.start, found.end]), np.array(sentence.span), np)
    return Path(found.video).stem == str(video) and bool(overlap > hull / 2)


def score(searcher: Searcher, video: int, sentences: Sequence[Sentence]) -> Iterator[tuple[str, list[bool]]]:
    """Yield measures of a video's sentences, alone and as a paragraph: whether each of RANKS has a hit."""

    def within(ranks: Sequence[int]) -> list[bool]:
        return [any(rank <= most for rank in ranks) for most in RANKS]

    def own(found: Sequence[Found]) -> list[int]:
        return [moment.rank for moment in found if Path(moment.video).stem == str(video)]

    def nothing_fits(kind: str, found: Sequence[Found]) -> Iterator[tuple[str, list[bool]]]:
        others = [moment for moment in found if Path(moment.video).stem != str(video)]
        yield f"{kind}, told that nothing fits", [all(moment.unlikely for moment in found)]
        yield f"{kind}, so told without their own video", [all(moment.unlikely for moment in others)]

    for sentence in sentences:
        found = searcher.search([sentence.text])
        yield "Sentences, right moment", within([m.rank for m in found if is_right(m, video, sentence)])
        yield "Sentences, right video", within(own(found))
        yield from nothing_fits("Sentences", found)
    if len(sentences) > 1:
        found = searcher.search([sentence.text for sentence in sentences])
        for part, sentence in enumerate(sentences):
            ranks = [m.rank for m in found if m.part == part and is_right(m, video, sentence)]
            yield "Paragraphs, right moment of each sentence", within(ranks)
        yield "Paragraphs, right video", within(own(found))
        yield from nothing_fits("Paragraphs", found)


def libraries(options: Options) -> Iterator[tuple[Searcher, Mapping[int, Sequence[Sentence]]]]:
    """Yield each library with its videos' sentences."""
    store = options.store or options.scratch / "store"
    context, by_video = Context({"dataset": options.data, "store": store}), defaultdict(list)
    for sentence in context.dataset.sentences[options.split]:
        if sentence.span:
            by_video[sentence.video].append(sentence)
    videos, size = sorted(by_video), min(options.library_size or len(by_video), len(by_video))
    for first in range(0, len(videos) - size + 1, size):
        group = videos[first : first + size]
        sources = [context.sources.by_video[video] for video in group]
        searcher = open_library(options.scratch / str(first), sources, options, store)
        yield searcher, {number: by_video[video] for number, video in enumerate(group)}


def run(options: Options) -> Iterator[str]:
    if not options.data:
        yield "Left out: it needs --data"
        return
    hits = defaultdict(list)
    for searcher, by_video in libraries(options):
        for video, sentences in by_video.items():
            for measure, row in score(searcher, video, sentences):
                hits[measure].append(row)
    title = f"{options.data.name}, {options.split}, {options.model or options.encoder}"
    yield f"{title}, {len(by_video)} videos at a time. Per cent within the first {RANKS}:"
    for measure, rows in hits.items():
        yield f"{measure} ({len(rows):,}): {' / '.join(f'{100 * share:.1f}' for share in np.mean(rows, 0))}"

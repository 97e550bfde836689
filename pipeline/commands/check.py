"""`paraground check`: every problem of a data set at once, and what a run would cost."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from extractors.config import DecodeConfig
from extractors.geometry import Geometry
from extractors.support.errors import InputError, abbreviate, group_by_cause, reporting_errors
from extractors.support.progress import count_noun, progress_bar
from extractors.text.tokens import is_word
from pipeline.commands.estimate import Cost, Shape, estimate, format_costs
from pipeline.config import CheckConfig, ParagraphConfig, SplitConfig
from pipeline.datasets.spans import OVERRUN, check_unit, span_fault
from pipeline.plans.run import Plan
from pipeline.results.result import FEW_VIDEOS
from pipeline.stages.decode import read_timeline, video_frames, write_timeline
from pipeline.stages.feature_io import check_widths, read_features
from pipeline.stages.features import check_backbone, read_ready
from pipeline.stages.text import read_tokens, tokenize_paragraphs
from pipeline.store.locks import use

SHOWN_NOTES = 20


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # would stop a run, or spoil its result
    notes: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)

    def report(self, error: InputError) -> None:
        self.problems.append(str(error))

    def text(self) -> str:
        notes, rest = self.notes[:SHOWN_NOTES], len(self.notes) - SHOWN_NOTES
        notes += [f"and {rest:,} more, which --json lists"] * (rest > 0)
        problems = group_by_cause(self.problems)
        if len(problems) < len(self.problems):
            problems.append("--json lists every one.")
        parts = [
            "\n".join(self.summary),
            format_costs(self.costs),
            "\n  ".join(["Notes:", *notes]) * bool(notes),
            "\n  ".join([f"Problems ({len(self.problems):,}):", *problems])
            if self.problems
            else "No problems.",
        ]
        return "\n\n".join(filter(None, parts))


def check_dataset(settings: Mapping[str, object]) -> Findings:
    """What it learns of the videos and words goes into the store, so a run does not repeat it."""
    config, found = CheckConfig.pick(settings), Findings()
    plan = Plan({**settings, "skip_bad_videos": False}, config.method, found.report)
    dataset, shapes, word_dim = plan.dataset, dict[str, Shape](), 0
    for split, own in dataset.sentences.items():
        found.summary.append(
            f"{dataset.titles.get(split, split)}: {count_noun(len({s.video for s in own}), 'video')}, "
            f"{len(own):,} sentences, {sum(s.span is None for s in own):,} without times"
        )
    if 0 < len({sentence.video for sentence in dataset.sentences.get("test", ())}) < FEW_VIDEOS:
        found.notes.append(f"With under {FEW_VIDEOS} test videos, scores will be mostly chance.")
    if dataset.sentences or not dataset.problems:
        with reporting_errors(found.report):
            dataset.require_times("test")
            plan.check_labels()
            dataset.require_train()
        for split in dataset.sentences:
            with reporting_errors(found.report):
                plan.annotated(split)
    with reporting_errors(found.report):
        shapes = _read_videos(plan, config.decode_all, found)
        _check_copies(plan, found)
    _check_splits(plan, found)
    _check_order(plan, found)
    found.notes += dataset.notes
    _check_spans(plan, shapes, found)
    if dataset.sentences:
        with reporting_errors(found.report):
            word_dim = _check_words(plan, found)
    if shapes:
        with reporting_errors(found.report):
            check_backbone(plan)
            found.costs = estimate(plan, shapes, word_dim)
    found.problems = list(dict.fromkeys(found.problems))
    return found


def _read_videos(plan: Plan, decode_all: bool, found: Findings) -> dict[str, Shape]:
    shapes, sources = {}, plan.sources
    if sources.unused:
        found.notes.append(f"{sources.unused:,} {sources.kind} are named by no annotation, and are left out.")
    shelf = plan.features
    use(plan.store.root, [shelf.folder, plan.timelines.folder])
    with progress_bar("Read", len(sources.by_video), "video", delay=2) as bar:
        for video, source in sources.by_video.items():
            with reporting_errors(found.report):
                if sources.kind == "features" or not source.path:
                    stored = shelf[video].verify_or_quarantine()
                    clips = read_features(shelf[video]) if stored else read_ready(plan, video)[0]
                    shapes[video] = Shape(clips.duration, *clips.values.shape)
                else:
                    shapes[video] = _probe(plan, video, decode_all, found)
            bar.update()
    with reporting_errors(found.report):
        check_widths({shape.width: video for video, shape in shapes.items() if shape.width})
    hours = sum(shape.duration for shape in shapes.values()) / 3600
    found.summary.append(
        f"Readable: {len(shapes):,} videos, {hours:,.1f} hours, from the folder's {sources.kind}"
    )
    return shapes


def _probe(plan: Plan, video: str, decode_all: bool, found: Findings) -> Shape:
    if not plan.timelines[video].verify_or_quarantine():
        write_timeline(plan, video)
    timeline = read_timeline(plan.timelines[video])
    found.notes += [f"{video}: {note}" for note in timeline.notes]
    if decode_all:  # the last frame is only reached through all the others
        last = np.array([len(timeline.sample(plan.config(DecodeConfig).fps)[0]) - 1])
        list(video_frames(plan, video, timeline, Geometry(16, 16), last))
    return Shape(timeline.duration, len(plan.extractor.clips(timeline)[1]), 0)


def _check_splits(plan: Plan, found: Findings) -> None:
    firsts = {
        split: {s.video: s.place for s in reversed(own)} for split, own in plan.dataset.sentences.items()
    }
    train = firsts.pop("train", {})
    for split, own in firsts.items():
        for video in sorted(own.keys() & train):
            found.problems.append(f"{own[video]}: {video} is in both train and {split}. Keep it in one")


def _check_order(plan: Plan, found: Findings) -> None:
    """Training puts its own rows in order, so only those of the scored split can be wrong."""
    split = plan.config(SplitConfig).split
    if split != "train" and not plan.config(ParagraphConfig).sort_sentences:
        found.problems += [
            f"{row.place}: starts before the row above it, so the {split} sentences are out of order. "
            "If the order of the rows means nothing, give --sort-sentences"
            for row in plan.dataset.out_of_order(split)
        ]


def _check_copies(plan: Plan, found: Findings) -> None:
    sources, copies = plan.sources.by_video, defaultdict[tuple[str, str], dict[str, str]](dict)
    for split, own in plan.dataset.sentences.items():
        for video in {sentence.video for sentence in own} & sources.keys():
            copies[sources[video].digest, sources[video].entry][video] = split
    for splits in copies.values():
        if len(splits) > 1:
            leak = "train" in splits.values() and len(set(splits.values())) > 1
            names = abbreviate([f"{video} ({split})" for video, split in sorted(splits.items())])
            (found.problems if leak else found.notes).append(f"These are copies of one file: {names}")


def _check_spans(plan: Plan, shapes: Mapping[str, Shape], found: Findings) -> None:
    with reporting_errors(found.report):
        check_unit(plan.dataset, {video: shape.duration for video, shape in shapes.items()})
    for sentence in plan.dataset.everything():
        duration = shapes[sentence.video].duration if sentence.video in shapes else np.inf
        if span := sentence.span:
            about = f"{sentence.place}: {span[0]:g} to {span[1]:g}"
            if fault := span_fault(span, sentence.video, duration):
                found.problems.append(f"{about} {fault}")
            elif span[0] < 0 or span[1] > duration + OVERRUN:
                found.notes.append(f"{about} will be cut to {sentence.video}, which lasts {duration:.1f} s")


def _check_words(plan: Plan, found: Findings) -> int:
    """Returns the width of the vectors."""
    use(plan.store.root, [plan.tokens.path, plan.vectors.path])
    if not plan.tokens.verify_or_quarantine():
        tokenize_paragraphs(plan)
    tokens = read_tokens(plan.tokens)
    used = np.concatenate([tokens.rows[sentence.text] for sentence in plan.dataset.everything()])
    unknown = Counter(tokens.vocabulary[used[tokens.unknown[used]]].tolist())
    common = ", ".join(f"{word} ({count:,})" for word, count in unknown.most_common(10))
    found.summary.append(
        f"Words without a vector: {100 * tokens.unknown[used].mean():.1f}%" + (common and f": {common}")
    )
    known = tokens.vectors.any(1) & np.array([is_word(token) for token in tokens.vocabulary])
    for sentence in plan.dataset.everything():
        if not known[tokens.rows[sentence.text]].any():
            found.notes.append(f"{sentence.place}: no word of {sentence.text[:80]!r} has a vector")
    return tokens.vectors.shape[1]

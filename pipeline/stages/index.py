"""IndexVideos: make the segments that a folder's new videos need, and then replace its catalog."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from extractors.feature_files import stored_clips
from extractors.features import ClipFeatures
from extractors.support.errors import InputError, group_by_cause
from extractors.support.progress import count_noun, log, progress_bar
from grounding.shortlist import Pieces, Segment
from pipeline.execution.claims import write_missing
from pipeline.plans.features import ImportPlan
from pipeline.plans.index import IndexPlan
from pipeline.stages.feature_io import write_features
from pipeline.stages.features import read_ready
from pipeline.store.catalogs import Catalog, segment_artifact
from pipeline.store.kinds import INDEXES
from pipeline.store.locks import mark_in_use

SEGMENT_PIECES = 1 << 16  # about 70 hours. Deleting a video makes its segment again, and no other
MOST_SMALL_SEGMENTS = 8  # each addition leaves one, and beyond this number they are joined
STARTED_BY_COMMAND = "PARAGROUND_STARTED_BY_COMMAND"  # an environment variable of the task


def index_videos(plan: IndexPlan) -> None:
    mark_in_use(plan.store.root, [plan.store.root / INDEXES])
    if isinstance(plan.features, ImportPlan):
        _import_missing(plan.features)
    _Builder(plan).catalog().write(plan.catalog)


def report_index(plan: IndexPlan) -> None:
    """Say what the index holds and lacks, and make it the one that `paraground search` takes."""
    with suppress(OSError):  # a store may be read-only
        os.utime(plan.catalog.path)
    if causes := plan.features.skipped:
        log("\n  ".join([f"Bad videos skipped: {len(causes):,}", *group_by_cause(causes.values())]))
    for caveat in plan.stored.caveats if plan.stored else ():
        log(caveat)
    videos = count_noun(len(plan.features.files.items), "video")
    log(f"The index of {plan.context.library.folder} is up to date, with {videos}.")


def _import_missing(plan: ImportPlan) -> None:
    """Import as ImportFeatures does, but without its last step, which opens the features of every video."""

    def write(video: str) -> None:
        digest = plan.sources.by_video[video].digest
        write_features(plan.all_files[video], *read_ready(plan, video), source=digest)

    write_missing(plan, plan.all_files, "Import", write)


class _Builder:
    def __init__(self, plan: IndexPlan) -> None:
        self.plan, self.files = plan, plan.features.usable(plan.features.all_files)
        if not self.files.items:
            causes = plan.features.bad_videos(plan.features.all_files).values()
            heading = f"{plan.context.library.folder}: none of its videos can be read"
            raise InputError("\n  ".join([heading, *group_by_cause(causes)]))
        self.video_of = {content: video for video, content in self.files.items.items()}
        self.caveats: set[str] = set()

    def catalog(self) -> Catalog:
        plan, segments = self.plan, self._segments_to_keep()
        indexed = {content for contents in segments.values() for content in contents}
        segments |= self._write_segments([content for content in self.video_of if content not in indexed])
        return Catalog(
            plan.store.root,
            dict(plan.catalog.recipe),
            str(plan.context.library.folder.resolve()),
            plan.features.sources.kind,
            plan.options,
            plan.stamps,
            dict(self.files.items),
            segments,
            sorted(self.caveats - {""}),
            [files.folder.relative_to(plan.store.root).as_posix() for files in plan.timelines],
            self.reference,
        )

    @cached_property
    def reference(self) -> np.ndarray:
        context = self.plan.context
        if self.plan.stored:
            return self.plan.stored.reference
        if not context.encoder:
            return np.zeros((0, 0), np.float32)
        from grounding.search import reference_vectors

        return reference_vectors(context.encoder, context.encoder_files)

    def _segments_to_keep(self) -> dict[str, list[str]]:
        """Return the stored segments that are whole, and whose videos are all still in the folder."""
        if not (stored := self.plan.stored):
            return {}
        sizes, caveats = {}, {}
        for key, contents in stored.segments.items():
            if self.video_of.keys() >= set(contents) and stored.segment(key).verify_or_quarantine():
                with stored.segment(key).read() as file:
                    sizes[key], caveats[key] = file.attrs["pieces"], list(file["caveats"].asstr()[()])
        small = [key for key, size in sizes.items() if size < SEGMENT_PIECES // 4]
        kept = [key for key in sizes if len(small) <= MOST_SMALL_SEGMENTS or key not in small]
        self.caveats.update(caveat for key in kept for caveat in caveats[key])
        return {key: stored.segments[key] for key in kept}

    def _write_segments(self, contents: list[str]) -> dict[str, list[str]]:
        segments, group, pieces, caveats = {}, [], [], set()
        size = 0
        for content, clips, caveat in self._read(contents):
            group.append(content)
            caveats.add(caveat)
            if len(self.reference):
                pieces.append(Pieces.of(clips, self.reference))
            size += len(pieces[-1].times) if pieces else 1
            if size >= SEGMENT_PIECES or content == contents[-1]:
                artifact = segment_artifact(self.plan.store.root, self.plan.catalog.recipe, group)
                with artifact.write() as file:
                    file.attrs["pieces"], file["caveats"] = size, sorted(caveats)
                    file.update(vars(Segment.pack(pieces)) if pieces else {})
                segments[artifact.key] = group
                self.caveats |= caveats
                group, pieces, caveats, size = [], [], set(), 0
        return segments

    def _read(self, contents: list[str]) -> Iterator[tuple[str, ClipFeatures, str]]:
        """Yield the features of each content, with their caveat."""
        manifest = self.plan.manifest
        width = manifest.feature_width if manifest else self.reference.shape[1]
        with progress_bar("Index", len(contents), "video", delay=2) as bar:
            for content in contents:
                video = self.video_of[content]
                with self.files[video].read() as file:
                    clips, caveat = stored_clips(file), file.attrs["caveat"]
                if clips.values.shape[1] != width:
                    raise InputError(
                        f"{video}: its features are {clips.values.shape[1]} wide, "
                        f"but those of the {'model' if manifest else 'encoder'} are {width}"
                    )
                yield content, clips, caveat
                bar.update()

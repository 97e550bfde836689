"""ExtractFeatures and ImportFeatures: store each video's features."""

from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from extractors import feature_cache
from extractors.backbones import find_backbone
from extractors.config import DeviceConfig, ImportConfig
from extractors.feature_files import read_rows
from extractors.features import ClipFeatures
from extractors.speech.finding import blank_features, duration_without_picture
from extractors.support.errors import InputError, TransientError
from extractors.support.progress import count_noun, log, progress_bar
from extractors.support.settings import flag
from extractors.text.encoder import PretrainedTextEncoder
from extractors.video_encoder import VideoInput
from pipeline.execution.claims import Outcomes, index_good_videos, process_unclaimed, write_missing
from pipeline.execution.devices import reserve_device
from pipeline.plans.features import BlankPlan, ExtractionPlan, FeaturePlan, ImportPlan
from pipeline.stages.decode import stored_frames, video_input, write_indexes
from pipeline.stages.feature_io import RANDOM_WEIGHTS, SIMULATED, index_features, write_features
from pipeline.store.locks import mark_in_use

if TYPE_CHECKING:
    import torch


def check_backbone(plan: FeaturePlan) -> None:
    """Refuse a backbone that cannot work. This imports its library, so only if it has videos to encode."""
    if isinstance(plan, ExtractionPlan) and plan.pending(plan.all_files):
        find_backbone(plan.encoder.backbone).load().check(plan.encoder.backbone, plan.encoder.config)


def extract_features(plan: ExtractionPlan) -> None:
    """Encode as many of the missing videos as nobody else takes first."""
    _take_from_cache(plan)
    if plan.pending(plan.all_files):
        with reserve_device(plan, plan.encoder.runs_on_mps(plan.config(DeviceConfig).device)) as device:
            if videos := plan.pending(plan.all_files):  # there may have been a wait for the device
                _extract(plan, videos, device)


def _take_from_cache(plan: ExtractionPlan) -> None:
    """Store the features of the videos that `paraground ground` has encoded already."""
    for video in plan.pending(plan.all_files) if plan.encoder.is_picture_tower else ():
        if clips := feature_cache.load_features(plan.all_files.recipe, plan.sources.by_video[video].digest):
            write_features(plan.all_files[video], clips, "")


def _extract(plan: ExtractionPlan, videos: list[str], device: "torch.device") -> None:
    with plan.context.ledger.unchanged(weights := plan.weights_file()):
        encoder = plan.encoder.load(weights, device)
    files, frames = plan.all_files, plan.frames_of(encoder.backbone.geometry)
    mark_in_use(files.root, [frames.folder])
    precision = str(encoder.dtype).removeprefix("torch.")
    caveat = RANDOM_WEIGHTS if plan.encoder.weights == "random" else ""

    def open_video(video: str) -> VideoInput:
        source = video_input(plan, video)
        return (
            source._replace(read=partial(stored_frames, frames[video])) if frames[video].exists() else source
        )

    def work(claimed: Iterator[str]) -> Outcomes:
        for video, clips in encoder.encode(map(open_video, claimed), bar.update):
            if isinstance(clips, InputError):
                yield video, clips
            else:
                write_features(files[video], clips, caveat, precision=precision, device=device.type)
                yield video, None

    def leave_out_of_bar(video: str) -> None:
        bar.total = (bar.total or 0) - sizes[video]

    log(f"Extracting {len(videos):,} of {len(files.items):,} videos on {device}, in {precision}.")
    sizes = {video: len(plan.encoder.clips(open_video(video).timeline)[1]) for video in videos}
    with progress_bar("Extract", sum(sizes.values()), "clip") as bar:
        process_unclaimed(plan, files, videos, work, leave_out_of_bar)


def collect_features(plan: ExtractionPlan) -> None:
    """Write the indexes, once every worker has finished."""
    index_good_videos(plan, plan.all_files, index_features)
    write_indexes(plan, plan.kept_frames)


def import_features(plan: ImportPlan) -> None:
    def write(video: str) -> None:
        source = plan.sources.by_video[video].digest  # tells `gc` whether they can be made again
        write_features(plan.all_files[video], *read_ready(plan, video), source=source)

    write_missing(plan, plan.all_files, "Import", write)
    index_good_videos(plan, plan.all_files, index_features)


def read_ready(plan: FeaturePlan, video: str) -> tuple[ClipFeatures, str]:
    """Return a video's ready features, and the caveat that goes with them."""
    if isinstance(plan, BlankPlan):
        return _read_blank(plan, video), ""
    with plan.context.ledger.unchanged(path := plan.source_file(video)):
        rows, simulated = read_rows(path, plan.sources.by_video[video].entry)
    duration, rate = plan.context.library.stated_durations.get(video), plan.config(ImportConfig).feature_rate
    return ClipFeatures.timed(rows, duration, rate, f"{path}: {video}"), SIMULATED if simulated else ""


def _read_blank(plan: BlankPlan, video: str) -> ClipFeatures:
    context = plan.context
    with context.ledger.unchanged(path := plan.source_file(video)):
        duration = duration_without_picture(path, context.library.stated_durations.get(video))
    try:
        return blank_features(duration, _width_of(context.encoder_identity, context.encoder_files))
    except InputError as error:
        raise TransientError(f"{path}: {error}") from error  # a missing encoder is not the file's fault


@lru_cache(maxsize=1)
def _width_of(encoder: str, files: Path | None) -> int:
    return PretrainedTextEncoder(encoder, files).width


def log_sources(plan: FeaturePlan) -> None:
    """Say where the features came from, if the user might think otherwise."""
    if gone := len(plan.files.items.keys() - plan.at_hand.keys()):
        folder = plan.context.library.folder
        log(f"Stored features were used for {count_noun(gone, 'video')} no longer in {folder}.")
    unused = [kind for kind in (*ExtractionPlan.configs, *ImportPlan.configs) if kind not in plan.configs]
    if names := [
        flag(field.name) for kind in unused for field in fields(kind) if field.name in plan.context.given
    ]:
        log(f"Not used, as this data set is read from its {plan.sources.kind}: {', '.join(names)}")

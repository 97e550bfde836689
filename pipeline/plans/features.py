"""The keys of each video's features: extracted from the video, or imported from ready features."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from extractors.backbones import ENCODER_PREFIX, QUICK_GELU, find_backbone
from extractors.config import BackboneConfig, DecodeConfig, ExtractConfig, ImportConfig, SpeechConfig
from extractors.geometry import Geometry
from extractors.support.checksums import key_of
from extractors.support.errors import InputError, abbreviate, group_by_cause
from extractors.support.settings import Config
from extractors.video_encoder import NAMED_WEIGHTS, TIMELINE_RECIPE, VideoEncoder
from grounding.methods import uses_speech
from pipeline.config import FaultConfig
from pipeline.datasets.sources import SPEECH
from pipeline.plans.context import Context, Plan
from pipeline.store.artifacts import PerVideoArtifacts, Stored
from pipeline.store.faults import Faults
from pipeline.store.locks import locked
from pipeline.store.upgrades import video_keys


def plan_features(context: Context) -> "FeaturePlan":
    """List the folder's files and hash the new ones, and return the plan for that kind of source."""
    plans: dict[str, Callable[[Context], FeaturePlan]] = {
        "videos": ExtractionPlan,
        "features": ImportPlan,
        SPEECH: BlankPlan,
    }
    return plans[context.sources.kind](context)


class FeaturePlan(Plan):
    configs: ClassVar[tuple[type[Config], ...]]  # the settings that apply to this kind of source
    task: ClassVar[str]  # that makes the features

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.sources, self.skips_bad_videos = context.sources, self.config(FaultConfig).skip_bad_videos
        self.at_hand = {video: source.path for video, source in self.sources.by_video.items() if source.path}
        self.faults = Faults(self.at_hand, lasting=self.skips_bad_videos)

    @property
    @abstractmethod
    def all_files(self) -> PerVideoArtifacts:
        """The features of every video, bad ones too."""

    @cached_property
    def files(self) -> PerVideoArtifacts:
        """The features that later stages use."""
        return self.all_files.without(self.skipped)

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The cause for each video that --skip-bad-videos leaves out."""
        return self.bad_videos(self.all_files) if self.skips_bad_videos else {}

    @property
    def video_files(self) -> Mapping[str, Path]:
        """The files that a report can play."""
        return {}

    @property
    def caveats(self) -> list[str]:
        return []

    def artifacts_in_use(self) -> list[Stored]:
        return [self.files]

    def bad_videos(self, files: PerVideoArtifacts) -> dict[str, str]:
        """Return why each video cannot be given its file, as far as that is known by now."""
        return dict(sorted(self.faults.of(files).items()))

    def pending(self, files: PerVideoArtifacts) -> list[str]:
        """Return the videos that still need their file. Of several copies, one that is at hand is taken."""
        at_hand = {key: video for video, key in files.items.items() if video in self.at_hand}
        missing = files.without(self.bad_videos(files)).missing()
        return [at_hand.get(files.items[video], video) for video in missing]

    def usable(self, files: PerVideoArtifacts) -> PerVideoArtifacts:
        return files.without(self.bad_videos(files)) if self.skips_bad_videos else files

    def source_file(self, video: str) -> Path:
        if video not in self.at_hand:
            raise InputError(
                f"{video}: is not among the {self.sources.kind} of {self.context.library.folder}, "
                "and the store has nothing made from it with these settings"
            )
        return self.at_hand[video]

    def all_bad_error(self, what: str) -> InputError:
        folder = self.context.library.folder
        heading = f"{folder}: every {what} is bad. Mend them, and run without --skip-bad-videos"
        return InputError("\n  ".join([heading, *group_by_cause(self.skipped.values())]))


class ImportPlan(FeaturePlan):
    configs, task = (ImportConfig,), "ImportFeatures"

    @cached_property
    def all_files(self) -> PerVideoArtifacts:
        config, library, sources = self.config(ImportConfig), self.context.library, self.sources.by_video
        durations = library.stated_durations
        if not config.feature_rate and (untimed := [video for video in sources if video not in durations]):
            raise InputError(
                f"{library.folder}: ready features carry no times, and there is no duration for "
                f"{abbreviate(untimed)}. Add a duration to the annotations, "
                "or give --feature-rate in rows a second"
            )
        keys = {video: key_of([s.digest, s.entry, durations.get(video)]) for video, s in sources.items()}
        return self.store.per_video("imported", {"version": 1, **config.keyed()}, keys)


class BlankPlan(ImportPlan):
    """Stands in for the pictures of a folder that has only sound and transcripts, with rows of zeros."""

    @cached_property
    def all_files(self) -> PerVideoArtifacts:
        context = self.context
        where = f"{context.library.folder}: has {SPEECH}, but no videos or features"
        if self.config(SpeechConfig).speech == "off":
            raise InputError(f"{where}, so it cannot be used with --speech off")
        if not context.encoder or (context.method and not uses_speech(context.method)):
            raise InputError(f"{where}. Only ZeroShot and SpanChain on an encoder work from speech alone")
        durations = context.library.stated_durations
        keys = {video: key_of([s.digest, durations.get(video)]) for video, s in self.sources.by_video.items()}
        recipe = {"version": 1, "feature_rate": 0.0, "blank": context.encoder_identity}
        return self.store.per_video("imported", recipe, keys)


class ExtractionPlan(FeaturePlan):
    configs, task = (DecodeConfig, BackboneConfig, ExtractConfig), "ExtractFeatures"

    @cached_property
    def timelines(self) -> PerVideoArtifacts:
        digests = {video: source.digest for video, source in self.sources.by_video.items()}
        keys = video_keys(digests, self.at_hand, self.context.ledger, self.config(DecodeConfig))
        return self.store.per_video("timelines", TIMELINE_RECIPE, keys)

    @cached_property
    def kept_frames(self) -> list[PerVideoArtifacts]:
        """The frames that --keep-frames asks for, or nothing."""
        if not self.config(DecodeConfig).keep_frames:
            return []
        name = self.encoder.backbone
        file = self.weights_file() if self.given_weights else None
        return [self.frames_of(find_backbone(name).load().geometry_of(name, file))]

    def frames_of(self, geometry: Geometry) -> PerVideoArtifacts:
        """Name stored frames by their size, not by the weights that ask for it, so weights share them."""
        recipe = {"version": 1, **self.config(DecodeConfig).keyed(), "geometry": vars(geometry)}
        return self.store.per_video("frames", recipe, self.timelines.items)

    @cached_property
    def all_files(self) -> PerVideoArtifacts:
        name = self.encoder.backbone
        if self.encoder.config.precision == "int8" and not find_backbone(name).has_int8:
            raise InputError(f"--backbone {name} has no --precision int8; only c3d has")
        if "layer" in self.context.given and not find_backbone(name).has_layers:
            raise InputError(f"--backbone {name} has no --layer to choose")
        return self._features_of(self.encoder)

    def _features_of(self, encoder: VideoEncoder) -> PerVideoArtifacts:
        return self.store.per_video("features", encoder.feature_recipe(), self.timelines.items)

    @cached_property
    def encoder(self) -> VideoEncoder:
        """The encoder that is asked for. If videos are gone, it may be the GELU form that is stored."""
        name = self.config(BackboneConfig).backbone
        if self.context.encoder:
            name = ENCODER_PREFIX + self.context.encoder_identity
        asked = VideoEncoder(
            name, self._identify_weights(), self.config(DecodeConfig), self.config(ExtractConfig)
        )
        if QUICK_GELU not in name:
            return asked
        gone = self.sources.by_video.keys() - self.at_hand.keys()

        def stored(encoder: VideoEncoder) -> int:
            files = self._features_of(encoder)
            return sum(files[video].exists() for video in gone)

        return max(asked, replace(asked, backbone=name.replace(QUICK_GELU, "")), key=stored)

    @property
    def caveats(self) -> list[str]:
        if self.context.encoder or self.encoder.backbone == self.config(BackboneConfig).backbone:
            return []
        return [
            "WRONG ACTIVATION: these stored features were made with GELU, where the weights need QuickGELU. "
            "Put the videos back to have them made again."
        ]

    @property
    def given_weights(self) -> Path | None:
        """The user's own checkpoint, which may be gone by now."""
        if self.context.encoder:
            return self.context.encoder_files
        weights = self.config(BackboneConfig).weights
        return None if weights in NAMED_WEIGHTS else Path(weights).expanduser()

    def _identify_weights(self) -> str:
        """Name the weights by their content, so that their file may be renamed or deleted."""
        config = self.config(BackboneConfig)
        if self.context.encoder or not self.given_weights:
            return "default" if self.context.encoder else config.weights
        digest = self.context.ledger.digest_of_option("--weights", config.weights, NAMED_WEIGHTS)
        published = find_backbone(config.backbone).sha256_prefix
        return "default" if published and digest.startswith(published) else digest

    def weights_file(self) -> Path | None:
        with locked(self.store.root, "download"):
            return self.encoder.find_weights(self.given_weights, self.context.ledger.digest)

    @property
    def video_files(self) -> Mapping[str, Path]:
        return self.at_hand

    def artifacts_in_use(self) -> list[Stored]:
        return [self.files, self.timelines, *self.kept_frames]

    def bad_videos(self, files: PerVideoArtifacts) -> dict[str, str]:
        unreadable = {
            video: why for video, why in self.faults.of(self.timelines).items() if not files[video].exists()
        }
        return dict(sorted((unreadable | self.faults.of(files)).items()))

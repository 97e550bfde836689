"""The tasks that prepare features and text."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import luigi

from extractors import config
from extractors.support.errors import group_by_cause
from extractors.support.progress import log
from pipeline.config import DataConfig, FaultConfig, PlaceConfig, SourceConfig
from pipeline.execution.devices import cpu_share
from pipeline.plans.run import Plan
from pipeline.stages import decode, features, projection, text
from pipeline.store.artifacts import Output
from tasks.base import Stage
from tasks.workers import side_by_side


class _ByVideo(Stage):
    shared = True

    def skipped(self, plan: Plan) -> Mapping[str, str]:
        return plan.skipped

    def announce(self, plan: Plan) -> None:
        if reasons := self.skipped(plan):
            log("\n  ".join([f"Bad videos skipped: {len(reasons):,}", *group_by_cause(reasons.values())]))
        super().announce(plan)


class DecodeVideos(_ByVideo):
    """Store each video's timeline, and with --keep-frames its resized frames."""

    configs = (DataConfig, FaultConfig, config.DecodeConfig, config.BackboneConfig)
    fixed: ClassVar[dict[str, object]] = {"source": "videos"}
    build = decode.decode_videos
    for_extraction = luigi.BoolParameter(positional=False, description="Leave bad videos for that to name")

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return [plan.usable(shelf) for shelf in decode.shelves(plan)]

    def done(self, plan: Plan) -> bool:
        if decode.is_deferred(plan):
            return not any(map(plan.pending, decode.shelves(plan)))
        return super().done(plan)

    def skipped(self, plan: Plan) -> Mapping[str, str]:
        return plan.bad_videos(decode.shelves(plan)[-1])

    def announce(self, plan: Plan) -> None:
        if not self.for_extraction:
            super().announce(plan)


class _Extract(_ByVideo):
    configs = (config.ExtractConfig, config.DeviceConfig, PlaceConfig)
    upstream = (DecodeVideos,)
    fixed = DecodeVideos.fixed

    def prerequisites(self) -> Sequence[Stage]:
        return [self.passed_on(DecodeVideos, self.plan(), for_extraction=True)]

    def outputs(self, plan: Plan) -> Sequence[Output]:
        kept = decode.shelves(plan)[1:]  # frames asked for after the features were made are still owed
        return [plan.features, *map(plan.usable, kept)]


class _ExtractShard(_Extract):
    """One of the workers of an extraction. It takes video after video, until none is left."""

    build, heavy = features.extract_features, True
    shard = luigi.IntParameter(positional=False)

    def done(self, plan: Plan) -> bool:
        return not plan.pending(plan.all_features)

    def announce(self, plan: Plan) -> None:
        pass


class ExtractFeatures(_Extract):
    """Run the backbone over every clip of every video."""

    build = features.collect_features

    def prerequisites(self) -> Sequence[Stage]:
        plan = self.plan()
        # The share does not follow what is left, so that a resumed run has the same arithmetic.
        share = cpu_share(plan, side_by_side(len(plan.all_features.items)))
        count = side_by_side(len(pending)) if (pending := plan.pending(plan.all_features)) else 0
        shards = [self.passed_on(_ExtractShard, plan, shard=n, cpu_share=share) for n in range(count)]
        return [*super().prerequisites(), *shards]


class ImportFeatures(_ByVideo):
    """Bring ready features into the store, and give their rows times."""

    configs = (DataConfig, FaultConfig, config.ImportConfig)
    fixed: ClassVar[dict[str, object]] = {"source": "features"}
    build = features.import_features

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return [plan.features]


class FitPCA(Stage):
    """Fit principal components to the training videos' features."""

    configs = (SourceConfig, config.PCAConfig)
    upstream = (ExtractFeatures, ImportFeatures)
    build = projection.fit_pca

    def needs(self, plan: Plan) -> Sequence[type[Stage]]:
        return [feature_stage(plan)]

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return [plan.pca]


class ProjectFeatures(Stage):
    """Project every video's features onto the principal components."""

    upstream = (FitPCA,)
    build = projection.project_features

    def needs(self, plan: Plan) -> Sequence[type[Stage]]:
        return [FitPCA, feature_stage(plan)]  # a new test video needs features, but no new PCA

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return [plan.projected]


class TokenizeParagraphs(Stage):
    """Split every sentence into tokens, and look up their word vectors."""

    configs = (DataConfig, config.TextConfig)
    build = text.tokenize_paragraphs
    priority = 1  # quick, so its mistakes are reported before hours of extraction

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return [plan.tokens, plan.vectors]


def feature_stage(plan: Plan) -> type[Stage]:
    return ExtractFeatures if plan.sources.kind == "videos" else ImportFeatures

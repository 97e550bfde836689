"""The tasks that prepare features and text."""

from collections.abc import Sequence
from typing import ClassVar

from extractors import config
from pipeline.config import DataConfig, SourceConfig
from pipeline.plan import Plan
from pipeline.stages import decode, features, projection, text
from tasks.base import Output, Stage


class DecodeVideos(Stage):
    """Store each video's timeline, and with --keep-frames its resized frames."""

    configs = (DataConfig, config.DecodeConfig, config.BackboneConfig)
    fixed: ClassVar[dict[str, object]] = {"source": "videos"}
    build = decode.decode_videos

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return decode.outputs(plan)


class ExtractFeatures(Stage):
    """Run the backbone over every clip of every video."""

    configs = (config.ExtractConfig, config.DeviceConfig)
    upstream = (DecodeVideos,)
    fixed = DecodeVideos.fixed
    build = features.extract_features

    def outputs(self, plan: Plan) -> Sequence[Output]:
        kept = decode.outputs(plan)[1:]  # frames asked for after the features were made are still owed
        return [plan.features, *kept]


class ImportFeatures(Stage):
    """Bring ready features into the store, and give their rows times."""

    configs = (DataConfig, config.ImportConfig)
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

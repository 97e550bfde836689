"""From settings and inputs to the artifacts of a run. Nothing here imports torch, so a rerun is quick.

Raise a stage's `version` when the same inputs and settings should give a different result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from extractors.backbones import QUICK_GELU, find_backbone
from extractors.config import BackboneConfig, DecodeConfig, ExtractConfig, ImportConfig, PCAConfig, TextConfig
from extractors.geometry import Geometry
from extractors.support.errors import ErrorHandler, InputError, abbreviate
from extractors.support.limits import check_paragraph
from extractors.support.progress import count_noun
from extractors.support.settings import Config
from extractors.text.word_vectors import GENSIM_NAMES
from extractors.video_encoder import VideoEncoder
from grounding.config import TrainConfig
from grounding.methods import METHODS
from grounding.paragraph import Paragraph
from grounding.scoring.metrics import ScoreConfig
from pipeline.config import DataConfig, FaultConfig, ParagraphConfig, SourceConfig, SplitConfig
from pipeline.datasets.dataset import describe_order, group
from pipeline.datasets.loading import open_dataset
from pipeline.datasets.sources import Sources, find_sources
from pipeline.plans.weights import identify_weights, weights_file
from pipeline.store.artifacts import EVALUATION, TRAINING, Artifact, PerVideoArtifacts, Store, key_of
from pipeline.store.faults import Faults
from pipeline.store.ledger import Ledger
from pipeline.store.locks import locked
from pipeline.store.upgrades import video_keys

C = TypeVar("C", bound=Config)

# Stored models that predate a setting were trained as with this value. Left out of the key, it finds them.
DEFAULTS_OMITTED_FROM_KEY = {
    *(("optimizer", "adam"), ("selection", "best"), ("context", "full")),
    *((name, True) for name in ("sentence_queries", "multimodal_encoding", "contrastive_loss")),
    *((name, True) for name in ("consistency_loss", "perturbations")),
}


class Plan:
    """A view of the inputs as they are now. Make a new one after anything may have changed."""

    def __init__(
        self, settings: Mapping[str, object], method: str = "", report: ErrorHandler | None = None
    ) -> None:
        """Given a `report`, bad rows and absent videos are told to it and left out."""
        data, _ = DataConfig.pick(settings), BackboneConfig.pick(settings)  # before anything is fetched
        self.method, self.given, self.report = method, settings, report
        self.store = Store(Path(data.store).expanduser())
        self.ledger = Ledger(self.store.root / "ledger")
        self.dataset = open_dataset(data, report)
        self.settings = self._resolve(settings)

    def _resolve(self, given: Mapping[str, object]) -> dict[str, object]:
        """Each layer overrides those before it."""
        settings: dict[str, object] = {}
        entry, benchmark = METHODS.get(self.method), self.dataset.benchmark
        if entry:
            settings |= {**entry.training, **({} if benchmark else entry.small_data)}
        settings |= {**self.dataset.preset, **self.method_preset}
        settings |= {**find_backbone(BackboneConfig.pick({**settings, **given}).backbone).preset, **given}
        return settings | ({"labeled_fraction": 0} if entry and entry.times == "unused" else {})

    @property
    def method_preset(self) -> Mapping[str, object]:
        """What this method's paper does differently on this data set. Earlier stages have to be told."""
        return self.dataset.benchmark.method_presets.get(self.method, {}) if self.dataset.benchmark else {}

    def changed_settings(self) -> dict[str, object]:
        """The settings that bear on the result and are not the presets', the seed apart."""
        presets, changed = self._resolve({}), dict[str, object]()
        features = (
            (ImportConfig,)
            if self.sources.kind == "features"
            else (DecodeConfig, BackboneConfig, ExtractConfig)
        )
        for kind in (
            *features,
            PCAConfig,
            ParagraphConfig,
            TrainConfig,
            METHODS[self.method].config,
            ScoreConfig,
        ):
            usual = kind.pick(presets).keyed()
            changed |= {n: value for n, value in self.config(kind).keyed().items() if value != usual[n]}
        if (glove := self.config(TextConfig).glove) != TextConfig.pick(presets).glove:
            changed["glove"] = Path(glove).name
        return {name: value for name, value in changed.items() if name != "seed"}

    def config(self, kind: type[C]) -> C:
        return kind.pick(self.settings)

    def named(self) -> list[Artifact | PerVideoArtifacts]:
        """The artifacts and shelves that have been worked out so far: what the work at hand draws on."""
        return [value for value in vars(self).values() if isinstance(value, Artifact | PerVideoArtifacts)]

    def annotated(self, split: str) -> list[Paragraph]:
        config = self.config(ParagraphConfig)
        paragraphs = self.dataset.paragraphs(split, config.max_sentences, config.sort_sentences)
        if longest := max(paragraphs, key=lambda p: len(p.sentences), default=None):
            where = f"{self.dataset.places[longest.video]}: {longest.video}"
            check_paragraph(where, len(longest.sentences), "cut it with --max-sentences")
        return paragraphs

    def paragraphs(self, split: str, timed: bool = False) -> list[Paragraph]:
        """Less those of skipped videos. If `timed`, some with times have to be left."""
        paragraphs = [p for p in self.annotated(split) if p.video not in self.skipped]
        if timed and not any(p.labeled for p in paragraphs):
            raise self._none_left(f"{split} video with times")
        return paragraphs

    def training_paragraphs(self, split: str) -> list[Paragraph]:
        """Return the train or val paragraphs, the same for any order of rows and any spelling of names."""
        dataset, most = self.dataset, self.config(ParagraphConfig).max_sentences
        self.annotated(split)  # checks their size
        paragraphs = dataset.paragraphs(split, most, sort=not dataset.benchmark)
        return [
            replace(p, video=dataset.standard_names[p.video])
            for p in paragraphs
            if p.video not in self.skipped
        ]

    def sentence_order(self, split: str) -> str:
        config = self.config(ParagraphConfig)
        is_sorted = not self.dataset.benchmark if split == "train" else config.sort_sentences
        return describe_order("sorted" if is_sorted else self.dataset.order, config.max_sentences)

    def data_caveats(self, split: str) -> list[str]:
        """Return what a result on this split has to say about the data."""
        caveats = []
        asked_as_written = split != "train" and not self.config(ParagraphConfig).sort_sentences
        if asked_as_written and (rows := self.dataset.out_of_order(split)):
            names = abbreviate([row.video for row in rows], 3)
            caveats.append(
                f"OUT OF ORDER: in {count_noun(len(rows), f'{split} video')} ({names}), the rows are not in the "
                "order of their times. If the order of the rows means nothing, give --sort-sentences."
            )
        if self.sources.kind == "videos" and self.backbone != self.config(BackboneConfig).backbone:
            caveats.append(
                "WRONG ACTIVATION: these stored features were made with GELU, where the weights need "
                "QuickGELU. Put the videos back to have them made again."
            )
        return caveats

    def _none_left(self, what: str) -> InputError:
        heading = f"{self.dataset.folder}: every {what} is bad. Mend them, and run without --skip-bad-videos"
        return InputError("\n  ".join([heading, *self.skipped.values()]))

    def check_labels(self) -> None:
        if METHODS[self.method].times == "needed":
            self.dataset.require_times("train")
            if not self.config(TrainConfig).labeled_fraction:
                raise InputError(f"{self.method} learns from times, so it needs --labeled-fraction above 0")

    @cached_property
    def sources(self) -> Sources:
        return find_sources(
            self.dataset, self.config(SourceConfig).source, self.ledger, self.report, self.skips
        )

    @property
    def skips(self) -> bool:
        return self.config(FaultConfig).skip_bad_videos

    @cached_property
    def faults(self) -> Faults:
        return Faults(self.sources.by_video, self.skips)

    def bad_videos(self, shelf: PerVideoArtifacts) -> dict[str, str]:
        """Why each cannot be put on the shelf, as far as that is known by now."""
        earlier = self.faults.of(self.timelines) if self.sources.kind == "videos" else {}
        lacking = {video: why for video, why in earlier.items() if not shelf[video].exists()}
        return dict(sorted((lacking | self.faults.of(shelf)).items()))

    def pending(self, shelf: PerVideoArtifacts) -> list[str]:
        # Of several copies, one that is at hand.
        present = {item: video for video, item in shelf.items.items() if self.sources.by_video[video].path}
        return [present.get(shelf.items[v], v) for v in shelf.without(self.bad_videos(shelf)).missing()]

    def usable(self, shelf: PerVideoArtifacts) -> PerVideoArtifacts:
        return shelf.without(self.bad_videos(shelf)) if self.skips else shelf

    @cached_property
    def skipped(self) -> dict[str, str]:
        return self.bad_videos(self.all_features) if self.skips else {}

    @cached_property
    def weights(self) -> str:
        return identify_weights(self.config(BackboneConfig), self.ledger)

    @property
    def extractor(self) -> VideoEncoder:
        return VideoEncoder(
            self.backbone, self.weights, self.config(DecodeConfig), self.config(ExtractConfig)
        )

    def weights_file(self) -> Path | None:
        with locked(self.store.root, "download"):
            return weights_file(self.config(BackboneConfig), self.ledger)

    @cached_property
    def timelines(self) -> PerVideoArtifacts:
        items = video_keys(self.sources.by_video, self.ledger, self.config(DecodeConfig))
        return self.store.shelf("timelines", {"version": 1}, items)

    @cached_property
    def frames(self) -> PerVideoArtifacts:
        config = self.config(BackboneConfig)
        file = None if config.weights == "default" else self.weights_file()
        return self.frames_of(find_backbone(config.backbone).load().geometry_of(config.backbone, file))

    def frames_of(self, geometry: Geometry) -> PerVideoArtifacts:
        """Keyed by the frames' size, not by the weights that ask for it, so other weights can share them."""
        recipe = {"version": 1, **self.config(DecodeConfig).keyed(), "geometry": vars(geometry)}
        return self.store.shelf("frames", recipe, self.timelines.items)

    @cached_property
    def features(self) -> PerVideoArtifacts:
        return self.all_features.without(self.skipped)

    @cached_property
    def all_features(self) -> PerVideoArtifacts:
        if self.sources.kind == "features":
            return self._imported()
        return self._extracted(self.backbone)

    @cached_property
    def backbone(self) -> str:
        """The network's name. If videos are gone, it may be the GELU form that the first release stored."""
        name = self.config(BackboneConfig).backbone
        earlier = name.replace(QUICK_GELU, "")
        gone = [video for video, source in self.sources.by_video.items() if not source.path]

        def stored(backbone: str) -> int:
            shelf = self._extracted(backbone)
            return sum(shelf[video].exists() for video in gone)

        return earlier if gone and earlier != name and stored(earlier) > stored(name) else name

    def _extracted(self, backbone: str) -> PerVideoArtifacts:
        recipe = {"version": 1, "timelines": key_of(self.timelines.recipe), "weights": self.weights}
        for kind in (DecodeConfig, BackboneConfig, ExtractConfig):
            recipe |= self.config(kind).keyed()
        recipe["backbone"], entry = backbone, find_backbone(backbone)
        if recipe["precision"] == "int8" and not entry.has_int8:
            raise InputError(f"--backbone {recipe['backbone']} has no --precision int8; only c3d has")
        if not entry.has_layers:
            if "layer" in self.given:
                raise InputError(f"--backbone {recipe['backbone']} has no --layer to choose")
            del recipe["layer"]
        return self.store.shelf("features", recipe, self.timelines.items)

    def _imported(self) -> PerVideoArtifacts:
        config, durations, sources = (
            self.config(ImportConfig),
            self.dataset.stated_durations,
            self.sources.by_video,
        )
        if not config.feature_rate and (unknown := [video for video in sources if video not in durations]):
            raise InputError(
                f"{self.dataset.folder}: ready features carry no times, and there is no duration for "
                f"{abbreviate(unknown)}. Add a duration to the annotations, or give --feature-rate in rows a second"
            )
        items = {v: key_of([source.digest, source.entry, durations.get(v)]) for v, source in sources.items()}
        return self.store.shelf("imported", {"version": 1, **config.keyed()}, items)

    @cached_property
    def pca_videos(self) -> list[str]:
        """The training videos, in an order that their names have no part in."""
        self.dataset.require_train()
        self.dataset.check_no_leak()
        videos = {sentence.video for sentence in self.dataset.sentences["train"]} - self.skipped.keys()
        if not videos:
            raise self._none_left("training video")
        return sorted(videos, key=self.features.items.__getitem__)

    @cached_property
    def pca(self) -> Artifact:
        train = key_of([self.features.items[video] for video in self.pca_videos])
        inputs = {"features": key_of(self.features.recipe), "train": train}
        return self.store.artifact("pca", {"version": 1, **self.config(PCAConfig).keyed(), **inputs})

    @cached_property
    def projected(self) -> PerVideoArtifacts:
        shelf = self.store.shelf("projected", {"version": 1, "pca": self.pca.key}, self.features.items)
        if self.pca.verify_or_quarantine():
            with self.pca.read() as file:
                if file.attrs["skipped"]:  # the index then points at the features as they are
                    return replace(shelf, borrowed=self.features.recipe)
        return shelf

    @cached_property
    def vectors(self) -> Artifact:
        glove = self.config(TextConfig).glove
        identity = (
            glove if glove in GENSIM_NAMES else self.ledger.digest_of_option("--glove", glove, GENSIM_NAMES)
        )
        return self.store.artifact("vectors", {"version": 1, "vectors": identity})

    @cached_property
    def sentences(self) -> list[str]:
        self.dataset.require_annotations()
        return sorted({sentence.text for sentence in self.dataset.everything()})

    @cached_property
    def _text_recipe(self) -> dict[str, object]:
        return {"version": 1, "vectors": self.vectors.key}

    @cached_property
    def tokens(self) -> Artifact:
        return self.store.artifact("tokens", {**self._text_recipe, "sentences": key_of(self.sentences)})

    @property
    def model_settings(self) -> dict[str, object]:
        return self.config(TrainConfig).keyed() | self.config(METHODS[self.method].config).keyed()

    @cached_property
    def model(self) -> Artifact:
        """Nothing of the test split is in the key, so mending a test label trains nothing again."""
        self.check_labels()
        self.paragraphs("train", METHODS[self.method].times == "needed")
        items = {self.dataset.standard_names[video]: item for video, item in self.features.items.items()}
        model = self._model(self.training_paragraphs("train"), self.training_paragraphs("val"), items)
        if model.exists() or self.dataset.benchmark or any(map(self.dataset.out_of_order, ("train", "val"))):
            return model
        # The first release trained on the rows as written. If they were in order, its model is as good.
        most = self.config(ParagraphConfig).max_sentences
        train, val = (
            [
                p
                for p in group(self.dataset.sentences.get(split, ()), "file", most)
                if p.video not in self.skipped
            ]
            for split in ("train", "val")
        )
        earlier = self._model(train, val, self.features.items)
        return earlier if earlier.exists() else model

    def _model(
        self, train: Sequence[Paragraph], val: Sequence[Paragraph], items: Mapping[str, str]
    ) -> Artifact:
        recipe = {
            "stage": "models",
            "version": 1,
            "method": self.method,
            "settings": {
                n: value
                for n, value in self.model_settings.items()
                if (n, value) not in DEFAULTS_OMITTED_FROM_KEY
            },
            "features": key_of(self.projected.recipe),
            "text": key_of(self._text_recipe),
            "train": _key(train, items),
            "val": _key(val, items),
        }
        return Artifact(self.store.root / "models" / key_of(recipe) / TRAINING, recipe)

    @cached_property
    def evaluation(self) -> Artifact:
        split = self.config(SplitConfig).split
        self.dataset.require_times(split)
        recipe = {
            "stage": "runs",
            "version": 3,
            "model": self.model.key,
            "split": split,
            "paragraphs": _key(self.paragraphs(split, timed=True), self.features.items),
            "described": key_of([self.dataset.titles, self.dataset.order, self.dataset.caveats]),
            **self.config(ScoreConfig).keyed(),
        }
        if self.config(ParagraphConfig).sort_sentences or self.data_caveats(split):
            recipe["described"] = key_of(
                [recipe["described"], self.sentence_order(split), self.data_caveats(split)]
            )
        if self.skipped:
            missed = [
                (p.video, p.sentences, p.spans) for p in self.annotated(split) if p.video in self.skipped
            ]
            recipe["skipped"] = key_of([list(self.skipped), missed])
        run = f"{self.method.lower()}-{key_of(recipe)[:12]}"
        return Artifact(self.store.root / "runs" / self.dataset.name / run / EVALUATION, recipe)


def _key(paragraphs: Sequence[Paragraph], items: Mapping[str, str]) -> str:
    return key_of([(p.video, items[p.video], p.sentences, p.spans) for p in paragraphs])

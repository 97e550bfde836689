"""A trained model, ready for new videos and new words."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from extractors.backbones.base import Backbone
from extractors.feature_files import FEATURE_SUFFIXES, checked_rows, read_rows, read_stored
from extractors.features import ClipFeatures
from extractors.pca import read_pca
from extractors.support.checksums import key_of, sha256
from extractors.support.devices import has_int8, pick_device
from extractors.support.errors import InputError, abbreviate, as_input_error
from extractors.support.limits import TEXT_CHARACTERS, check_paragraph, check_sentence
from extractors.support.progress import log, progress_bar
from extractors.support.text_files import one_line, read_text
from extractors.text.tokens import is_word, split_sentences, tokenize
from extractors.text.word_vectors import look_up, map_vectors
from extractors.video.reading import scan, stream_frames
from extractors.video_encoder import NAMED_WEIGHTS, VideoEncoder, default_weights
from grounding.bundle import FOLDER, MANIFEST, PCA_FILE, VECTORS, WEIGHTS, Manifest
from grounding.bundle_checks import MISSING_OR_DAMAGED, check_files, mismatch, read_recipe
from grounding.corpus import Corpus
from grounding.methods import METHODS
from grounding.moments import LongSentenceWarning, Moment, unread_words
from grounding.paragraph import Paragraph
from grounding.predict import predict
from grounding.training.checkpoints import OtherWeights, load_weights

Text = str | Sequence[str] | PathLike[str]


@dataclass(frozen=True, eq=False)
class EncodedVideo:
    """A video's features. Any model that was trained on the same extractor can ground on it."""

    name: str
    clips: ClipFeatures = field(repr=False)
    recipe: dict[str, Any] = field(repr=False)

    @property
    def duration(self) -> float:
        return self.clips.duration


Video = str | PathLike[str] | np.ndarray | EncodedVideo


class Grounder:
    """`Grounder.load(path).ground("talk.mp4", "She opens the box. She reads the note.")`"""

    def __init__(self, folder: Path, device: torch.device, weights: Path | None) -> None:
        self.folder, self.device, self.manifest = folder, device, Manifest.read(folder)
        self._weights = weights
        if self.manifest.method not in METHODS:
            raise InputError(
                f"{folder / MANIFEST}: names the method {self.manifest.method}, which this release lacks"
            )
        check_files(folder, self.manifest)
        with as_input_error(folder / VECTORS, MISSING_OR_DAMAGED, OSError, KeyError):
            self._vectors = map_vectors(folder / VECTORS)
        with as_input_error(folder / PCA_FILE, MISSING_OR_DAMAGED, OSError, KeyError):
            self._pca = read_pca(folder / PCA_FILE)
        self._pca_key = key_of(read_recipe(folder / PCA_FILE))
        if self._pca and len(self._pca.mean) != self.manifest.feature_width:
            raise mismatch(folder / PCA_FILE)
        entry = METHODS[self.manifest.method]
        width = len(self._pca.components) if self._pca else self.manifest.feature_width
        with torch.random.fork_rng(devices=[]):  # leaves the caller's random numbers alone
            self._method = entry.load()(
                entry.config.pick(self.manifest.settings), width, self._vectors.vector_size
            )
        try:
            load_weights(self._method, folder / WEIGHTS)
        except OtherWeights as error:
            raise mismatch(folder / WEIGHTS) from error
        self._method.to(device)
        self._last_file: tuple[object, EncodedVideo] | None = None
        self._last_input: tuple[EncodedVideo, ClipFeatures] | None = None

    @classmethod
    def load(
        cls, path: str | PathLike[str], device: str = "auto", weights: str | PathLike[str] | None = None
    ) -> Self:
        """From a run's folder or its `model/`. `weights` is the backbone's file, if the bundle lacks it."""
        folder = Path(path).expanduser().absolute()
        folder = folder / FOLDER if (folder / FOLDER / MANIFEST).exists() else folder
        return cls(folder, pick_device(device), Path(weights).expanduser() if weights else None)

    @property
    def caveats(self) -> list[str]:
        """What has to be said beside this model's answers, such as that its backbone is untrained."""
        return self.manifest.caveats

    def ground(self, video: Video, text: Text, top: int = 1, unordered: bool = False) -> list[Moment]:
        """For each sentence in turn, its `top` best moments, or as many as the method has.

        `text` is a paragraph, a list of sentences, or the `Path` of a text file. With `unordered`, each
        sentence is grounded on its own. The last video is remembered, so more queries on it are quick.
        Words past the model's `max_words` are not read, which gives a `LongSentenceWarning`.
        """
        if top < 1:
            raise InputError(f"--top must be at least 1, not {top}")
        sentences = self.sentences(text)
        clips = self._input(self.encode(video))
        tokens = {sentence: tokenize(sentence) for sentence in sentences}
        unread = [unread_words(tokens[sentence], self.manifest.settings) for sentence in sentences]
        if any(unread):
            warnings.warn(self.long_sentence_note(sentences), LongSentenceWarning, stacklevel=2)
        ends = np.cumsum([len(own) for own in tokens.values()])
        rows = dict(zip(tokens, np.split(np.arange(ends[-1]), ends[:-1])))
        vectors, _ = look_up(self._vectors, [token for own in tokens.values() for token in own])
        most = 1 if unordered else self.manifest.settings["max_sentences"] or len(sentences)
        groups = [tuple(sentences[first : first + most]) for first in range(0, len(sentences), most)]
        paragraphs = [Paragraph("", group, (None,) * len(group)) for group in groups]
        found = predict(self._method, Corpus(lambda _: clips, rows, vectors), paragraphs)
        return [
            Moment(
                index,
                sentence,
                rank + 1,
                span[0],
                span[1],
                None if found.confidence is None else float(found.confidence[index, rank]),
                None if found.absent is None else float(found.absent[index]),
                unread[index],
            )
            for index, (sentence, ranked) in enumerate(zip(sentences, found.spans[:, :top].tolist()))
            for rank, span in enumerate(ranked)
            if span not in ranked[:rank]  # a short video has few spans, and the last one repeats
        ]

    def long_sentence_note(self, sentences: Sequence[str]) -> str:
        """Say which sentences have words that the model does not read. Empty if it reads them all."""
        settings = self.manifest.settings
        numbers = [n for n, text in enumerate(sentences, 1) if unread_words(tokenize(text), settings)]
        if not numbers:
            return ""
        named = f"sentence {numbers[0]}" if len(numbers) == 1 else f"sentences {abbreviate(numbers)}"
        return (
            f"LONG SENTENCES: the end of {named} is not read. This model reads the first "
            f"{settings['max_words']} words and punctuation marks of each (--max-words)."
        )

    def sentences(self, text: Text) -> list[str]:
        """As they will be grounded. Raises if there is none, or if one has no word that has a vector."""
        where = f"{text}: " if isinstance(text, PathLike) else ""
        if isinstance(text, PathLike):
            text = read_text(Path(text))
        if not isinstance(text, Sequence) or not all(isinstance(own, str) for own in text):
            raise InputError(f"The text must be a string, a list of strings or a Path, not {text!r:.80}")
        if (size := len(text) if isinstance(text, str) else sum(map(len, text))) > TEXT_CHARACTERS:
            raise InputError(f"{where}the text has {size:,} characters. The limit is {TEXT_CHARACTERS:,}")
        sentences = split_sentences(text) if isinstance(text, str) else [one_line(own) for own in text]
        if not any(sentences):
            raise InputError(f"{where}the text is empty")
        check_paragraph(f"{where}the text", len(sentences), "ground it in parts")
        for number, sentence in enumerate(sentences, 1):
            check_sentence(f"{where}sentence {number}", sentence)
            if not look_up(self._vectors, list(filter(is_word, tokenize(sentence))))[1].any():
                raise InputError(
                    f"{where}sentence {number} has no word that the model knows: {sentence[:200]!r}"
                )
        return sentences

    def encode(
        self, video: Video, duration: float | None = None, rate: float | None = None, entry: str = ""
    ) -> EncodedVideo:
        """From a video file, a feature file of a store, or ready features: [T, D], .npy, .npz or HDF5.

        Ready features need their `duration` in seconds or their `rate` in rows a second, unless the model was
        trained with a rate. `entry` names the video within an HDF5 file.
        """
        if isinstance(video, EncodedVideo):
            return video
        if isinstance(video, np.ndarray):
            return self._ready("The array", checked_rows(video, "The array"), duration, rate)
        path = Path(video).expanduser()
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        status = path.stat()
        identity = (
            path.resolve(),
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
            duration,
            rate,
            entry,
        )
        if not (last := self._last_file) or last[0] != identity:
            if path.suffix.lower() not in FEATURE_SUFFIXES:
                encoded = EncodedVideo(str(path), self._extract(path), self.manifest.features)
            elif stored := read_stored(path):
                encoded = EncodedVideo(str(path), *stored)
            else:
                encoded = self._ready(str(path), read_rows(path, entry)[0], duration, rate)
            last = self._last_file = identity, encoded
        self._input(last[1])
        return last[1]

    def require_extractor(self) -> VideoEncoder:
        if extractor := self.manifest.extractor:
            return extractor
        raise InputError(
            f"{self.folder}: this model was trained on ready features, so it needs features, not a video: "
            f"[clips, {self.manifest.feature_width}] from the same extractor, as .npy, .npz or HDF5"
        )

    def _ready(self, name: str, rows: np.ndarray, duration: float | None, rate: float | None) -> EncodedVideo:
        if extractor := self.manifest.extractor:
            raise InputError(
                f"{name}: does not say which extractor made it, and this model needs its own "
                f"{extractor.backbone} features. Give the video, or its file in a store's features/"
            )
        self.manifest.check_rows(rows, name)
        if not all(0 < value < np.inf for value in (duration, rate) if value is not None):
            raise InputError("A duration and a feature rate must be above 0")
        rate = rate or self.manifest.features["feature_rate"]
        if not (rate or duration):
            raise InputError(f"{name}: ready features carry no times. Give --duration, or --feature-rate")
        return EncodedVideo(name, ClipFeatures.timed(rows, duration, rate or 0, name), self.manifest.features)

    def _input(self, video: EncodedVideo) -> ClipFeatures:
        """As the method takes it."""
        if not (last := self._last_input) or last[0] is not video:
            last = self._last_input = video, self._method.condense(self._projected(video))
        return last[1]

    def _projected(self, video: EncodedVideo) -> ClipFeatures:
        """The features under the model's PCA. Those of another extractor or another PCA are refused."""
        if video.recipe["stage"] == "projected":
            if video.recipe["pca"] != self._pca_key:
                raise InputError(
                    f"{video.name}: these features were projected with another PCA than the model's. "
                    "Give the video, or its features from before PCA"
                )
            return video.clips
        self.manifest.check_recipe(video.recipe, video.name)
        self.manifest.check_rows(video.clips.values, video.name)
        return (
            replace(video.clips, values=self._pca.project(video.clips.values)) if self._pca else video.clips
        )

    def _extract(self, path: Path) -> ClipFeatures:
        extractor = self.require_extractor()
        from extractors.engine import extract

        timeline = scan(path, extractor.decode)
        for note in timeline.notes:
            log(f"{path}: {note}")
        read = partial(stream_frames, path, timeline, extractor.decode, self._backbone.geometry)
        job = extractor.job(path.name, timeline, read)
        with progress_bar("Encode", len(job.times), "clip", delay=2) as bar:
            ((_, clips),) = extract(self._backbone, [job], self.device, bar.update)
        if isinstance(clips, InputError):
            raise clips
        return clips

    @cached_property
    def _backbone(self) -> Backbone:
        extractor, bundled = self.require_extractor(), self.manifest.backbone_file
        file = None
        if extractor.weights not in NAMED_WEIGHTS:
            file = self._weights or self.folder / (bundled or "backbone")
            if not file.is_file():
                raise InputError(
                    f"{file}: is missing. Give the {extractor.backbone} checkpoint with --weights"
                )
            if sha256(file) != extractor.weights:
                raise InputError(f"{file}: these are not the backbone weights that the model was trained on")
        elif self._weights:
            raise InputError(
                f"{self.folder}: uses its backbone's {extractor.weights} weights, so it takes no --weights"
            )
        elif extractor.weights == "default":
            file = default_weights(extractor.backbone, sha256)
        if extractor.config.precision == "int8" and not has_int8(self.device):  # it only saved time
            extractor = replace(extractor, config=replace(extractor.config, precision="auto"))
        return extractor.load(file, self.device)

"""`paraground ground`: a model's answers for a video, or for a folder of them."""

import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from extractors.feature_files import FEATURE_SUFFIXES, HDF5_SUFFIXES, list_entries, read_stored
from extractors.support.atomic import write_text
from extractors.support.errors import InputError, abbreviate, raise_together, reporting_errors
from extractors.support.progress import log
from extractors.support.text_files import one_line
from grounding.grounder import Grounder, Text
from grounding.moments import LongSentenceWarning
from pipeline.config import GroundConfig
from pipeline.datasets.names import VIDEO_SUFFIXES, match, strip_extensions, walk
from pipeline.results.exports import FORMATS, Found


class _Input(NamedTuple):
    name: str
    path: Path
    entry: str = ""


def ground(model: Path, source: Path, texts: Sequence[str], config: GroundConfig) -> None:
    """The good videos' answers are written before the bad ones are named."""
    grounder = Grounder.load(model, config.device, config.weights)
    sentences = grounder.sentences(text := _text(texts))
    inputs = _inputs(source.expanduser(), grounder, config.entry)
    if config.duration and len(inputs) > 1:
        raise InputError(
            f"{source}: holds {len(inputs):,} videos, and --duration is of one. Give --feature-rate"
        )
    places = _Places(inputs, config, source.is_dir())
    places.check(len(sentences), [text] if isinstance(text, Path) else [])
    caveats = list(grounder.caveats)
    if note := grounder.long_sentence_note(sentences):
        caveats.append(note)
        if config.output:
            log(note)
    results, errors = list[Found](), list[InputError]()
    for name, path, entry in inputs:
        with (
            reporting_errors(errors.append),
            warnings.catch_warnings(action="ignore", category=LongSentenceWarning),
        ):
            video = grounder.encode(path, config.duration or None, config.feature_rate or None, entry)
            moments = grounder.ground(video, sentences, config.top, config.unordered)
            results.append(Found(one_line(name), video.duration, moments))
            if places.file_each:
                write_text(places.subtitles(name), FORMATS["vtt"](results[-1:], caveats))
            if config.clips:
                from extractors.video.cutting import cut

                spans = {places.clip(name, m.index, m.rank): (m.start, m.end) for m in moments}
                cut(path, spans, " ".join(grounder.caveats))
    if results and not places.file_each:
        answer = FORMATS[places.format](results, caveats)
        if config.output:
            write_text(Path(config.output).expanduser(), answer)
        else:
            sys.stdout.write(answer)
    raise_together(errors, "videos failed")


def _text(texts: Sequence[str]) -> Text:
    if len(texts) > 1:
        return texts
    # Path.is_file would raise for a paragraph that is too long to be a name.
    named = texts[0].lower().endswith((".txt", ".md")) or os.path.isfile(texts[0])  # noqa: PTH113
    return Path(texts[0]).expanduser() if named else texts[0]


def _inputs(source: Path, grounder: Grounder, entry: str) -> list[_Input]:
    if source.is_dir():
        from_video = grounder.manifest.extractor is not None
        files = walk(source, VIDEO_SUFFIXES if from_video else FEATURE_SUFFIXES)
        if not files and walk(source, VIDEO_SUFFIXES):
            grounder.require_extractor()
        if not files:
            raise InputError(f"{source}: holds no {'videos' if from_video else 'feature files'}")
    elif source.exists():
        files = {str(source): source}
    else:
        raise InputError(f"{source}: no such file or folder")
    inputs = []
    for name, path in sorted(files.items()):
        if path.suffix.lower() in HDF5_SUFFIXES and not read_stored(path):
            inputs += [_Input(own, path, own) for own in list_entries(path)]
        else:
            inputs.append(_Input(name, path))
    if entry:
        chosen = match([entry], [own.name for own in inputs], lambda _: source).get(entry)
        inputs = [own for own in inputs if own.name == chosen]
    if not inputs:
        raise InputError(f"{source}: holds no video {entry}".rstrip())
    return inputs


@dataclass(frozen=True)
class _Places:
    """Where the output goes. Files are named after the video and the sentence's number, never its text."""

    inputs: Sequence[_Input]
    config: GroundConfig
    of_folder: bool

    @property
    def format(self) -> str:
        suffix = Path(self.config.output).suffix.lower()[1:]
        return (
            self.config.format if self.config.format != "auto" else suffix if suffix in FORMATS else "table"
        )

    @property
    def file_each(self) -> bool:
        return self.format == "vtt" and (self.of_folder or len(self.inputs) > 1)

    def subtitles(self, name: str) -> Path:
        return Path(self.config.output, f"{self._stem(name)}.vtt").expanduser()

    def clip(self, name: str, index: int, rank: int) -> Path:
        own = f"{self._stem(name)}-{index + 1:02d}" + f"-rank{rank}" * (rank > 1)
        return Path(self.config.clips, f"{own}.mp4").expanduser()

    def check(self, sentences: int, also_read: Sequence[Path]) -> None:
        """Before any video is read."""
        config, names = self.config, [own.name for own in self.inputs]
        if self.file_each and not config.output:
            raise InputError("A WebVTT file is about one video. Give --output, a folder for one file each")
        unknown = Path(config.output).suffix.lower()[1:] not in ("", "txt", *FORMATS)
        if unknown and config.format == "auto":
            raise InputError(
                f"--output {config.output}: end it in .txt, .json, .csv or .vtt, or give --format"
            )
        if config.clips and any(own.path.suffix.lower() in FEATURE_SUFFIXES for own in self.inputs):
            raise InputError("--clips needs videos, not features")
        files: Iterable[Path] = (
            map(self.subtitles, names) if self.file_each else [Path(config.output).expanduser()]
        )
        files = list(files) if config.output else []
        if config.clips:
            files += [
                self.clip(n, i, 1 + r) for n in names for i in range(sentences) for r in range(config.top)
            ]
        if len(set(files)) < len(files):
            raise InputError("Two videos differ only in their extension, so their files would have one name")
        if others := [path for path in files if path.is_symlink() or (path.exists() and not path.is_file())]:
            raise InputError(f"{others[0]}: is a folder, a link or a device, not a file that can be replaced")
        if blocked := [parent for parent in {p for path in files for p in path.parents} if parent.is_file()]:
            raise InputError(f"{blocked[0]}: is a file, not a folder")
        read = {path.resolve() for path in (*also_read, *(own.path for own in self.inputs))}
        if inputs := [path for path in files if path.resolve() in read]:
            raise InputError(f"{inputs[0]}: is one of the inputs, and would be replaced. Give another place")
        if not config.overwrite and (taken := [path for path in files if path.exists()]):
            raise InputError(f"{abbreviate(taken)}: already there. Give another place, or --overwrite")

    def _stem(self, name: str) -> str:
        relative = self.of_folder and ".." not in Path(name).parts and not Path(name).is_absolute()
        return strip_extensions(name if relative else Path(name).name)

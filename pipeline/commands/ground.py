"""`paraground ground`: find when each sentence happens in a video, or in each video of a folder."""

import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from extractors.support.atomic import write_text
from extractors.support.errors import InputError, raise_together, reporting_errors
from extractors.support.progress import log
from extractors.support.settings import setting
from extractors.support.text_files import one_line
from grounding.moments import LongSentenceWarning
from pipeline.commands._flags import add_model, add_settings
from pipeline.config import ModelConfig
from pipeline.results.exports import ExportConfig, GroundedVideo

if TYPE_CHECKING:
    from grounding.grounder import Grounder, Text

SUMMARY = "Find when each sentence happens in a video"


@dataclass(frozen=True)
class GroundConfig(ExportConfig, ModelConfig):
    top: int = setting(1, "Answers for each sentence, where the method ranks them", low=1, high=100)
    unordered: bool = setting(False, "Ground each sentence on its own", keyed=False)
    duration: float = setting(0.0, "Seconds that ready features last")
    feature_rate: float = setting(0.0, "Rows a second in ready features")
    entry: str = setting("", "The one video to take from a folder or an HDF5 file")


class _Input(NamedTuple):
    name: str
    path: Path
    entry: str = ""  # the video's name within an HDF5 file that holds several


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, GroundConfig)
    add_model(parser)
    parser.add_argument("video", type=Path, help="A video, a folder of them, or ready features")
    parser.add_argument("text", nargs="+", help="A paragraph, several sentences, or a .txt file")


def run(arguments: Namespace) -> None:
    """Write the answers for every video that can be read, and only then report those that failed."""
    config, source = GroundConfig.pick(vars(arguments)), arguments.video
    from extractors.feature_files import FEATURE_SUFFIXES
    from grounding.grounder import Grounder
    from pipeline.results.export_paths import ExportPaths

    grounder = Grounder.load(arguments.model, config.device, config.weights)
    text = _text_or_file(arguments.text)
    sentences = grounder.sentences(text)
    inputs = _find_inputs(source.expanduser(), grounder, config.entry)
    if config.duration and len(inputs) > 1:
        raise InputError(
            f"{source}: holds {len(inputs):,} videos, and --duration is of one. Give --feature-rate"
        )
    if config.clips and any(video.path.suffix.lower() in FEATURE_SUFFIXES for video in inputs):
        raise InputError("--clips needs videos, not features")
    paths = ExportPaths(config, [video.name for video in inputs], source.is_dir())
    text_files = [text] if isinstance(text, Path) else []
    paths.check(len(sentences), config.top, [*text_files, *(video.path for video in inputs)])
    caveats = list(grounder.caveats)
    if note := grounder.long_sentence_note(sentences):
        caveats.append(note)
        if config.output:
            log(note)
    results, errors = list[GroundedVideo](), list[InputError]()
    for name, path, entry in inputs:
        with (
            reporting_errors(errors.append),
            warnings.catch_warnings(action="ignore", category=LongSentenceWarning),
        ):
            video = grounder.encode(path, config.duration or None, config.feature_rate or None, entry)
            moments = grounder.ground(video, sentences, config.top, config.unordered)
            results.append(GroundedVideo(one_line(name), video.duration, moments))
            if paths.file_per_video:
                write_text(paths.output(name), paths.format.render(results[-1:], caveats))
            if config.clips:
                from extractors.video.cutting import cut

                spans = {paths.clip(name, m.index, m.rank): (m.start, m.end) for m in moments}
                cut(path, spans, " ".join(grounder.caveats))
    if results and not paths.file_per_video:
        answer = paths.format.render(results, caveats)
        if config.output:
            write_text(paths.output(), answer)
        else:
            sys.stdout.write(answer)
    raise_together(errors, "videos failed")


def _text_or_file(texts: Sequence[str]) -> "Text":
    """Return the text arguments as a list of sentences, the path of a file, or one paragraph."""
    if len(texts) > 1:
        return texts
    # Path.is_file would raise for a paragraph that is too long to be a file name.
    is_file = texts[0].lower().endswith((".txt", ".md")) or os.path.isfile(texts[0])  # noqa: PTH113
    return Path(texts[0]).expanduser() if is_file else texts[0]


def _find_inputs(source: Path, grounder: "Grounder", entry: str) -> list[_Input]:
    """List the videos in a file or a folder, or only the one called `entry` if that is given."""
    from extractors.feature_files import FEATURE_SUFFIXES, HDF5_SUFFIXES, list_entries, read_stored
    from pipeline.datasets.names import VIDEO_SUFFIXES, match, walk

    if source.is_dir():
        reads_videos = grounder.manifest.extractor is not None
        files = walk(source, VIDEO_SUFFIXES if reads_videos else FEATURE_SUFFIXES)
        if not files and walk(source, VIDEO_SUFFIXES):
            grounder.model.require_video_encoder()
        if not files:
            raise InputError(f"{source}: holds no {'videos' if reads_videos else 'feature files'}")
    elif source.exists():
        files = {str(source): source}
    else:
        raise InputError(f"{source}: no such file or folder")
    inputs = []
    for name, path in sorted(files.items()):
        if path.suffix.lower() in HDF5_SUFFIXES and not read_stored(path):
            inputs += [_Input(entry_name, path, entry_name) for entry_name in list_entries(path)]
        else:
            inputs.append(_Input(name, path))
    if entry:
        chosen = match([entry], [video.name for video in inputs], lambda _: source).get(entry)
        inputs = [video for video in inputs if video.name == chosen]
    if not inputs:
        raise InputError(f"{source}: holds no video {entry}".rstrip())
    return inputs

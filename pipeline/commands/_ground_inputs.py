"""Works out which arguments of `paraground ground` are the model, the videos and the text."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from extractors.feature_files import FEATURE_SUFFIXES, HDF5_SUFFIXES, list_entries, read_stored
from extractors.speech.file_names import SUBTITLE_SUFFIXES
from extractors.support.errors import InputError
from extractors.video.suffixes import AUDIO_SUFFIXES
from grounding.bundle import FOLDER, MANIFEST
from grounding.query_text import Text
from pipeline.datasets.names import VIDEO_SUFFIXES, match, walk
from pipeline.datasets.transcripts import files_without_pictures

_VIDEO_OR_FEATURES = (*VIDEO_SUFFIXES, *FEATURE_SUFFIXES)


class Request(NamedTuple):
    model: Path | None  # a bundle's folder
    source: Path  # a video, ready features, or a folder of either
    text: Text


class Input(NamedTuple):
    name: str
    path: Path
    entry: str = ""  # the video's name within an HDF5 file that holds several

    @property
    def is_features(self) -> bool:
        return self.path.suffix.lower() in FEATURE_SUFFIXES

    @property
    def has_no_picture(self) -> bool:
        """Whether it is a sound file or a transcript."""
        return self.path.suffix.lower() in (*AUDIO_SUFFIXES, *SUBTITLE_SUFFIXES)


def read_request(operands: Sequence[str]) -> Request:
    """Read [MODEL] VIDEO TEXT... The first argument is a model if it is a folder that holds one.

    A path is never taken for a sentence, so a mistyped model cannot give an answer with no model.
    """
    first, *rest = operands
    source = _existing(first, "no such video, folder or model")
    model = next((path for path in (source / FOLDER, source) if (path / MANIFEST).is_file()), None)
    if model:
        if len(rest) < 2:
            raise InputError(f"{first}: is a model, so a video and then the text must follow it")
        source, rest = _existing(rest[0], "no such file or folder"), rest[1:]
    elif not rest:
        raise InputError(f"{first}: the text must follow it, as a paragraph, sentences or a .txt file")
    elif len(rest) > 1 and not _names_a_video(first) and (_names_a_video(rest[0]) or _is_folder(rest[0])):
        raise InputError(
            f"{first}: is not a model, because there is no {MANIFEST} in it. Give a run's folder or a bundle"
        )
    if videos := [text for text in rest if _names_a_video(text)]:
        raise InputError(f"{videos[0]}: stands where the text should. Give one video, or a folder of them")
    return Request(model, source, _text_or_file(rest))


def find_inputs(source: Path, prefers_videos: bool, entry: str) -> list[Input]:
    """List the videos in a file or a folder, or only the one called `entry` if that is given."""
    files = {str(source): source}
    if source.is_dir():
        kinds = (VIDEO_SUFFIXES, FEATURE_SUFFIXES) if prefers_videos else (FEATURE_SUFFIXES, VIDEO_SUFFIXES)
        if not (files := walk(source, kinds[0]) or walk(source, kinds[1]) or files_without_pictures(source)):
            raise InputError(f"{source}: holds no {'videos' if prefers_videos else 'feature files'}")
    inputs = []
    for name, path in sorted(files.items()):
        if path.suffix.lower() in HDF5_SUFFIXES and not read_stored(path):
            inputs += [Input(entry_name, path, entry_name) for entry_name in list_entries(path)]
        else:
            inputs.append(Input(name, path))
    if entry:
        chosen = match([entry], [video.name for video in inputs], lambda _: source).get(entry)
        inputs = [video for video in inputs if video.name == chosen]
    if not inputs:
        raise InputError(f"{source}: holds no video {entry}".rstrip())
    return inputs


# These use os.path, because Path's methods raise for a paragraph that is too long to be a file name.


def _existing(argument: str, problem: str) -> Path:
    if not os.path.exists(path := os.path.expanduser(argument)):  # noqa: PTH110, PTH111
        raise InputError(f"{argument[:200]}: {problem}")
    return Path(path)


def _is_folder(argument: str) -> bool:
    """Whether it is a folder, or is written as only a path would be."""
    is_written_as_path = argument.startswith(("/", "./", "../", "~/")) and " " not in argument
    return is_written_as_path or os.path.isdir(argument)  # noqa: PTH112


def _names_a_video(argument: str) -> bool:
    is_path = " " not in argument or os.path.isfile(argument)  # noqa: PTH113
    return is_path and argument.lower().endswith(_VIDEO_OR_FEATURES)


def _text_or_file(texts: Sequence[str]) -> Text:
    """Return the text arguments as a list of sentences, the path of a file, or one paragraph."""
    if len(texts) > 1:
        return texts
    is_file = texts[0].lower().endswith((".txt", ".md")) or os.path.isfile(texts[0])  # noqa: PTH113
    return Path(texts[0]).expanduser() if is_file else texts[0]

"""Tells from its name which video a subtitle file is about."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from extractors.speech.own_answers import holds_own_answers
from extractors.video.suffixes import MEDIA_SUFFIXES

SUBTITLE_SUFFIXES = (".vtt", ".srt")
TRANSCRIPTS_FOLDER = "transcripts"
_SUBTITLE_FOLDERS = ("subs", "subtitles", "captions")
_VIDEOS_FOLDER = "videos"

_TAG_WORDS = r"en|eng|english|sdh|cc|forced|default|auto|auto-generated|captions?|subs?|subtitles?|transcript"
_ENGLISH_TAG = re.compile(rf"[._ -]+[(\[]?({_TAG_WORDS})([-_](us|gb|uk|ca|au|orig))?[)\]]?$", re.IGNORECASE)
_LANGUAGE_TAG = re.compile(r"\.[a-z]{2,3}([-_]\w{2,12}){0,2}$", re.IGNORECASE)
_USUAL_TAGS = re.compile(r"\.([a-z]{2}|eng)([-_]\w{2,4})?(\.(sdh|cc|forced))*$")
_SUBTITLE_FOLDER = re.compile(rf"(^|(?<=/))({'|'.join(_SUBTITLE_FOLDERS)})/", re.IGNORECASE)


def media_stem(name: str) -> str:
    """Return a name without the extension of a video or a sound file, and with composed accents."""
    name = unicodedata.normalize("NFC", name)
    return name.rpartition(".")[0] if name.lower().endswith(MEDIA_SUFFIXES) else name


def subject_of(name: str, videos: Collection[str]) -> str:
    """Return the name of the video that a subtitle file is about.

    That is a for a.srt, a.en_US.sdh.srt, a_English.srt or subs/a.srt. `videos` are the names of the
    folder's videos, as `media_stem` gives them.
    """
    stem = name.rpartition(".")[0]
    for shorter in (stem, _SUBTITLE_FOLDER.sub("", stem)):
        while media_stem(shorter) not in videos and (
            tag := _ENGLISH_TAG.search(shorter) or _LANGUAGE_TAG.search(shorter)
        ):
            shorter = shorter[: tag.start()]
        if media_stem(shorter) in videos:
            return shorter
    return _USUAL_TAGS.sub("", stem)


def choose_transcripts(names: Iterable[str], videos: Collection[str]) -> dict[str, str]:
    """Return the name of one subtitle file for each video that has any, by the video's `media_stem`.

    A file with no language in its name comes first, then one in English. Forced subtitles are left out,
    because they hold only the lines in a foreign language.
    """

    def rank(name: str) -> tuple[bool, bool, str]:
        stem = name.rpartition(".")[0]
        return media_stem(stem) not in videos, not _ENGLISH_TAG.search(stem), name

    chosen: dict[str, str] = {}
    for name in sorted(names, key=rank):
        if ".forced." not in name.lower():
            chosen.setdefault(media_stem(subject_of(name, videos)), name)
    return chosen


def transcript_file_of(video: Path) -> Path | None:
    """Return a video's file in transcripts/, or else the subtitle file beside it, or None."""
    video = video.absolute()
    folders = [video.parent / TRANSCRIPTS_FOLDER]
    for parent in video.parents:
        if parent.name.lower() == _VIDEOS_FOLDER:  # a data set has transcripts/ beside videos/
            folders.append(parent.parent / TRANSCRIPTS_FOLDER / video.parent.relative_to(parent))
    stem, beside = media_stem(video.name), _names_in(video.parent)
    subfolders = sorted(name for name in beside if name.lower() in _SUBTITLE_FOLDERS)
    videos = {media_stem(name) for name in _starting_with(stem, beside, MEDIA_SUFFIXES)}
    for folder in [*folders, video.parent, *(video.parent / name for name in subfolders)]:
        names = beside if folder == video.parent else _names_in(folder)
        spoken = [
            n for n in _starting_with(stem, names, SUBTITLE_SUFFIXES) if not holds_own_answers(folder / n)
        ]
        if name := choose_transcripts(spoken, videos).get(stem):
            return folder / name
    return None


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208  # a folder may hold very many videos, and paths are slow
    except OSError:
        return []


def _starting_with(stem: str, names: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [
        n for n in names if unicodedata.normalize("NFC", n).startswith(stem) and n.lower().endswith(suffixes)
    ]

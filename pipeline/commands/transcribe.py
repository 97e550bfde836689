"""`paraground transcribe`: write what is said in a video or a sound file as subtitles."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from extractors.config import SpeechConfig
from extractors.support.atomic import write_text
from extractors.support.errors import InputError
from extractors.support.progress import log
from pipeline.commands._flags import add_settings
from pipeline.results.subtitle_text import srt_text, vtt_text

SUMMARY = "Write what is said in a video as subtitles"
_FORMATS = {"srt": srt_text, "vtt": vtt_text}


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, SpeechConfig, skip="speech")
    parser.add_argument("video", type=Path, help="A video or a sound file")
    parser.add_argument("--output", type=Path, help="A new file to write, in place of printing")
    parser.add_argument("--format", choices=_FORMATS, help="By default the ending of --output, or else vtt")


def run(arguments: Namespace) -> None:
    from extractors.speech.finding import transcript_of

    video, output = arguments.video.expanduser(), arguments.output and arguments.output.expanduser()
    if not video.is_file():
        raise InputError(f"{video}: no such file")
    if output and output.exists():  # it may be a transcript that somebody has corrected, or their labels
        raise InputError(f"{output}: exists already. Delete it, or give another --output")
    transcript = transcript_of(video, SpeechConfig.pick(vars(arguments)).whisper)
    if not transcript.cues:
        raise InputError(" ".join([f"{video}: no speech was found.", *transcript.notes]))
    for note in (f"The transcript is from {transcript.source}.", *transcript.notes):
        log(f"{video}: {note}")
    ending = output.suffix.lower().removeprefix(".") if output else ""
    text = _FORMATS.get(arguments.format or ending, vtt_text)(transcript.cues)
    if output:
        write_text(output, text)
    else:
        sys.stdout.write(text)

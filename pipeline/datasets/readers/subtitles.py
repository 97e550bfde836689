"""Reads WebVTT and SRT files beside the videos as labels.

Every cue that cannot be read is reported, since skipping it would lose a label without notice.
"""

from collections.abc import Iterator
from pathlib import Path

from extractors.speech.subtitles import read_cues
from pipeline.datasets.readers.reading import Reading
from pipeline.datasets.sentences import Sentence


def read_subtitles(path: Path, video: str, reading: Reading) -> Iterator[Sentence]:
    """Read each cue as a sentence. In rolling captions, only a cue's new lines are its sentence."""
    cues = read_cues(path, reading.report)
    if not cues:
        reading.note("Subtitle files without a cue were not used", str(path))
    for cue in cues:
        yield from reading.tidy_segment(Sentence(video, " ".join(cue.lines), cue.span, None, place=cue.place))

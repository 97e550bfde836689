"""A CMX 3600 edit decision list, which puts a video's moments one after another on an editor's timeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from extractors.support.errors import InputError
from extractors.support.text_files import one_line
from pipeline.results.grounded_video import GroundedVideo, caption
from pipeline.results.timecodes import Timecodes

MOST_EVENTS = 999
_REEL = "AX"  # a source that is no tape; editors find its file by the clip's name
_RECORD_START = "01:00:00:00"  # where editors start a timeline
_TITLE_CHARACTERS = 70
_MOST_LABELS_PER_SECOND = 100  # a timecode has two digits for the frame


class _Source(NamedTuple):
    timecodes: Timecodes
    first_frame: int  # a camera's file has a timecode of its own, and editors count from that
    picture_start: float  # seconds on a player's clock
    tracks: str  # V is the picture alone, B has one channel of sound too, and AA/V has two


def require_few_events(count: int) -> None:
    if count > MOST_EVENTS:
        raise InputError(f"An edit list holds at most {MOST_EVENTS} events, and this one has {count:,}")


def as_edl(videos: Sequence[GroundedVideo], caveats: Sequence[str]) -> str:
    """Write a cut to each sentence's best moment in one video, in the order of the sentences."""
    (video,) = videos
    require_few_events(len(video.best))
    if not video.path:
        raise InputError(f"{video.name}: an edit list counts frames, so it needs the video's file")
    source, name = _read_source(video.path), one_line(video.path.name)
    codes = source.timecodes
    lines = [
        f"TITLE: {one_line(video.path.stem)[:_TITLE_CHARACTERS]}",
        f"FCM: {'DROP' if codes.drop_frame else 'NON-DROP'} FRAME",
    ]
    record = codes.frame(_RECORD_START)
    frame_count = max(1, round((video.duration - source.picture_start) * codes.rate))
    for number, moment in enumerate(video.best, 1):
        start, end = (
            round((time - source.picture_start) * codes.rate) for time in (moment.start, moment.end)
        )
        start = min(max(start, 0), frame_count - 1)
        length = max(end - start, 1)
        start += source.first_frame
        times = " ".join(map(codes.text, (start, start + length, record, record + length)))
        lines += ["", f"{number:03d}  {_REEL:8} {source.tracks:5} C        {times}"]
        lines += [f"* FROM CLIP NAME: {name}", f"* COMMENT: {one_line(caption(moment))}"]
        if number == 1:  # a comment must belong to an event
            notes = [*caveats, *video.notes, f"The frame rate is {codes.rate:.5g}."]
            lines += [f"* COMMENT: {one_line(note)}" for note in notes]
        record += length
    if record >= codes.frame("24:00:00:00"):
        raise InputError(f"{video.name}: the moments last over 23 hours together, too long for an edit list")
    return "\n".join(lines) + "\n"


def _read_source(path: Path) -> _Source:
    import av

    from extractors.video.tracks import open_video, sound_tracks

    with open_video(path) as (container, picture):
        rate = float(picture.guessed_rate or picture.average_rate or 0)
        tags = [picture.metadata, container.metadata, *(stream.metadata for stream in container.streams)]
        first = next((value for tag in tags for key, value in tag.items() if key.lower() == "timecode"), "")
        start = float((picture.start_time or 0) * (picture.time_base or 0))
        start -= (container.start_time or 0) / av.time_base
        sounds = sound_tracks(container, picture)
        channels = sounds[0].codec_context.channels if sounds and sounds[0].codec_context else 0
    if not 0 < rate <= _MOST_LABELS_PER_SECOND:
        raise InputError(f"{path}: has {rate:g} frames a second, which an edit list's timecodes cannot count")
    codes = Timecodes.of_video(rate, first)
    return _Source(codes, codes.frame(first), start, ("V", "B", "AA/V")[min(channels, 2)])

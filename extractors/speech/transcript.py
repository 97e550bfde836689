"""What is said in a video, and when."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self


class Cue(NamedTuple):
    start: float  # seconds on a player's clock
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    cues: tuple[Cue, ...] = ()  # in order of their starts; empty where nothing is said
    source: str = ""  # for people to read, such as "a subtitle file" or "Whisper (base)"
    notes: tuple[str, ...] = ()  # what a user should know, such as that the sound is damaged

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        content = json.loads(text)
        return cls(tuple(Cue(*cue) for cue in content["cues"]), content["source"], tuple(content["notes"]))

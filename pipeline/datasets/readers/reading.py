"""What every reader of annotations is given: the user's settings, and where problems and notes go."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from extractors.support.errors import ErrorHandler, InputError, abbreviate, fail
from extractors.support.text_files import one_line
from pipeline.csv_files import Columns, plain_title
from pipeline.datasets.sentences import COLUMNS, Sentence, video_name


@dataclass
class Reading:
    fps: float = 0  # of --annotation-fps
    columns: Columns = COLUMNS  # with the titles of --columns
    report: ErrorHandler = fail  # is told of each bad row, and reading goes on
    _places: dict[str, list[str]] = field(default_factory=dict)  # by remark

    def note(self, remark: str, place: str) -> None:
        """Count something that is worth knowing, but does not stop a run."""
        self._places.setdefault(remark, []).append(place)

    def notes(self) -> tuple[str, ...]:
        return tuple(f"{remark} ({len(at):,}): {abbreviate(at, 3)}" for remark, at in self._places.items())

    def segment(self, sentence: Sentence) -> list[Sentence]:
        """A tool's segment as a tidy sentence, or nothing if it has no text or no length."""
        text, span = one_line(sentence.text), sentence.span
        if not sentence.video.strip():
            raise InputError(f"{sentence.place}: the video is empty")
        if span and span[0] > span[1]:
            raise InputError(f"{sentence.place}: start {span[0]:g} is not before end {span[1]:g}")
        if not text:
            self.note("Segments without text were dropped", sentence.place)
        elif span and span[0] == span[1]:
            self.note("Segments that last no time were dropped", sentence.place)
        else:
            return [sentence._replace(video=video_name(sentence.video), text=text)]
        return []

    def chosen_key(self, column: str, keys: Collection[str]) -> str:
        """Which of a tool's tiers, attributes or keys is the `column`: that of --columns, or the only one."""
        chosen = self.columns.chosen.get(column)
        fitting = [key for key in keys if chosen in (None, plain_title(key))]
        if not keys:
            raise ValueError(f"it holds no {column}")
        if len(fitting) != 1:
            choices = abbreviate(list(map(repr, keys)), 20)
            raise ValueError(f"the {column} could be in {choices}. Choose with --columns {column}=NAME")
        return fitting[0]


@contextmanager
def expecting_layout(place: object) -> Iterator[None]:
    """Name the place where parsed JSON or XML lacks a key, or holds the wrong kind of value."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: it has no {error}") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: {error}") from error


def as_object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"expected an object, not {value!r:.60}")
    return value


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, not {value!r:.60}")
    return value


def as_number(value: object) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(str(value))):
            return number
    raise TypeError(f"expected a number, not {value!r:.60}")

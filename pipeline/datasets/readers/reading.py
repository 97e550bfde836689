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
    """The user's settings for reading annotations, and the problems and notes that come up."""

    fps: float = 0  # the value of --annotation-fps
    columns: Columns = COLUMNS  # with the titles of --columns
    report: ErrorHandler = fail  # is called for each bad row, and reading goes on
    _places: dict[str, list[str]] = field(default_factory=dict)  # by remark

    def note(self, remark: str, place: str) -> None:
        """Record something that is worth knowing, but does not stop a run."""
        self._places.setdefault(remark, []).append(place)

    def notes(self) -> tuple[str, ...]:
        """Return a line for each remark, with how often and where it was made."""
        remarks = self._places.items()
        return tuple(f"{remark} ({len(places):,}): {abbreviate(places, 3)}" for remark, places in remarks)

    def tidy_segment(self, sentence: Sentence) -> list[Sentence]:
        """Return a labelling tool's segment as one tidy sentence, or none if it has no text or length."""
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

    def choose_key(self, column: str, keys: Collection[str]) -> str:
        """Return which of a tool's tiers, attributes or keys holds the `column`.

        That is the one which --columns names, or else the only one. Raises ValueError if it is unclear.
        """
        chosen = self.columns.chosen.get(column)
        matching = [key for key in keys if chosen in (None, plain_title(key))]
        if not keys:
            raise ValueError(f"it holds no {column}")
        if len(matching) != 1:
            choices = abbreviate(list(map(repr, keys)), 20)
            raise ValueError(f"the {column} could be in {choices}. Choose with --columns {column}=NAME")
        return matching[0]


@contextmanager
def expecting_layout(place: object) -> Iterator[None]:
    """Raise an error that names the place if parsed JSON or XML lacks a key or has a wrong value."""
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

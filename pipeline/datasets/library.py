"""A library: a folder of videos, or of their ready features, without annotations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Library:
    """Videos alone. A `Dataset` adds the annotations."""

    name: str
    folder: Path
    preset: Mapping[str, object] = field(default_factory=dict)  # its own defaults for our settings
    caveats: tuple[str, ...] = ()  # warnings that are shown with every result

    @cached_property
    def stated_durations(self) -> dict[str, float]:
        """The durations in seconds that annotations state, by video. A library has none."""
        return {}

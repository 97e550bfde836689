"""What every plan starts from: the settings, the store and the data set."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from extractors.backbones import find_backbone
from extractors.config import BackboneConfig
from extractors.support.errors import ErrorHandler
from extractors.support.settings import Config
from grounding.methods import METHODS
from pipeline.config import DataConfig
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.library import Library
from pipeline.datasets.loading import open_dataset
from pipeline.store.artifacts import Store, Stored
from pipeline.store.ledger import Ledger

C = TypeVar("C", bound=Config)


class Context:
    """A view of the inputs as they are now. Make a new one after anything may have changed.

    Making one touches no file. Given `on_error`, bad rows and absent videos go to it, and are left out.
    """

    def __init__(
        self, given: Mapping[str, object], method: str = "", on_error: ErrorHandler | None = None
    ) -> None:
        self.given, self.method, self.on_error = given, method, on_error
        self._data, _ = DataConfig.pick(given), BackboneConfig.pick(given)  # checked before any download
        self.store = Store(Path(self._data.store).expanduser())
        self.ledger = Ledger(self.store.root / "ledger")

    @cached_property
    def dataset(self) -> Dataset:
        return open_dataset(self._data, self.on_error)

    @property
    def library(self) -> Library:
        """The videos, for work that needs no annotations."""
        return self.dataset

    @cached_property
    def settings(self) -> dict[str, object]:
        return self.over_presets(self.given)

    def config(self, kind: type[C]) -> C:
        return kind.pick(self.settings)

    def over_presets(self, given: Mapping[str, object]) -> dict[str, object]:
        """Lay `given` over the presets of the method, the data set and the backbone, in that order."""
        settings: dict[str, object] = {}
        if entry := METHODS.get(self.method):
            settings |= {**entry.training, **({} if self.dataset.benchmark else entry.small_data)}
        settings |= {**self.library.preset, **self.method_preset}
        settings |= {**find_backbone(BackboneConfig.pick({**settings, **given}).backbone).preset, **given}
        if entry and entry.times == "unused":
            settings["labeled_fraction"] = 0
        return settings

    @property
    def method_preset(self) -> Mapping[str, object]:
        """What this method's paper does differently on this data set. Earlier stages have to be told."""
        benchmark = self.dataset.benchmark if self.method else None
        return benchmark.method_presets.get(self.method, {}) if benchmark else {}


class Plan(ABC):
    """Names the artifacts of some stages. Plans import no torch, so a finished run answers quickly.

    Raise a stage's `version` in its recipe when the same inputs and settings should give another result.
    """

    def __init__(self, context: Context) -> None:
        self.context, self.store, self.config = context, context.store, context.config

    @abstractmethod
    def artifacts_in_use(self) -> list[Stored]:
        """Return all that these stages read or write, which `paraground gc` then leaves alone."""

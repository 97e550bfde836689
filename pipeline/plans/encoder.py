"""Which pretrained encoder a task uses, if any."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from extractors.backbones import ENCODER_PREFIX
from extractors.config import EncoderConfig
from extractors.encoders import DEFAULT_ENCODER
from extractors.support.errors import DamagedFileError, InputError
from extractors.support.settings import flag
from grounding.methods import Entry
from pipeline.datasets.sources import SPEECH, Sources
from pipeline.store.artifacts import Store, read_recipe


def choose_encoder(
    settings: Mapping[str, object], method: Entry | None, store: Store, sources: Callable[[], Sources] | None
) -> str:
    """Return the --encoder that is given, or else the method's default. It is empty for none.

    `sources` lists a folder's videos, and is None for a published data set.
    """
    config = EncoderConfig.pick(settings)
    given_instead = [name for name in ("backbone", "glove") if name in settings]
    if config.encoder or (method and not method.trains):
        if given_instead:
            raise InputError(
                f"An encoder reads both pictures and text, so it takes no {flag(given_instead[0])}"
            )
        if config.weights == "random":
            raise InputError("An encoder needs its pretrained weights, so it takes no --weights random")
        return config.encoder or DEFAULT_ENCODER
    if not (method and method.on_encoder and sources) or given_instead or _has_settings_for_c3d(settings):
        return ""
    with suppress(InputError):  # the stage that needs the videos reports this
        if sources().kind == SPEECH:
            return DEFAULT_ENCODER
        if sources().kind == "videos" and not _only_other_features_remain(sources(), store):
            return DEFAULT_ENCODER
    return ""


def _has_settings_for_c3d(settings: Mapping[str, object]) -> bool:
    """Tell whether a setting is given that an encoder has no use for."""
    weights = EncoderConfig.pick(settings).weights
    has_checkpoint = weights != "default" and not Path(weights).expanduser().is_dir()
    return (
        has_checkpoint
        or "layer" in settings
        or bool(settings.get("pca_dim"))
        or settings.get("precision") == "int8"
    )


def _only_other_features_remain(sources: Sources, store: Store) -> bool:
    """Tell whether a video is gone, and the store has features of it, but not the default encoder's."""
    gone = next((source for source in sources.by_video.values() if not source.path), None)
    backbones = set()
    for path in store.root.glob(f"features/*/{gone.digest[:32]}*.h5") if gone else ():
        with suppress(DamagedFileError):
            backbones.add(read_recipe(path)["backbone"])
    return bool(backbones) and ENCODER_PREFIX + DEFAULT_ENCODER not in backbones

"""Settings of the stages that turn pixels and words into arrays."""

from dataclasses import dataclass
from typing import Any

from extractors.backbones import BACKBONES, as_trained, find_backbone
from extractors.support.settings import Config, setting

PRECISIONS = ("auto", "float32", "bf16")
_WEIGHTS = "default (downloaded once), random, a checkpoint file, or a folder of an encoder's files"


@dataclass(frozen=True)
class DeviceConfig(Config):
    device: str = setting(
        "auto", "auto (a free GPU, if there are any), cpu, mps, cuda or cuda:N", keyed=False
    )


@dataclass(frozen=True)
class DecodeConfig(Config):
    decoder: str = setting("pyav", "Video decoder", choices=("pyav", "decord"))
    fps: float = setting(0.0, "Frames a second to sample; 0 takes every frame", high=1000)
    decoding: str = setting(
        "complete",
        "Decode every frame, or only those that the samples need, preferring keyframes",
        choices=("complete", "fast"),
    )
    hardware_decoding: bool = setting(False, "Try to decode on a GPU's video unit first", keyed=False)
    keep_frames: bool = setting(False, "Also store the resized frames, for extraction to read", keyed=False)
    video_timeout: float = setting(
        60.0, "Seconds without progress after which a video counts as hanging", low=0.5, keyed=False
    )

    @property
    def is_fast(self) -> bool:
        return self.decoding == "fast" and self.decoder == "pyav"

    def keyed(self) -> dict[str, Any]:
        """Leave `decoding` out at its default, as it is in the keys from before it existed."""
        return {name: value for name, value in super().keyed().items() if name != "decoding" or self.is_fast}


@dataclass(frozen=True)
class BackboneConfig(Config):
    backbone: str = setting("c3d", f"Network that turns clips into features: {', '.join(BACKBONES.built_in)}")
    weights: str = setting("default", _WEIGHTS, keyed=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        find_backbone(self.backbone)
        object.__setattr__(self, "backbone", as_trained(self.backbone))


@dataclass(frozen=True)
class EncoderConfig(Config):
    encoder: str = setting(
        "", "Pretrained model of pictures and text: clip, siglip, a hub name or a folder", keyed=False
    )
    weights: str = setting("default", _WEIGHTS, keyed=False)


@dataclass(frozen=True)
class ExtractConfig(Config):
    layer: str = setting("fc6", "Layer of C3D or VGG-16 to keep", choices=("fc6", "fc7"))
    clip_length: int = setting(16, "Frames in a clip", low=1, high=256)
    stride: int = setting(0, "Frames from the start of one clip to the next; 0 is the clip length")
    precision: str = setting(
        "auto",
        "Arithmetic of extraction; auto is bf16 where the hardware has it",
        choices=(*PRECISIONS, "int8"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "stride", self.stride or self.clip_length)


@dataclass(frozen=True)
class ImportConfig(Config):
    feature_rate: float = setting(0.0, "Rows a second in ready features; 0 spreads them over the duration")


@dataclass(frozen=True)
class PCAConfig(Config):
    pca_dim: int = setting(500, "Dimensions kept by PCA; 0 turns it off")


@dataclass(frozen=True)
class TextConfig(Config):
    glove: str = setting("glove-wiki-gigaword-300", "Word vectors: a file, or gensim's name", keyed=False)


@dataclass(frozen=True)
class SpeechConfig(Config):
    speech: str = setting("auto", "Whether to use what is said, too", choices=("auto", "off"), keyed=False)
    whisper: str = setting(
        "base", "Whisper model that transcribes sound: tiny, base, small, a hub name or a folder", keyed=False
    )

"""Image networks. A clip's feature is the maximum over its frames, as in CRM."""

from pathlib import Path
from typing import Self

from torch import Tensor, nn

from extractors.backbones.library import LibraryBackbone, load_into, seeded
from extractors.config import ExtractConfig
from extractors.geometry import Geometry

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class FrameBackbone(LibraryBackbone):
    """An image network that runs on every frame. A clip gets the maximum over its frames."""

    cpu_chunk = 8

    def features(self, x: Tensor) -> Tensor:
        return self.network(x)

    def forward(self, clips: Tensor, count: int) -> Tensor:
        return self.run(clips.flatten(0, 1), count * clips.shape[1]).unflatten(0, (count, -1)).amax(1)


class _TorchvisionBackbone(FrameBackbone):
    @classmethod
    def geometry_of(cls, name: str, weights: Path | None) -> Geometry:
        return Geometry(256, 224)


class VGG16(_TorchvisionBackbone):
    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        from torchvision.models import vgg16

        network = seeded(vgg16)
        network.classifier = network.get_submodule("classifier")[: {"fc6": 2, "fc7": 5}[config.layer]]  # type: ignore[index]
        load_into(network, weights, name)
        return cls(network, cls.geometry_of(name, weights), *IMAGENET)


class ResNet152(_TorchvisionBackbone):
    @classmethod
    def build(cls, name: str, config: ExtractConfig, weights: Path | None) -> Self:
        from torchvision.models import resnet152

        # Untrained, 50 residual blocks would overflow unless each starts as the identity.
        network = seeded(lambda: resnet152(zero_init_residual=True))
        network.fc = nn.Identity()
        load_into(network, weights, name)
        return cls(network, cls.geometry_of(name, weights), *IMAGENET)

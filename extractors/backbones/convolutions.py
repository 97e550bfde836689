"""Three ways to do a padded 3x3x3 convolution, on activations of [B, T, H, W, C]."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Direct(nn.Module):
    """torch's ordinary 3-D convolution."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("weight", weight.to(dtype, memory_format=torch.channels_last_3d))
        self.register_buffer("bias", bias.to(dtype))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv3d(x.movedim(-1, 1), self.weight, self.bias, padding=1).movedim(1, -1)


class Winograd(nn.Module):
    """Winograd's F(2, 3) along time: two output frames need four 2-D convolutions instead of six.

    Larger tiles, or tiles in space too, would save more, but they lose too much precision in bf16.
    """

    weights: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        a, b, c = weight.movedim(1, -1).unbind(1)
        self.register_buffer("weights", torch.stack([a, (a + b + c) / 2, (a - b + c) / 2, c]).to(dtype))
        self.register_buffer("bias", bias.to(dtype))

    def forward(self, x: Tensor) -> Tensor:
        frames = x.shape[1]
        x = F.pad(x, (0,) * 7 + (1,)) if frames % 2 else x
        even, odd = x[:, 0::2], x[:, 1::2]
        before, after = -odd, even.clone()  # already right for the frames next to the zero padding
        torch.sub(odd[:, :-1], odd[:, 1:], out=before[:, 1:])
        torch.sub(even[:, :-1], even[:, 1:], out=after[:, :-1])
        inputs, biases = (before, even + odd, odd - even, after), (None, self.bias, None, None)
        first, plus, minus, last = (
            F.conv2d(part.flatten(0, 1).movedim(-1, 1), weight.movedim(-1, 1), bias, padding=1).movedim(1, -1)
            for part, weight, bias in zip(inputs, self.weights, biases)
        )
        out = plus.new_empty(len(plus), 2, *plus.shape[1:])
        torch.add(first.add_(minus), plus, out=out[:, 0])
        torch.sub(plus, last.add_(minus), out=out[:, 1])
        return out.view(len(x), -1, *plus.shape[1:])[:, :frames]


class Int8(nn.Module):
    """A convolution in 8-bit integers, for input that is never negative.

    Weights are scaled for each channel, and activations for each clip.
    """

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.bias, self.dtype = bias, dtype
        self.scales = weight.flatten(1).abs().amax(1).clamp(min=1e-30) / 127
        self.rounded = (weight / self.scales.view(-1, 1, 1, 1, 1)).round().to(torch.int8)
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if len(x) == 1:  # avoid the copy that `cat` makes
            return self._convolve_clip(x)
        return torch.cat([self._convolve_clip(clip) for clip in x.split(1)])

    def _convolve_clip(self, x: Tensor) -> Tensor:
        scale, ones = max(float(x.amax()), 1e-30) / 255, [1, 1, 1]  # ones: stride, padding and dilation
        levels = x.to(torch.float32, copy=True).mul_(1 / scale).add_(0.5).to(torch.uint8).movedim(-1, 1)
        if self.packed is None:  # the best layout depends on the input's shape
            shape = list(levels.shape)
            self.packed = torch.ops.onednn.qconv_prepack(
                self.rounded, self.scales, 1.0, 0, ones, ones, ones, 1, shape
            )
        weights = self.packed, self.scales, torch.zeros(len(self.scales), dtype=torch.long), self.bias
        out = torch.ops.onednn.qconv_pointwise(
            levels, scale, 0, *weights, ones, ones, ones, 1, 1.0, 0, self.dtype, "none", [], ""
        )
        return out.movedim(1, -1)

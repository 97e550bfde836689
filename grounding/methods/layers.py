"""Layers and tensor functions that several methods share. Masks are true where valid."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def sinusoids(positions: Tensor, width: int, cycles: float) -> Tensor:
    """Encode positions from 0 to 1 as [..., width] sines and cosines.

    Over that range, the slowest wave makes a quarter of a cycle and the fastest makes `cycles`.
    """
    rates = torch.logspace(-2, math.log2(cycles), width // 2, base=2, device=positions.device)
    angles = 2 * math.pi * positions[..., None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average [B, N, D] values over the entries where the [B, N] mask is true, giving [B, D]."""
    return (values * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def true_places(mask: Tensor, count: int) -> tuple[Tensor, ...]:
    """Return the indices of the mask's `count` true entries, one tensor for each dimension.

    Indexing with the mask itself gives the same result, but waits for a GPU to count the entries.
    """
    return mask.nonzero_static(size=count).unbind(1)


def scatter(rows: Tensor, mask: Tensor) -> Tensor:
    """Put rows where `mask` is true, and zeros elsewhere. This is the inverse of `padded[mask]`."""
    padded = rows.new_zeros(*mask.shape, rows.shape[-1])
    padded[true_places(mask, len(rows))] = rows
    return padded


def dropout(values: Tensor, rate: float, training: bool = True) -> Tensor:
    """Apply dropout like `F.dropout`, whose random draws take three times as long on a CPU."""
    if not training or not rate or values.is_cuda:
        return F.dropout(values, rate, training)
    return values * torch.rand_like(values, dtype=torch.float32).ge_(rate).div_(1 - rate).to(values.dtype)


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Compute scaled dot-product attention.

    In bf16 on a CPU it uses two matrix products, which are faster there than torch's fused kernel.
    """
    if q.is_cuda or not torch.is_autocast_enabled("cpu"):
        return F.scaled_dot_product_attention(q, k, v, mask)
    logits = (q * q.shape[-1] ** -0.5) @ k.mT
    return logits.add_(torch.where(mask, 0, -torch.inf).to(logits.dtype)).softmax(-1) @ v


class Memory(NamedTuple):
    """The M vectors that N queries attend to."""

    values: Tensor  # [B, M, D]
    mask: Tensor  # [B, M]
    bias: Tensor | None = None  # [B, N, M], added to every head's scores


class Attention(nn.Module):
    """Multi-head attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(self, queries: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        """Let [B, N, D] queries attend to a [B, M, D] memory, under a [B, M] or [B, N, M] mask."""
        q, k, v = self._split_heads(queries, memory)
        mask = mask.view(len(mask), 1, -1, mask.shape[-1])
        return self._merge_heads(attention(q, k, v, mask))

    def with_logits(self, queries: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Return the result of attending to `memory`, and the [B, heads, N, M] scores before the softmax."""
        q, k, v = self._split_heads(queries, memory.values)
        logits = (q @ k.mT).float() / math.sqrt(q.shape[-1])
        if memory.bias is not None:
            logits = logits + memory.bias[:, None]
        logits = logits.masked_fill(~memory.mask[:, None, None], -torch.inf)
        return self._merge_heads(logits.softmax(-1).to(v.dtype) @ v), logits

    def _split_heads(self, queries: Tensor, memory: Tensor) -> list[Tensor]:
        parts = self.query(queries), *self.key_value(memory).chunk(2, dim=-1)
        return [part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts]

    def _merge_heads(self, attended: Tensor) -> Tensor:
        return self.out(attended.transpose(1, 2).flatten(2))


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward network, each after a layer norm."""

    def __init__(self, width: int, heads: int, feedforward: int, dropout_rate: float) -> None:
        super().__init__()
        self.dropout_rate = dropout_rate
        self.norm, self.attention = nn.LayerNorm(width), Attention(width, heads)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, feedforward), nn.ReLU(), nn.Linear(feedforward, width)
        )

    def as_identity(self) -> Self:
        """Set the output weights of both halves to zero, so that the layer at first changes nothing."""
        for branch in (self.attention.out, self.feedforward[-1]):
            for weight in branch.parameters():
                nn.init.zeros_(weight)
        return self

    def add_residual(self, x: Tensor, update: Tensor) -> Tensor:
        return x + dropout(update, self.dropout_rate, self.training)

    def self_attend(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.norm(x)
        return self.add_residual(x, self.attention(normed, normed, mask))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.self_attend(x, mask)
        return self.add_residual(x, self.feedforward(x))


class DecoderLayer(nn.Module):
    """An encoder layer with cross-attention between its two halves."""

    def __init__(self, width: int, heads: int, feedforward: int, dropout_rate: float) -> None:
        super().__init__()
        # The self-attention and the feed-forward network. Saved weights depend on the name `own`.
        self.own = EncoderLayer(width, heads, feedforward, dropout_rate)
        self.norm, self.cross = nn.LayerNorm(width), Attention(width, heads)

    def forward(self, x: Tensor, mask: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """Return the updated queries, and the logits of the cross-attention."""
        x = self.own.self_attend(x, mask)
        update, logits = self.cross.with_logits(self.norm(x), memory)
        x = self.own.add_residual(x, update)
        return self.own.add_residual(x, self.own.feedforward(x)), logits

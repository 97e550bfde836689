"""The towers of the original CLIP architecture, which read open_clip's files without importing open_clip.

That import takes over two seconds, far longer than loading a tower and answering a query. Every other
architecture is built by open_clip itself, and the tests compare these towers with open_clip's.
"""

import gzip
import html
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import ftfy
import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from torch import Tensor, nn
from torch.nn import functional

from extractors.encoders.towers import TextTower

_VOCABULARY_SIZE = 49408
_START, _END = _VOCABULARY_SIZE - 2, _VOCABULARY_SIZE - 1
_WORD = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_PICTURE_SETTINGS = {"image_size", "layers", "width", "patch_size"}
_TEXT_SETTINGS = {"context_length", "vocab_size", "width", "heads", "layers"}


def is_plain(config: Mapping[str, Any]) -> bool:
    """Tell whether open_clip's `model_cfg` sets the towers' sizes and nothing else."""
    return (
        set(config) - {"quick_gelu"} == {"embed_dim", "vision_cfg", "text_cfg"}
        and set(config["vision_cfg"]) == _PICTURE_SETTINGS
        and all(isinstance(value, int) for value in config["vision_cfg"].values())
        and set(config["text_cfg"]) == _TEXT_SETTINGS
        and config["text_cfg"]["vocab_size"] == _VOCABULARY_SIZE
    )


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, quick_gelu: bool) -> None:
        super().__init__()
        self.heads, self.quick_gelu = heads, quick_gelu
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict(dict(in_proj=nn.Linear(width, 3 * width), out_proj=nn.Linear(width, width)))
        self.mlp = nn.ModuleDict(dict(c_fc=nn.Linear(width, 4 * width), c_proj=nn.Linear(4 * width, width)))

    def forward(self, x: Tensor, causal: bool = False, outputs: int | None = None) -> Tensor:
        """[N, L, width] to the same, or to only the first `outputs` positions."""
        projected = self.attn["in_proj"](self.ln_1(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each [N, heads, L, width / heads]
        attended = functional.scaled_dot_product_attention(
            query[:, :, :outputs], key, value, is_causal=causal
        )
        x = x[:, :outputs] + self.attn["out_proj"](attended.transpose(1, 2).flatten(2))
        hidden = self.mlp["c_fc"](self.ln_2(x))
        hidden = hidden * torch.sigmoid(1.702 * hidden) if self.quick_gelu else functional.gelu(hidden)
        return x + self.mlp["c_proj"](hidden)


def _blocks(layers: int, width: int, heads: int, config: Mapping[str, Any]) -> nn.ModuleList:
    return nn.ModuleList(_Block(width, heads, config.get("quick_gelu", False)) for _ in range(layers))


def stored_name(name: str) -> str:
    """Return the name that open_clip gives to a parameter of these towers."""
    name = name.replace("blocks.", "transformer.resblocks.").replace("in_proj.", "in_proj_")
    return name.replace("token_embedding", "token_embedding.weight")


class PictureTower(nn.Module):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        sizes = config["vision_cfg"]
        width, patch = sizes["width"], sizes["patch_size"]
        self.conv1 = nn.Conv2d(3, width, patch, patch, bias=False)
        self.class_embedding = nn.Parameter(torch.empty(width))
        self.positional_embedding = nn.Parameter(torch.empty((sizes["image_size"] // patch) ** 2 + 1, width))
        self.ln_pre, self.ln_post = nn.LayerNorm(width), nn.LayerNorm(width)
        self.blocks = _blocks(sizes["layers"], width, width // 64, config)
        self.proj = nn.Parameter(torch.empty(width, config["embed_dim"]))

    def forward(self, pictures: Tensor) -> Tensor:
        patches = self.conv1(pictures).flatten(2).transpose(1, 2).float()
        x = torch.cat([self.class_embedding.expand(len(patches), 1, -1), patches], 1)
        x = self.ln_pre(x + self.positional_embedding)
        for block in self.blocks:
            x = block(x, outputs=1 if block is self.blocks[-1] else None)  # only the class token is read
        return self.ln_post(x[:, 0]) @ self.proj


class PlainTextTower(TextTower):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        sizes = config["text_cfg"]
        self.width, self.context_length = config["embed_dim"], sizes["context_length"]
        self.vocabulary_size, self.tokenizer = _VOCABULARY_SIZE, _clip_tokenizer()
        self.token_embedding = nn.Parameter(torch.empty(_VOCABULARY_SIZE, sizes["width"]))
        self.positional_embedding = nn.Parameter(torch.empty(self.context_length, sizes["width"]))
        self.blocks = _blocks(sizes["layers"], sizes["width"], sizes["heads"], config)
        self.ln_final = nn.LayerNorm(sizes["width"])
        self.text_projection = nn.Parameter(torch.empty(sizes["width"], self.width))

    def tokenize(self, sentence: str) -> list[int]:
        cleaned = html.unescape(html.unescape(ftfy.fix_text(sentence)))  # as in CLIP's training
        return [_START, *self.tokenizer.encode(" ".join(cleaned.lower().split())).ids, _END]

    def forward(self, sentences: Sequence[str]) -> Tensor:
        # A token sees only those before it, so the padding after the longest sentence can be left out.
        tokens = self.padded_tokens(sentences, 0, to_longest=True)
        x = self.token_embedding[tokens] + self.positional_embedding[: tokens.shape[1]]
        for block in self.blocks:
            x = block(x, causal=True)
        return self.ln_final(x[tokens == _END]) @ self.text_projection


def _clip_tokenizer() -> Tokenizer:
    """Build CLIP's tokenizer from the list of merges that is installed with open_clip."""
    package = find_spec("open_clip")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'open_clip'. Install open_clip_torch")
    symbols = sorted(pre_tokenizers.ByteLevel.alphabet())
    symbols += [f"{symbol}</w>" for symbol in symbols]
    path = Path(package.origin).with_name("bpe_simple_vocab_16e6.txt.gz")
    with gzip.open(path, "rt", encoding="utf-8") as file:
        pairs = map(str.split, islice(file, 1, 1 + _START - len(symbols)))  # the first line is a heading
        merges = [(first, second) for first, second in pairs]
    symbols += [first + second for first, second in merges]
    vocabulary = {symbol: index for index, symbol in enumerate(symbols)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, end_of_word_suffix="</w>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_WORD), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer

"""Encoders for tests: the published ones where they can be had, and tiny ones with random weights."""

import json

import pytest

from extractors.encoders.files import find_files
from extractors.support.errors import InputError

WORDS = ["<pad>", "<unk>", "<s>", "</s>", "a", "red", "green", "blue", "picture", "dog"]


def require_encoder(name):
    """Return the files of a published encoder. Skips the test if they cannot be had."""
    try:
        return find_files(name)
    except InputError as error:
        pytest.skip(f"needs the encoder {name}: {str(error).partition('. ')[0]}")


def write_tiny_open_clip(folder, seed=0, **text_settings):
    """Random weights, for 32 x 32 pictures, 16 tokens and a width of 24."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 32, "layers": 2, "width": 64, "patch_size": 16},
        "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 2}
        | text_settings,
    }
    folder.mkdir(parents=True)
    torch.manual_seed(seed)
    network = open_clip.CustomTextCLIP if text_settings else open_clip.CLIP
    save_file(network(**config).state_dict(), folder / "open_clip_model.safetensors")
    config |= {"custom_text": True} if text_settings else {}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    if "hf_tokenizer_name" in text_settings:
        tiny_tokenizer().save_pretrained(folder)
    return folder


def write_tiny_transformers(folder, max_shard_size="1GB", vocabulary_size=None):
    """A CLIP with random weights, of the same sizes as `write_tiny_open_clip` makes."""
    import torch
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": vocabulary_size or len(WORDS), "max_position_embeddings": 16}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    pictures = {"image_size": 32, "patch_size": 16}
    torch.manual_seed(0)
    model = CLIPModel(CLIPConfig(text_config=sizes | text, vision_config=sizes | pictures, projection_dim=24))
    model.save_pretrained(folder, max_shard_size=max_shard_size)
    CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return folder


def tiny_tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 2), ("</s>", 3)]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )

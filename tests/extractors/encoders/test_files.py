"""Finding an encoder's files, with and without a network."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from extractors.encoders import ENCODERS, Encoder, find_encoder
from extractors.encoders.files import find_files, identity
from extractors.encoders.text import SentenceEmbedder
from extractors.support.errors import InputError
from tests.extractors.encoders.models import require_encoder, write_tiny_open_clip


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """No network, and an empty cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def test_names(tmp_path):
    hub_name = ENCODERS["clip"].hub_name
    for name in ("clip", "CLIP", "encoder:clip", hub_name, f"hf-hub:{hub_name}"):
        assert find_encoder(name) is ENCODERS["clip"] and identity(name) == "clip"
    assert identity("some/model") == "some/model"
    assert find_encoder(str(tmp_path)) == Encoder(folder=tmp_path)
    with pytest.raises(InputError, match="Did you mean siglip"):
        find_encoder("siglp")
    with pytest.raises(InputError, match="no such folder"):
        find_encoder(str(tmp_path / "absent"))


@pytest.mark.parametrize("name", ENCODERS)
def test_following_the_offline_advice_works(name, tmp_path, request):
    published = require_encoder(name).folder
    request.getfixturevalue("offline")
    with pytest.raises(InputError, match="--weights FOLDER") as refusal:
        SentenceEmbedder(name)
    addresses = re.findall(
        rf"huggingface.co/{ENCODERS[name].hub_name}/resolve/main/(\S+)", str(refusal.value)
    )
    for file in addresses:
        (tmp_path / file).symlink_to(published / file)
    assert SentenceEmbedder(name, tmp_path).embed(["a dog"]).any()
    assert identity(name, tmp_path) == name


def test_the_identity_of_a_folder_follows_its_contents(tmp_path):
    folder = write_tiny_open_clip(tmp_path / "model")
    first = identity(str(folder))
    copy = shutil.copytree(folder, tmp_path / "copy")
    renamed = (copy / "open_clip_model.safetensors").rename(copy / "mine.safetensors")
    assert identity("clip", renamed) == first != "clip"
    assert identity(str(write_tiny_open_clip(tmp_path / "other", seed=1))) != first
    config = folder / "open_clip_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"preprocess_cfg": {"mean": [0, 0, 0]}}))
    assert identity(str(folder)) != first


def test_pickled_weights_are_refused(tmp_path):
    folder = write_tiny_open_clip(tmp_path / "model")
    pickled = (folder / "open_clip_model.safetensors").rename(folder / "open_clip_pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no open_clip_model\.safetensors"):
        find_files("clip", folder)
    with pytest.raises(InputError, match=r"must be a \.safetensors file"):
        find_files("clip", pickled)


def test_only_needed_files_are_downloaded_and_only_once(tmp_path, offline, monkeypatch):
    from huggingface_hub import ModelInfo

    published = write_tiny_open_clip(tmp_path / "published")
    (published / "open_clip_pytorch_model.bin").touch()
    cached, asked = tmp_path / "cache/models--some--model", []
    (cached / "snapshots/abc").mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")

    def model_info(name, timeout):
        asked.append(name)
        return ModelInfo(id=name, siblings=[{"rfilename": path.name} for path in published.iterdir()])

    def download(name, file):
        asked.append(file)
        return shutil.copy(published / file, cached / "snapshots/abc")

    monkeypatch.setattr("huggingface_hub.model_info", model_info)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert find_files("some/model") == find_files("some/model")
    assert asked == ["some/model", "open_clip_config.json", "open_clip_model.safetensors"]


def test_a_hub_that_lacks_the_model_is_asked_once(tmp_path, server):
    program = "from extractors.encoders.files import find_files; find_files('some/model')"
    settings = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    settings |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
    result = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | settings, capture_output=True, text=True
    )
    assert (
        "Cannot download some/model (HTTP 404" in result.stderr and "hf download some/model" in result.stderr
    )
    assert server.requests.count("/api/models/some/model") == 1

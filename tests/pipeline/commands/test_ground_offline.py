"""A bundle whose backbone has default weights, on a machine that cannot download them."""

import re
import shutil
from dataclasses import replace

import pytest
import timm
import torch
import torchvision

import tasks
from extractors.backbones import BACKBONES
from extractors.support.checksums import sha256
from tests.extractors.encoders.models import write_tiny_open_clip
from tests.helpers import TINY, write_vectors, write_video_folder


def train(folder, **settings):
    """Return a run's folder, and a video to ask it about."""
    names = tasks.EvaluateSpanChain.get_param_names()
    settings |= {name: value for name, value in TINY.items() if name in names} | {"epochs": 1}
    run = tasks.run("EvaluateSpanChain", dataset=write_video_folder(folder / "set"), store="made", **settings)
    return run["path"], folder / "set/videos/000.mp4"


@pytest.mark.parametrize("backbone", ["c3d", "resnet152"])
def test_a_fetched_checkpoint_can_be_given(command, server, tmp_path, monkeypatch, random_c3d, backbone):
    published = server.root / "published.pth"  # random weights stand in for the published ones
    c3d = {re.sub(r"^(conv\w+)", r"\1.conv", name): weight for name, weight in random_c3d.items()}
    torch.save(c3d if backbone == "c3d" else torchvision.models.resnet152().state_dict(), published)
    url = f"{server.url}/{published.name}"
    entry = replace(BACKBONES[backbone], url=url, sha256_prefix=sha256(published)[:8])
    monkeypatch.setattr("extractors.video_encoder.find_backbone", lambda _: entry)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    asked = ("ground", *train(tmp_path, backbone=backbone, glove=write_vectors(tmp_path / "v.txt")), "gold")
    published.rename("fetched.pth")
    shutil.rmtree("torch")

    advice = command(*asked, status=1).err
    assert url in advice and "--weights" in advice
    assert "not the backbone weights" in command(*asked, "--weights", "v.txt", status=1).err
    assert "gold" in command(*asked, "--weights", "fetched.pth").out


def test_a_timm_file_can_be_given_and_its_features_are_cached_apart(command, tmp_path, monkeypatch):
    create, network = timm.create_model, timm.create_model("test_resnet", num_classes=0)
    torch.save(network.state_dict(), "fetched.pth")
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: network)
    model, video = train(tmp_path, backbone="timm:test_resnet", glove=write_vectors(tmp_path / "v.txt"))

    def create_offline(name, pretrained=False, **options):
        if pretrained:
            raise ConnectionError
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", create_offline)
    assert "gold" in command("ground", model, video, "gold", "--weights", "fetched.pth").out
    assert "--weights" in command("ground", model, video, "gold", status=1).err


def test_an_encoders_folder_can_be_given(command, tmp_path):
    asked = ("ground", *train(tmp_path, encoder=write_tiny_open_clip(tmp_path / "encoder")), "a dog")
    (tmp_path / "encoder").rename("fetched")
    assert "--weights FOLDER" in command(*asked, status=1).err
    assert "a dog" in command(*asked, "--weights", "fetched").out

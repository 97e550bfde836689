import threading

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from extractors.backbones.c3d import C3D, CONVOLUTIONS, MMACTION2
from extractors.backbones.convolutions import Winograd
from extractors.config import ExtractConfig
from extractors.engine import Job, extract
from extractors.support.devices import has_bf16, has_int8, pick_device, pick_dtype
from extractors.support.errors import InputError
from extractors.video.timeline import plan_clips
from tests.helpers import numbered

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def network(state, layer="fc6", device=CPU, dtype=torch.float32):
    return C3D(dict(state), MMACTION2, layer).place(device, dtype)


def pixels(frames=16, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, (1, frames, 112, 112, 3), np.uint8))


def error(values, truth):
    return float(np.linalg.norm(np.asarray(values) - np.asarray(truth)) / np.linalg.norm(truth))


def textbook_fc6(state, x):
    """C3D as the ports write it, on normalised [B, 3, 16, 112, 112]."""
    for name in CONVOLUTIONS:
        x = F.conv3d(x, state[f"{name}.weight"], state[f"{name}.bias"], padding=1).relu()
        if name not in ("conv3a", "conv4a", "conv5a"):
            window, padding = (1, 2, 2) if name == "conv1a" else 2, (0, 1, 1) if name == "conv5b" else 0
            x = F.max_pool3d(x, window, padding=padding)
    return F.linear(x.flatten(1), state["fc6.weight"], state["fc6.bias"]).relu()


@pytest.mark.parametrize("layer", ["fc6", "fc7"])
@pytest.mark.parametrize("device", DEVICES)
def test_matches_mmaction2(reference, random_c3d, layer, device):
    normalised = np.random.RandomState(1).randint(0, 256, (2, 3, 16, 112, 112)) - 128
    clips = torch.from_numpy(normalised).permute(0, 2, 3, 4, 1) + torch.tensor([104, 117, 128])
    truth = np.load(reference / "data/reference/c3d_mmaction2.npz")[layer]
    assert error(network(random_c3d, layer, pick_device(device))(clips.to(device), 2).cpu(), truth) < 1e-4


@pytest.mark.parametrize("kind", ["mmaction2", "caffe"])
def test_each_checkpoint_brings_its_preprocessing(tmp_path, random_c3d, kind):
    clips, path = pixels(), tmp_path / "weights"
    if kind == "mmaction2":
        saved = {(k.replace(".", ".conv.") if "conv" in k else k): v for k, v in random_c3d.items()}
        torch.save({"state_dict": {f"backbone.{k}": v for k, v in saved.items()}, "meta": {}}, path)
        normalised, size = clips - torch.tensor([104.0, 117, 128]), (228, 128)
    else:
        saved = {k.replace("1a", "1").replace("2a", "2"): v for k, v in random_c3d.items()}
        torch.save(saved | {"fc8.bias": torch.zeros(487)}, path, _use_new_zipfile_serialization=False)
        normalised, size = clips[..., [2, 1, 0]] - torch.tensor([90.25, 97.66, 101.41]), (171, 128)
    loaded = C3D.build("c3d", ExtractConfig(), path).place(CPU, torch.float32)
    assert error(loaded(clips, 1), textbook_fc6(random_c3d, normalised.permute(0, 4, 1, 2, 3))) < 1e-4
    assert loaded.geometry.resized(1920, 1080) == size


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_wrong_checkpoints_are_named_and_run_no_code(tmp_path):
    path, marker = tmp_path / "w.pth", tmp_path / "ran"
    for content, cause in [
        ({"a": torch.zeros(1)}, "not a C3D"),
        ([1], "not a state"),
        (Payload(marker), "plain"),
    ]:
        torch.save(content, path)
        with pytest.raises(InputError, match=f"w.pth: .*{cause}"):
            C3D.build("c3d", ExtractConfig(), path)
    path.write_text("<html>")
    with pytest.raises(InputError, match=r"w.pth: is a web page"):
        C3D.build("c3d", ExtractConfig(), path)
    path.write_text("weights")
    with pytest.raises(InputError, match="not a PyTorch checkpoint"):
        C3D.build("c3d", ExtractConfig(), path)
    assert not marker.exists()


@pytest.mark.parametrize("frames", [1, 5, 20])
def test_any_clip_length_sees_its_last_frame(random_c3d, frames):
    clips, c3d = pixels(frames), network(random_c3d)
    before = c3d(clips, 1)
    clips[0, -1] = 0
    assert before.shape == (1, 4096) and error(c3d(clips, 1), before) > 0.01


@pytest.mark.parametrize("device", DEVICES)
def test_default_precision_is_near_float32(random_c3d, device):
    device, clips = pick_device(device), pixels()
    tuned = network(random_c3d, device=device, dtype=pick_dtype("auto", device))
    assert (tuned.dense[0].weight.dtype == torch.bfloat16) == has_bf16(device)
    assert error(tuned(clips.to(device), 1).cpu(), network(random_c3d)(clips, 1)) < 0.01


@pytest.mark.parametrize("frames", [1, 2, 5, 8])
def test_winograd_equals_a_plain_convolution(frames):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, frames, 5, 6, 4), torch.randn(7, 4, 3, 3, 3), torch.randn(7)
    expected = F.conv3d(x.movedim(-1, 1), weight, bias, padding=1).movedim(1, -1)
    torch.testing.assert_close(Winograd(weight, bias, torch.float32)(x), expected, atol=1e-4, rtol=0)


@pytest.mark.skipif(not has_int8(CPU), reason="no VNNI")
def test_int8_is_near_float32_whatever_else_is_in_the_batch(random_c3d):
    clips, int8 = torch.cat([pixels(), pixels(seed=1) // 8]), network(random_c3d, dtype=torch.int8)
    together = int8(clips, 2)
    assert 0.005 < error(together, network(random_c3d)(clips, 2)) < 0.05
    assert torch.equal(int8(clips.flip(0), 1)[0], together[1])


def job(first, frames, stride=2, fail_at=None):
    def read(positions):
        for position in positions:
            if position == fail_at:
                raise InputError("broken")
            yield numbered(first + position, 112, 112)

    return Job(str(first), *plan_clips(np.arange(frames), frames, 2, stride), frames, read)


@pytest.mark.parametrize("device", DEVICES)
def test_a_feature_does_not_depend_on_its_batch(random_c3d, device):
    device = pick_device(device)
    c3d, sizes = network(random_c3d, "fc7", device, pick_dtype("auto", device)), []
    jobs = [job(0, 10), job(50, 8, fail_at=5), job(100, 7)]
    together = {done.name: clips for done, clips in extract(c3d, jobs, device, sizes.append)}
    [(_, alone)] = extract(c3d, [job(100, 7)], device, int)
    np.testing.assert_array_equal(together["100"].values, alone.values)
    assert str(together["50"]) == "broken" and len(together["0"].values) == 5
    assert max(sizes) > 5  # more than any one video has


@pytest.mark.parametrize("stride", [1, 2, 5])
def test_clips_hold_the_planned_frames(stride):
    planned = job(0, 12, stride)
    for positions, clip in zip(planned.positions, planned.clips(), strict=True):
        np.testing.assert_array_equal(clip, [numbered(p, 112, 112) for p in positions])


def test_running_out_of_memory_shrinks_the_batch():
    def fitting(most):
        def backbone(clips, count):
            if len(clips) > most:
                raise torch.OutOfMemoryError
            return clips[:count].flatten(1).float()[:, ::999]

        return [clips.values for _, clips in extract(backbone, [job(0, 22), job(30, 10)], CPU, int)]

    for small, whole in zip(fitting(3), fitting(8), strict=True):
        np.testing.assert_array_equal(small, whole)
    with pytest.raises(InputError, match="too little free memory for one clip"):
        fitting(0)


def test_a_failure_leaves_no_reader_behind():
    def fail(clips, count):
        raise MemoryError

    before = set(threading.enumerate())
    with pytest.raises(MemoryError):
        list(extract(fail, [job(0, 200)], CPU, int))
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("name", ["gpu", "cuda:99"])
def test_unusable_device_is_refused(name):
    with pytest.raises(InputError, match=name):
        pick_device(name)

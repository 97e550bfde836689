"""GPUs and other systems, as stand-ins. One test uses a real Apple GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from extractors.backbones.frames import ResNet152
from extractors.config import ExtractConfig
from extractors.engine import Job, extract
from extractors.support import devices, shutdown
from extractors.support.errors import InputError
from extractors.video.timeline import plan_clips
from pipeline.execution.devices import free_gpu

CPU, ROOMY, CROWDED = torch.device("cpu"), 20 << 30, 100 << 20
NO_CODE = torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nHint")
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old")
NO_CONTEXT = torch.AcceleratorError("CUDA error: out of memory")


@pytest.fixture
def gpus(monkeypatch):
    """For each GPU, its free bytes or the error that it raises."""
    states = []

    def try_gpu(number):
        if isinstance(states[number], Exception):
            raise states[number]
        return states[number]

    monkeypatch.setattr(devices, "_try_gpu", try_gpu)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(states))
    return states


@pytest.mark.parametrize(
    "states, name, chosen",
    [
        ([ROOMY, ROOMY], "auto", 0),
        ([NO_CONTEXT, CROWDED, NO_CODE, ROOMY], "auto", 3),
        ([NO_CODE, NO_CONTEXT], "cuda", 1),
        ([CROWDED, ROOMY], "cuda:0", 0),
    ],
)
def test_a_gpu_that_works_and_has_room_is_preferred(gpus, states, name, chosen):
    gpus += states
    assert devices.pick_device(name) == torch.device("cuda", chosen)
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("error, cause", [(NO_CODE, "no kernel image"), (OLD_DRIVER, "too old")])
def test_a_gpu_that_torch_cannot_use_is_explained(gpus, capsys, error, cause):
    gpus.append(error)
    assert devices.pick_device("auto") == CPU and cause in capsys.readouterr().err
    with pytest.raises(InputError, match=f"--device cuda: .*{cause}.*pytorch.org"):
        devices.pick_device("cuda")


def test_a_task_passes_over_a_gpu_that_another_user_has_filled(gpus, tmp_path):
    gpus += [NO_CONTEXT, ROOMY]
    with free_gpu(tmp_path, ["a", "b"], devices.gpu_problem) as first:
        gpus[0] = ROOMY
        with free_gpu(tmp_path, ["a", "b"], devices.gpu_problem) as second:
            assert (first, second) == (1, 0)


def test_only_a_lack_of_memory_is_reported_as_one():
    with pytest.raises(InputError, match="ran out of memory"), devices.using_device(CPU, 1):
        raise NO_CONTEXT
    with pytest.raises(RuntimeError, match="too old"), devices.using_device(CPU, 1):
        raise OLD_DRIVER


def test_apples_gpu_is_given_only_to_work_that_can_use_it(gpus, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    chosen = [devices.pick_device(name, mps).type for mps in (True, False) for name in ("auto", "mps", "cpu")]
    assert chosen == ["mps", "mps", "cpu", "cpu", "cpu", "cpu"]
    assert devices.pick_dtype("auto", torch.device("mps")) == torch.float32
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(InputError, match="no Apple GPU"):
        devices.pick_device("mps")


@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no GPU of Apple's")
def test_mps_gives_the_features_of_the_cpu():
    frames = np.random.default_rng(0).integers(256, size=(3, 224, 224, 3), dtype=np.uint8)
    job, features = Job("a", *plan_clips(np.arange(3), 3, 1, 1), 3, lambda _: iter(frames)), []
    for device in (CPU, torch.device("mps")):
        backbone = ResNet152.build("resnet152", ExtractConfig(), None).place(device, torch.float32)
        features += [clips.values for _, clips in extract(backbone, [job], device)]
    np.testing.assert_allclose(*features, atol=1e-3)


def test_on_windows_a_decoder_watches_the_process_that_it_was_told_of(monkeypatch):
    ended = set()
    api = SimpleNamespace(
        SYNCHRONIZE=0x100000,
        WAIT_OBJECT_0=0,
        OpenProcess=lambda access, inherit, pid: pid,
        WaitForSingleObject=lambda handle, milliseconds: 0 if handle in ended else 258,
    )
    monkeypatch.setitem(sys.modules, "_winapi", api)
    monkeypatch.setattr(shutdown, "sys", SimpleNamespace(platform="win32"))
    is_gone = shutdown._parent_is_gone(-5)  # not this process's parent, as with a launcher between them
    assert not is_gone()
    ended.add(-5)
    assert is_gone()

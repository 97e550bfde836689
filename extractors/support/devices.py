"""Chooses the device that torch runs on, and the precision of its arithmetic."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from extractors.support.errors import InputError


def pick_device(name: str) -> torch.device:
    """Return the device that `--device` names. "auto" is a GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not {name!r}")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: torch sees {torch.cuda.device_count()} CUDA devices here")
    if device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # TF32 would keep only 10 bits of a float32
    return device


def gpu_ids() -> list[str]:
    """Return the UUID of each GPU. Unlike an index, a UUID means the same GPU in every process."""
    return [str(torch.cuda.get_device_properties(n).uuid) for n in range(torch.cuda.device_count())]


@contextmanager
def using_device(device: torch.device, share: float) -> Iterator[None]:
    """Run the block on a device with a `share` of the cores, and free the GPU's memory afterwards."""
    all_threads = torch.get_num_threads()
    on_gpu = device.type == "cuda"
    if share < 1:
        torch.set_num_threads(max(1, int(all_threads * share + 1e-6)))
    try:
        with torch.cuda.device(device) if on_gpu else nullcontext():
            yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"{device} ran out of memory. Try a smaller --batch-size or --max-sentences"
        ) from error
    finally:
        if share < 1:
            torch.set_num_threads(all_threads)
        if on_gpu:
            torch.cuda.empty_cache()


def has_bf16(device: torch.device) -> bool:
    """Return whether the hardware supports bf16. Emulated bf16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def has_int8(device: torch.device) -> bool:
    """Return whether the device is a CPU with VNNI.

    Without VNNI, oneDNN's sums of 8-bit products saturate, which gives wrong features.
    """
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported()


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Return the type that `--precision` names. "auto" is bf16 if the hardware supports it."""
    if precision == "int8":
        if not has_int8(device):
            raise InputError("--precision int8 needs --device cpu, and a CPU with AVX-512 VNNI")
        return torch.int8
    bf16 = has_bf16(device) if precision == "auto" else precision == "bf16"
    return torch.bfloat16 if bf16 else torch.float32


def release_memory() -> None:
    """Give freed memory back to the system. Batches of changing shapes leave holes in glibc's heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

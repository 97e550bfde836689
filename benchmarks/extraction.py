"""Clips a second from raw video to C3D features: ExtractFeatures against a plain float32 decord loop.

    python benchmarks/extraction.py FOLDER_OF_VIDEOS [--rounds 3]

Both use the same random weights, which cost as much to run as trained ones. Needs the decord extra.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import decord
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from extractors.backbones.c3d import CONVOLUTIONS, MMACTION2, random_state
from extractors.devices import pick_device
from pipeline.plan import Plan
from pipeline.stages.decode import decode_videos
from pipeline.stages.feature_io import read_features
from pipeline.stages.features import extract_features


def plain_loop(videos: list[Path], weights: Path, batch: int) -> np.ndarray:
    """What people write: decord, resize, crop, and the textbook network in float32."""
    state, layers = torch.load(weights), list[nn.Module]()
    for name, (inputs, outputs, pool) in CONVOLUTIONS.items():
        layers += [nn.Conv3d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True)]
        layers[-2].load_state_dict({part: state[f"{name}.conv.{part}"] for part in ("weight", "bias")})
        layers += [nn.MaxPool3d(pool, padding=(0, 1, 1) if name == "conv5b" else 0)] if pool else []
    dense = nn.Linear(8192, 4096)
    dense.load_state_dict({part: state[f"fc6.{part}"] for part in ("weight", "bias")})
    device, rows = pick_device("auto"), []
    network = nn.Sequential(*layers, nn.Flatten(), dense, nn.ReLU()).to(device).eval()
    for video in videos:
        reader = decord.VideoReader(str(video))
        starts = [*range(0, len(reader) - 16, 16), len(reader) - 16]
        for first in range(0, len(starts), batch):
            numbers = [start + i for start in starts[first : first + batch] for i in range(16)]
            frames = torch.from_numpy(reader.get_batch(numbers).asnumpy()).permute(0, 3, 1, 2)
            width, height = MMACTION2.geometry.resized(frames.shape[3], frames.shape[2])
            top, left = (height - 112) // 2, (width - 112) // 2
            small = F.interpolate(frames, (height, width), mode="bilinear")[
                ..., top : top + 112, left : left + 112
            ]
            clips = (
                (small - torch.tensor(MMACTION2.mean)[:, None, None]).unflatten(0, (-1, 16)).transpose(1, 2)
            )
            with torch.inference_mode():
                rows.append(network(clips.float().contiguous().to(device)).cpu())
    return torch.cat(rows).numpy()


def stages(dataset: Path, weights: Path, precision: str = "auto") -> np.ndarray:
    """Hashing, timelines, loading the weights, extraction and writing, into an empty store."""
    with tempfile.TemporaryDirectory() as store:
        plan = Plan({"dataset": dataset, "store": store, "weights": weights, "precision": precision})
        decode_videos(plan)
        extract_features(plan)
        return np.concatenate([read_features(plan.features[video]).values for video in plan.features.items])


def command(dataset: Path, weights: Path) -> None:
    """The same, with the start of Python and the import of torch."""
    with tempfile.TemporaryDirectory() as store:
        flags = ["--dataset", str(dataset), "--store", store, "--weights", str(weights)]
        luigi = [sys.executable, "-m", "luigi", "--module", "tasks", "ExtractFeatures"]
        subprocess.run(luigi + flags, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        dataset, weights = Path(scratch), Path(scratch, "weights.pth")
        (dataset / "videos").symlink_to(arguments.videos.resolve())
        torch.save(
            {k.replace(".", ".conv.") if "conv" in k else k: v for k, v in random_state().items()}, weights
        )
        videos = sorted(arguments.videos.iterdir())
        contenders = {
            "plain loop, batch 1": lambda: plain_loop(videos, weights, 1),
            "plain loop, batch 8": lambda: plain_loop(videos, weights, 8),
            "paraground stages": lambda: stages(dataset, weights),
            "paraground command": lambda: command(dataset, weights),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(arguments.rounds):  # in turn, so that a slow spell hits all alike
            for name, run in contenders.items():
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
        tuned, exact = stages(dataset, weights), stages(dataset, weights, "float32")
    rates = {name: len(tuned) / statistics.median(times) for name, times in seconds.items()}
    plain = max(rate for name, rate in rates.items() if name.startswith("plain"))
    print(f"{len(tuned)} clips on {pick_device('auto')}, {torch.get_num_threads()} threads, random weights")
    for name, rate in rates.items():
        print(f"{name:22}{rate:8.2f} clips/s {rate / plain:6.2f}x")
    print(f"Relative L2 error against float32: {np.linalg.norm(tuned - exact) / np.linalg.norm(exact):.2%}")


if __name__ == "__main__":
    main()

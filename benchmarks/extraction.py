"""C3D from raw video, in clips a second, against a plain float32 decord loop at its better batch size."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.inputs import write_video
from benchmarks.measure import Options, matrix_rate, race, seconds, task
from benchmarks.network import FLOP, PRECISIONS, textbook
from extractors.backbones.c3d import MMACTION2, random_state
from extractors.video.pyav_reader import probe, read_frames
from pipeline.plans.context import Context
from pipeline.plans.features import ExtractionPlan, plan_features
from pipeline.stages.decode import decode_videos
from pipeline.stages.feature_io import read_features
from pipeline.stages.features import collect_features, extract_features


def plain_loop(videos: list[Path], network: Callable[[Tensor], Tensor], batch: int) -> None:
    import decord

    for video in videos:
        reader = decord.VideoReader(str(video))
        starts = [*range(0, len(reader) - 16, 16), len(reader) - 16]
        for first in range(0, len(starts), batch):
            numbers = [start + i for start in starts[first : first + batch] for i in range(16)]
            frames = torch.from_numpy(reader.get_batch(numbers).asnumpy()).permute(0, 3, 1, 2)
            width, height = MMACTION2.geometry.resized(frames.shape[3], frames.shape[2])
            top, left = (height - 112) // 2, (width - 112) // 2
            small = F.interpolate(frames, (height, width), mode="bilinear")
            network(
                small[..., top : top + 112, left : left + 112].movedim(1, -1).unflatten(0, (-1, 16))
            ).cpu()


def decode(videos: list[Path]) -> None:
    for video in videos:
        timeline = probe(video)
        for _ in read_frames(video, timeline, np.arange(len(timeline.times)), MMACTION2.geometry):
            pass


def write_weights(path: Path, state: dict[str, Tensor]) -> Path:
    """Save C3D's weights under mmaction2's names."""
    torch.save({k.replace(".", ".conv.") if "conv" in k else k: v for k, v in state.items()}, path)
    return path


def run(options: Options) -> Iterator[str]:
    state, store = random_state(), options.scratch / "store"
    weights = write_weights(options.scratch / "weights.pth", state)
    small, large = options.scratch / "small", options.scratch / "large"
    if options.videos:
        shutil.copytree(options.videos, small / "videos")
    else:
        for n in range(4):
            write_video(small / f"videos/{n}.mp4", 272, seed=n)
    features = {}

    def stages(precision: str) -> None:
        """Hashing, timelines, loading the weights, extraction and writing, into an empty store."""
        plan = plan_features(
            Context({"dataset": small, "store": store, "weights": weights, "precision": precision})
        )
        assert isinstance(plan, ExtractionPlan)
        decode_videos(plan)
        extract_features(plan)
        collect_features(plan)
        features[precision] = np.concatenate([read_features(plan.files[v]).values for v in plan.files.items])
        shutil.rmtree(store)

    videos, network = sorted((small / "videos").iterdir()), textbook(state)
    contenders = {f"plain, batch {batch}": partial(plain_loop, videos, network, batch) for batch in (1, 8)}
    times = race({**contenders, **{f"stages, {p}": partial(stages, p) for p in PRECISIONS}}, options.rounds)
    stages("float32")
    exact, plain = features["float32"], min(times[name] for name in contenders)

    def row(name: str, time: float, clips: int = len(exact)) -> str:
        rate = clips / time
        ratio, share = rate * plain / len(exact), rate * FLOP / matrix_rate()
        return f"{name:28}{clips:5} clips {rate:7.1f} {ratio:5.1f}x {share:5.0%}"

    yield from (row(name, time) for name, time in times.items())
    each = round(len(exact) / 4)
    for n in range(40):
        write_video(large / f"videos/{n}.mp4", 16 * each, seed=n)
    for precision in PRECISIONS:
        for dataset, clips in ((small, len(exact)), (large, 40 * each)):
            usage = task(
                "ExtractFeatures", dataset=dataset, store=store, weights=weights, precision=precision
            )
            shutil.rmtree(store)
            yield f"{row(f'luigi command, {precision}', usage.seconds, clips)} {usage.gigabytes:5.2f} GB"
    yield f"Decoding alone, on one core: {len(exact) / seconds(partial(decode, videos)):.0f} clips a second"
    for precision in PRECISIONS:
        ours, truth = (torch.from_numpy(own - exact.mean(0)) for own in (features[precision], exact))
        error = np.linalg.norm(features[precision] - exact) / np.linalg.norm(exact)
        cosine = float(F.cosine_similarity(ours, truth).min())
        yield f"{precision} against float32: {error:.2%} relative L2, least centred cosine {cosine:.4f}"

"""C3D from 1080p video: the whole command, against a plain float32 decord loop at its better batch size."""

import shutil
from collections.abc import Iterator
from functools import partial

from benchmarks.extraction import plain_loop, write_weights
from benchmarks.inputs import HD, write_video
from benchmarks.measure import Options, race, task
from benchmarks.network import textbook
from extractors.backbones.c3d import random_state
from extractors.video.pyav_reader import probe


def run(options: Options) -> Iterator[str]:
    dataset, store, state = options.scratch / "set", options.scratch / "store", random_state()
    weights, network = write_weights(options.scratch / "weights.pth", state), textbook(state)
    if options.videos:
        shutil.copytree(options.videos, dataset / "videos")
    else:
        write_video(dataset / "videos/0.mp4", 1800, HD)
    videos = sorted((dataset / "videos").iterdir())
    write_video(sample := options.scratch / "sample.mp4", 128, HD)
    trials = race({batch: partial(plain_loop, [sample], network, batch) for batch in (8, 1)}, 1)
    batch = min(trials, key=lambda size: trials[size])

    def ours() -> None:
        task("ExtractFeatures", dataset=dataset, store=store, weights=weights)
        shutil.rmtree(store)

    plain = f"plain, batch {batch}"
    times = race({plain: partial(plain_loop, videos, network, batch), "luigi command": ours}, options.rounds)
    clips = sum(-(-len(probe(video).times) // 16) for video in videos)
    for name, time in times.items():
        yield f"{name:28}{clips:5} clips {clips / time:7.1f} a second {times[plain] / time:5.1f}x"

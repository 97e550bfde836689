"""Memory of ExtractFeatures on one minute and on two hours of video, with C3D clips of one frame each."""

from collections.abc import Iterator

from benchmarks.inputs import write_video
from benchmarks.measure import Options, task


def run(options: Options) -> Iterator[str]:
    for minutes in (1, 120):
        folder = options.scratch / str(minutes)
        write_video(folder / "videos/a.mp4", minutes * 60 * 30, (64, 48))
        settings = {"weights": "random", "clip_length": 1, "stride": 16}
        usage = task("ExtractFeatures", dataset=folder, store=folder / "store", **settings)
        yield f"{minutes:4} min {usage}"

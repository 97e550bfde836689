"""ExtractFeatures on a video of one minute and of two hours. One C3D clip in 128 is taken, to save time."""

from collections.abc import Iterator

from benchmarks.inputs import write_video
from benchmarks.measure import Options, task


def run(options: Options) -> Iterator[str]:
    for minutes in (1, 120):
        folder = options.scratch / str(minutes)
        write_video(folder / "videos/a.mp4", minutes * 60 * 30, (64, 48))
        usage = task(
            "ExtractFeatures", dataset=folder, store=folder / "store", weights="random", stride=16 * 128
        )
        yield f"{minutes:4} min {usage}"

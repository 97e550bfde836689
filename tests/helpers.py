"""Generated inputs that several test modules share."""

import json
from fractions import Fraction
from itertools import pairwise

import h5py
import numpy as np
import pytest
import torch

from pipeline.csv_files import format_table
from pipeline.plans.context import Context
from pipeline.plans.run import RunPlan

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
BITS = 8
WORDS = ("red", "green", "blue", "pink", "grey", "gold")
TINY = {"hidden": 16, "heads": 2, "feedforward": 16, "epochs": 1, "min_epoch_steps": 1}


def numbered(number, width=128, height=96):
    """A frame that shows its number as bars, above a red strip that shows which way is up."""
    frame = np.zeros((height, width, 3), np.uint8)
    frame[: height // 2] = (number >> (np.arange(width) * BITS // width) & 1)[:, None] * 255
    frame[height // 2 :, :, 0] = 255
    return frame


def number_of(frame, bits=BITS):
    height, width, _ = frame.shape
    red, _, blue = frame[height * 7 // 8, width // 2]
    assert red > 180 and blue < 70, "the frame is not upright RGB"
    return sum(int(frame[height // 4, int((b + 0.5) * width / bits), 1] > 127) << b for b in range(bits))


def write_video(path, numbers, codec="libx264", rate=30, shift=0, rotation=0, muxer=None):
    """Frame n is shown at (n + shift) / rate."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, Fraction(rate).limit_denominator(1000))
        stream.codec_context.width, stream.codec_context.height = (96, 128) if rotation % 180 else (128, 96)
        stream.codec_context.gop_size = 12
        if codec in ("libx264", "mpeg4"):
            stream.codec_context.max_b_frames = 2
        if rotation:
            stream.set_display_rotation(rotation)
        for number in numbers:
            pixels = np.ascontiguousarray(np.rot90(numbered(number), -rotation // 90))
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts = number + shift
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_vectors(path):
    rows = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    path.write_text("".join(f"{w} {' '.join(f'{x:.3f}' for x in row)}\n" for w, row in zip(WORDS, rows)))
    return path


def story(rng, width):
    """Twelve seconds in which three of WORDS happen in turn. Returns features, sentences and spans."""
    edges = [0, *np.sort(rng.choice(np.arange(2, 11, 2), 2, replace=False)).tolist(), 12]
    chosen = rng.choice(len(WORDS), 3, replace=False)
    values = np.eye(len(WORDS), width)[np.repeat(chosen, np.diff(edges))]
    values += rng.normal(scale=0.05, size=values.shape)
    return values.astype("f4"), [WORDS[i] for i in chosen], list(pairwise(edges))


def write_feature_folder(folder, width=16, simulated=False):
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    with h5py.File(folder / "features.h5", "w") as features:
        if simulated:
            features.attrs["simulated"] = True
        for split, count in (("train", 10), ("val", 3), ("test", 4)):
            entries = {}
            for name in (f"{split}{n}" for n in range(count)):
                features[name], sentences, spans = story(rng, width)
                entries[name] = {"duration": 12, "sentences": sentences, "timestamps": spans}
            (folder / f"{split}.json").write_text(json.dumps(entries))
    return folder


def write_video_folder(folder, first=0):
    rows = ["video,split,start,end,sentence"]
    for n, split in enumerate(["train", "train", "val", "test"]):
        start = first + 10 * n
        write_video(folder / "videos" / f"{n:03d}.mp4", range(start, start + 4), rate=2)
        rows += [f"{n:03d}.mp4,{split},0,1,{WORDS[(n + first) % 6]}", f"{n:03d}.mp4,{split},1,2,gold"]
    (folder / "annotations.csv").write_text("\n".join(rows) + "\n")
    return folder


HOSTILE = '=red --> </script><script>window.hacked = 1</script> <img src=x onerror="window.hacked = 1"> &amp;'


def write_footage(folder):
    """Eight videos of three colours each. "gold" has a vector, but is in no sentence."""
    import av

    colours = {"red": (220, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 220), "pink": (250, 150, 200)}
    rng, rows = np.random.default_rng(0), []
    (folder / "videos").mkdir(parents=True)
    for n, split in enumerate(["train"] * 4 + ["val"] * 2 + ["test"] * 2):
        with av.open(str(folder / "videos" / f"take #{n}.mp4"), "w") as container:
            stream, start = container.add_stream("libx264", 3), 0
            stream.codec_context.width, stream.codec_context.height = 64, 48
            for word in rng.permutation(list(colours))[:3]:
                seconds, picture = int(rng.integers(2, 5)), np.full((48, 64, 3), colours[word], np.uint8)
                for _ in range(3 * seconds):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
                rows.append(
                    (f"take #{n}", split, start, start + seconds, HOSTILE if n == 7 and not start else word)
                )
                start += seconds
            container.mux(stream.encode())
    (folder / "annotations.csv").write_text(
        format_table(("video", "split", "start", "end", "sentence"), rows)
    )
    return folder


def run_plan(settings, method="SpanChain"):
    return RunPlan(Context(settings, method))

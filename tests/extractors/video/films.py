"""Makes small videos with the ffmpeg program, and reads back what they show."""

import shlex
import shutil
import subprocess

import numpy as np
import pytest

from extractors.geometry import Geometry
from extractors.video.pyav_reader import probe, read_frames

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
ORANGE = (192, 48, 32)


class Uncropped(Geometry):
    def cropped(self, frame):
        return frame


def ffmpeg(path, arguments):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *shlex.split(arguments), path], check=True)
    return path


def plain(colour, seconds, rate=25):
    return f"-f lavfi -i color={colour}:s=96x64:r={rate}:d={seconds}"


def tone(seconds):
    return f"-f lavfi -i sine=d={seconds}"


def joined(path, *recipes):
    """The bytes of several files, one after the other."""
    part = path.with_stem("part")
    path.write_bytes(b"".join(ffmpeg(part, recipe).read_bytes() for recipe in recipes))
    return path


def hdr(path, transfer, colour="0xC03020", white_nits=203):
    """One colour of an ordinary screen, converted by zimg to 10-bit BT.2020 with that transfer."""
    sdr = "scale=out_color_matrix=bt709,format=yuv444p,setparams=color_primaries=1:color_trc=1:colorspace=1"
    convert = (
        f"zscale=t=linear,format=gbrpf32le,zscale=p=bt2020:t={transfer}:m=bt2020nc:r=tv:npl={white_nits}"
    )
    tags = f"-colorspace bt2020nc -color_trc {transfer} -color_primaries bt2020"
    source = f"{plain(colour, 1, 5)},format=gbrp"
    return ffmpeg(path, f"{source} -vf {sdr},{convert},format=yuv420p10le {tags}")


def watch(path, fps=0, side=64):
    """The timeline, and the times and upright pictures that a network is given."""
    timeline = probe(path)
    wanted, times = timeline.sample(fps)
    return timeline, times, list(read_frames(path, timeline, wanted, Uncropped(side, side)))


def colours(path, fps=1):
    """The strongest channel, as r, g or b, of the picture at each sampled time."""
    return "".join("rgb"[np.argmax(frame.mean(axis=(0, 1)))] for frame in watch(path, fps)[2])

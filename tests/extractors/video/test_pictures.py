"""The network sees what a player shows."""

import av
import numpy as np
import pytest

from extractors.video.cutting import cut
from tests.extractors.video.films import ORANGE, ffmpeg, hdr, joined, needs_ffmpeg, plain, watch

pytestmark = needs_ffmpeg
SQUARE = "-f lavfi -i color=black:s=256x144:r=25:d=0.4,drawbox=98:42:60:60:white:fill"
CORNERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]], np.uint8)
SIGNS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]


def with_its_clip(path):
    cut(path, {path.with_name("clip.mp4"): (0, 1)})
    return path, path.with_name("clip.mp4")


def white_box(frame):
    white = frame[..., 1] > 127
    return white.any(axis=0).sum(), white.any(axis=1).sum()


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("matrix", [(a, 0, 0, d) for a, d in SIGNS] + [(0, b, c, 0) for b, c in SIGNS])
def test_all_eight_orientations(tmp_path, matrix, suffix):
    a, b, c, d = matrix
    with av.open(path := tmp_path / f"a.{suffix}", "w") as container:
        stream = container.add_stream("libx264", 1)
        stream.codec_context.width, stream.codec_context.height = 96, 64
        stream.set_display_matrix([a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30])
        container.mux(stream.encode(av.VideoFrame.from_ndarray(CORNERS.repeat(32, 0).repeat(48, 1))))
        container.mux(stream.encode())
    for video in with_its_clip(path):
        (frame,) = watch(video)[2]
        assert frame.shape[:2] == ((64, 96) if a else (96, 64))
        for x, y in SIGNS:  # the matrix shows the point (x, y) at (ax + cy, bx + dy)
            shown = frame[-8 * (b * x + d * y), -8 * (a * x + c * y)]
            assert shown.tolist() == pytest.approx(CORNERS[int(y > 0), int(x > 0)].astype(int), abs=12)
    assert watch(path)[0].needs_correction == (a * d < b * c)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-vf scale=180:144,setsar=64/45"),
        ("a.mkv", "-vf scale=384:144,setsar=2/3"),
        ("a.mpg", "-vf scale=128:144,setdar=16/9 -c:v mpeg2video"),
        ("a.webm", "-vf scale=192:144,setsar=4/3"),
    ],
)
def test_pixels_are_made_square(tmp_path, name, options):
    for video in with_its_clip(ffmpeg(tmp_path / name, f"{SQUARE} {options}")):
        timeline, _, frames = watch(video, side=144)
        assert frames[0].shape[:2] == (144, 256) and timeline.needs_correction
        assert white_box(frames[0]) == pytest.approx((60, 60), abs=2)


def test_the_containers_pixel_shape_wins_and_is_applied_before_the_turn(tmp_path):
    narrow = ffmpeg(tmp_path / "narrow.mp4", f"{SQUARE} -vf scale=128:144,setsar=1")
    path = ffmpeg(tmp_path / "a.mkv", f"-i {narrow} -c copy -aspect 16:9")
    assert watch(path, side=144)[2][0].shape[:2] == (144, 256)
    with av.open(path := tmp_path / "turned.mp4", "w") as container:
        stream = container.add_stream("libx264", 1)
        codec = stream.codec_context
        codec.width, codec.height, codec.sample_aspect_ratio = 64, 64, 2
        stream.set_display_rotation(90)
        container.mux(stream.encode(av.VideoFrame.solid(64, 64)) + stream.encode())
    assert watch(path)[2][0].shape[:2] == (128, 64)


def test_the_pixel_shape_may_change_on_the_way(tmp_path):
    recipes = [f"{plain('red', 1)} -c:v mpeg2video -aspect {shape}" for shape in ("4:3", "16:9")]
    frames = watch(joined(tmp_path / "a.vob", *recipes), side=72)[2]
    assert (frames[0].shape[1], frames[-1].shape[1]) == pytest.approx((96, 128), abs=1)


def test_nearly_square_pixels_are_left_alone(tmp_path):
    timeline = watch(ffmpeg(tmp_path / "a.mp4", f"{SQUARE} -vf setsar=r=1280/1281:max=2000"))[0]
    assert not timeline.needs_correction


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084", "bt2020-10"])
@pytest.mark.parametrize("colour", [ORANGE, (128, 128, 128), (60, 160, 200)])
def test_hdr_and_wide_colour_look_as_on_an_ordinary_screen(tmp_path, transfer, colour):
    for video in with_its_clip(hdr(tmp_path / "a.mkv", transfer, f"0x{bytes(colour).hex()}")):
        assert watch(video)[2][0][32, 48].tolist() == pytest.approx(colour, abs=6)
    assert watch(tmp_path / "a.mkv")[0].needs_correction


def test_highlights_stay_apart(tmp_path):
    white, brighter = (
        watch(hdr(tmp_path / "a.mkv", "smpte2084", "white", nits))[2][0].mean() for nits in (203, 1000)
    )
    assert 240 < white < brighter - 5


@pytest.mark.parametrize("matrix", [0, 3, 8, 10, 11, 12, 13, 14, 17])
def test_an_unusual_colour_matrix_does_not_stop_the_reading(tmp_path, matrix):
    tag = f"-bsf:v h264_metadata=matrix_coefficients={matrix}"
    for video in with_its_clip(ffmpeg(tmp_path / "a.mp4", f"{plain('gray', 1, 10)} {tag}")):
        assert np.array(watch(video)[2], int) == pytest.approx(np.full((10, 64, 96, 3), 128), abs=4)


@pytest.mark.parametrize("order", ["top", "bottom"])
@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "mpeg2video -q:v 2")])
def test_interlaced_motion_shows_no_comb(tmp_path, order, name, codec):
    bar = "-f lavfi -i \"color=s=128x96:r=50:d=0.24,geq=lum='16+219*between(X,8*N,8*N+15)':cb=128:cr=128\""
    fields = f"-vf tinterlace=interleave_{order} -flags +ildct+ilme -top {int(order == 'top')}"
    for video in with_its_clip(ffmpeg(tmp_path / name, f"{bar} {fields} -c:v {codec}")):
        frames = watch(video, side=96)[2]
        assert len(frames) == 6
        for number, frame in enumerate(frames[1:-1], 1):
            expected = np.arange(128) // 16 == number
            assert ((frame[4:-4, :, 1] > 127) == expected).mean() > 0.99  # woven fields give 0.94
    assert watch(tmp_path / name)[0].needs_correction


def test_a_still_picture_is_the_same_interlaced_or_not(tmp_path):
    twin = ffmpeg(tmp_path / "twin.mp4", "-f lavfi -i smptehdbars=s=640x360:r=25:d=0.2 -crf 10")
    flagged = ffmpeg(tmp_path / "a.mp4", f"-i {twin} -vf setfield=tff -flags +ildct+ilme -crf 10")
    assert np.abs(np.array(watch(flagged)[2], int) - watch(twin)[2]).max() <= 4

"""Grounding on a pretrained encoder, with and without training."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tasks
from extractors.video_encoder import LoadedVideoEncoder
from grounding import Grounder
from pipeline.results.predictions import read_predictions
from pipeline.stages.check import check_dataset
from tests.extractors.encoders.models import require_encoder, write_tiny_open_clip
from tests.helpers import run_plan, write_feature_folder, write_footage
from tests.tasks.commands import tiny
from tests.tasks.running import stamps

pytestmark = pytest.mark.usefixtures("here")
VIDEO = "set/videos/take #6.mp4"


@pytest.fixture
def footage_set(here):
    return write_footage(Path("set"))


@pytest.fixture
def own_encoder(footage_set):
    """Settings for a tiny encoder with random weights, in a folder."""
    return {"dataset": "set", "encoder": write_tiny_open_clip(Path("tiny"))}


def answers(result, video="take #6"):
    queries, spans = read_predictions(result["path"] / "predictions.csv")
    rows = [n for n, query in enumerate(queries) if query.video == video]
    return [queries[n].text for n in rows], spans[rows, 0]


def spans_of(moments):
    return [(moment.start, moment.end) for moment in moments]


def test_real_weights_find_colours_with_no_training(footage_set):
    require_encoder("clip")
    table = footage_set / "annotations.csv"
    header, *rows = [line for line in table.read_text().splitlines() if ",test," not in line]
    table.write_text(
        "\n".join([header, *(row.replace(",train,", ",test,").replace(",val,", ",test,") for row in rows)])
    )
    result = tasks.run("EvaluateZeroShot", dataset="set", protocol="sentence")
    assert result["miou"] > 70 > 40 > result["baselines"]["equal_split"]["miou"]
    assert result["encoder"] == "clip" and result["sentence_order"] == "each asked alone"

    grounder = Grounder.pretrained()
    sentences, expected = answers(result, "take #0")
    moments = grounder.ground("set/videos/take #0.mp4", sentences, unordered=True)
    np.testing.assert_allclose(spans_of(moments), expected, atol=0.01)
    with pytest.raises(tasks.InputError, match=r"Spanish.*--encoder"):
        grounder.ground(VIDEO, "Un hombre abre la puerta de la cocina y enciende la luz.")


@pytest.mark.parametrize("method", ["ZeroShot", "SpanChain", "VPTR"])
def test_a_bundle_repeats_its_run_and_needs_its_own_encoder(own_encoder, method):
    result = tasks.run(f"Evaluate{method}", **own_encoder, **tiny(method))
    sentences, expected = answers(result)
    Path("tiny").rename("moved")
    with pytest.raises(tasks.InputError, match="--weights FOLDER"):
        Grounder.load(result["path"])
    moments = Grounder.load(result["path"], weights="moved").ground(VIDEO, sentences)
    np.testing.assert_allclose(spans_of(moments), expected, atol=0.01)

    again = tasks.run(f"Evaluate{method}", **own_encoder | {"encoder": "moved"}, **tiny(method))
    assert again["path"] == result["path"]
    config = Path("moved/open_clip_config.json")
    config.write_text(config.read_text().replace("{", '{"note": 1, ', 1))
    with pytest.raises(tasks.InputError, match="not the encoder that the model was made with"):
        Grounder.load(result["path"], weights="moved")


def test_a_video_is_encoded_once_across_commands(own_encoder, monkeypatch):
    first = Grounder.pretrained("./tiny").ground(VIDEO, "Red.")
    encode, encoded = LoadedVideoEncoder.encode, []

    def spy(self, videos, *rest):
        return encode(self, (encoded.append(video.name) or video for video in videos), *rest)

    monkeypatch.setattr(LoadedVideoEncoder, "encode", spy)
    assert Grounder.pretrained("./tiny").ground(shutil.copy(VIDEO, "copy.mp4"), "Red.") == first
    tasks.run("ExtractFeatures", **own_encoder)
    assert len(encoded) == 7 and "take #6" not in encoded
    grounder = Grounder.pretrained("./tiny")
    grounder.store = Path("artifacts")
    assert grounder.ground("set/videos/take #1.mp4", "Red.") and len(encoded) == 7


def test_the_sentence_protocol_and_chapters_train_nothing_again(own_encoder):
    settings = own_encoder | tiny("SpanChain")
    tasks.run("EvaluateSpanChain", **settings)
    trained = stamps("models/*/weights.safetensors")
    alone = tasks.run("EvaluateSpanChain", **settings, protocol="sentence")
    queries, _ = read_predictions(alone["path"] / "predictions.csv")
    whole_video = np.mean([(query.span[1] - query.span[0]) / query.duration for query in queries])
    assert alone["baselines"]["equal_split"]["miou"] == pytest.approx(100 * whole_video)

    _, chapters = answers(tasks.run("EvaluateSpanChain", **settings, chapters=True))
    assert chapters[0, 0] == 0 and chapters[-1, 1] == pytest.approx(queries[0].duration)
    assert (chapters[1:, 0] == chapters[:-1, 1]).all() and stamps("models/*/weights.safetensors") == trained


def test_compare_and_check_take_no_training_as_a_method(own_encoder):
    table = tasks.run(
        "Compare", **own_encoder, methods="ZeroShot,SpanChain", seeds="0,1", epochs=1, min_epoch_steps=1
    )
    assert [row["Method"] for row in table["table"]] == ["ZeroShot", "SpanChain"]
    assert not check_dataset(own_encoder | {"method": "ZeroShot"}).problems


def test_the_encoder_is_the_default_only_for_spanchain_on_a_folder_of_videos(footage_set):
    def encoder(method="SpanChain", **settings):
        return run_plan({"dataset": "set"} | settings, method).context.encoder

    assert (encoder(), encoder("ZeroShot"), encoder("SVPTR"), encoder("CRM", encoder="siglip")) == (
        "clip",
        "clip",
        "",
        "siglip",
    )
    assert encoder(glove="v.txt") == encoder(backbone="vgg16") == encoder(weights="random") == ""
    assert encoder(dataset=write_feature_folder(Path("ready"))) == ""
    with pytest.raises(tasks.InputError, match="takes no --glove"):
        encoder(encoder="clip", glove="v.txt")

    tasks.run("ExtractFeatures", dataset="set", backbone="timm:test_resnet", weights="random")
    shutil.rmtree("set/videos")
    assert encoder() == ""  # the stored features are all that is left

"""Bundles, away from the store that made them."""

import csv
import json
import shutil
import warnings
from dataclasses import replace

import h5py
import numpy as np
import pytest

import tasks
from extractors.signature import Signature
from extractors.text.sentence_splitting import split_sentences
from grounding import Grounder, InputError, LongSentenceWarning
from grounding.methods import METHODS
from pipeline.csv_files import unescape
from pipeline.stages.feature_io import write_features
from pipeline.store.artifacts import Artifact
from tests.helpers import write_feature_folder, write_vectors


def answers(run):
    with (run / "predictions.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["rank"] == "1"]
    for video in dict.fromkeys(row["video"] for row in rows):
        own = [row for row in rows if row["video"] == video]
        yield (
            video,
            [unescape(row["sentence"]) for row in own],
            [(float(r["start"]), float(r["end"])) for r in own],
        )


def spans(moments):
    return [(moment.start, moment.end) for moment in moments]


@pytest.fixture(scope="module")
def grounder(footage):
    return Grounder.load(footage.runs["SpanChain"])


@pytest.mark.parametrize("method", METHODS)
def test_a_copied_bundle_repeats_its_run_from_raw_video(footage, method, tmp_path):
    grounder = Grounder.load(shutil.copytree(footage.runs[method] / "model", tmp_path / "elsewhere"))
    found = list(answers(footage.runs[method]))
    for video, sentences, expected in found:
        np.testing.assert_allclose(
            spans(grounder.ground(footage.videos / f"{video}.mp4", sentences)), expected, atol=1e-3
        )
    assert len(found) == 2


def test_a_word_that_training_never_saw_has_its_vector(grounder, footage):
    video = grounder.encode(footage.videos / "take #6.mp4")
    gold, unknown, also_unknown = (grounder.ground(video, f"red {word}") for word in ("gold", "xq", "qx"))
    assert gold[0].confidence != unknown[0].confidence == also_unknown[0].confidence


def test_a_video_is_encoded_once_until_it_changes(grounder, footage, tmp_path):
    path = shutil.copy(footage.videos / "take #6.mp4", tmp_path / "a.mp4")
    first = grounder.encode(path)
    assert grounder.encode(str(path)) is first
    shutil.copy(footage.videos / "take #7.mp4", path)
    assert not np.array_equal(grounder.encode(path).clips.values, first.clips.values)
    assert Grounder.load(footage.runs["CRM"]).ground(first, "red", top=2)[1].rank == 2


def test_every_kind_of_text(grounder, footage, tmp_path):
    video = footage.videos / "take #6.mp4"
    (tmp_path / "a.txt").write_text("\ufeff1. Red.\r\n\r\n2. Green.\r\n", encoding="utf-8", newline="")
    results = [
        grounder.ground(video, text) for text in ("Red. Green.", ["Red.", " Green."], tmp_path / "a.txt")
    ]
    assert results[0] == results[1] == results[2] and [m.sentence for m in results[0]] == ["Red.", "Green."]
    apart = grounder.ground(video, "Red. Green.", unordered=True)
    assert apart[1].confidence == pytest.approx(grounder.ground(video, "Green.")[0].confidence, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("he sits\nhe stands", ["he sits", "he stands"]),
        ("He sits on\nthe chair. He stands.\n", ["He sits on the chair.", "He stands."]),
        ("He sits\nHe stands.", ["He sits", "He stands."]),
        ("he sits\nhe stands.", ["he sits", "he stands."]),
        ("# Steps\n1. Add 2 tbsp. of oil. 2. Stir.", ["Add 2 tbsp. of oil.", "Stir."]),
        ("- he sits\n- he stands.", ["he sits", "he stands."]),
    ],
)
def test_line_breaks(text, sentences):
    assert split_sentences(text) == sentences


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (" . \n", "empty"),
        ([], "empty"),
        (None, "must be a string"),
        ("Red. Zzz qqq.", "sentence 2 has no word"),
    ],
)
def test_text_that_says_nothing_is_refused_before_the_video_is_read(grounder, text, cause):
    with pytest.raises(InputError, match=cause):
        grounder.ground("absent.mp4", text)


def test_only_its_own_extractors_features_are_taken(grounder, footage, tmp_path):
    stored = shutil.copy(next(footage.root.glob("features/*/*.h5")), tmp_path / "stored.h5")
    encoded = grounder.encode(stored)
    assert grounder.ground(encoded, "red")[0].end <= encoded.duration
    with pytest.raises(InputError, match="does not say which extractor"):
        grounder.encode(encoded.clips.values, duration=9)
    with pytest.raises(InputError, match="stride is 2, not 1"):
        grounder.ground(replace(encoded, recipe=encoded.recipe | {"stride": 2}), "red")
    with h5py.File(stored, "r+") as file:
        file.attrs["recipe"] = json.dumps(encoded.recipe | {"weights": "random"})
    with pytest.raises(InputError, match=r"stored.h5: is damaged"):
        grounder.ground(stored, "red")
    write_features(Artifact(stored, encoded.recipe | {"weights": "random"}), encoded.clips, "")
    with pytest.raises(InputError, match=r"stored.h5: .*weights is random"):
        grounder.ground(stored, "red")


def test_words_that_are_not_read_give_a_warning(footage):
    grounder = Grounder.load(footage.runs["CRM"])  # reads 20 tokens
    video = grounder.encode(footage.videos / "take #6.mp4")
    with warnings.catch_warnings(action="error", category=LongSentenceWarning):
        (whole,) = grounder.ground(video, ["red " * 20 + "."])  # only the full stop is lost
    with pytest.warns(LongSentenceWarning, match="the end of sentence 2 is not read.* first 20 words"):
        moments = grounder.ground(video, ["blue", "red " * 20 + "green, blue, pink."], unordered=True)
    assert [moment.unread_words for moment in (whole, *moments)] == [0, 0, 3]
    assert spans(moments[1:]) == spans([whole])


def test_a_damaged_bundle_is_named(footage, tmp_path):
    video, folder = (
        footage.videos / "take #6.mp4",
        shutil.copytree(footage.runs["VPTR"] / "model", tmp_path / "m"),
    )
    (folder / "backbone.pth").unlink()
    with pytest.raises(InputError, match=r"is missing\. Give the timm:test_resnet checkpoint"):
        Grounder.load(folder).encode(video)
    with pytest.raises(InputError, match="not the backbone weights"):
        Grounder.load(folder, weights=video).encode(video)
    assert Grounder.load(folder, weights=footage.root / "moved.pth").ground(video, "red")
    for name in ("weights.safetensors", "pca.h5", "vectors.h5", "model.json"):
        (folder / name).write_bytes((folder / name).read_bytes()[:100])
        with pytest.raises(InputError, match=f"{name}: is .*damaged"):
            Grounder.load(folder)


def test_a_model_of_ready_features_needs_features(footage, tmp_path):
    folder = write_feature_folder(tmp_path / "set", simulated=True)
    settings = {"glove": write_vectors(tmp_path / "v.txt"), "store": tmp_path / "store", "epochs": 1}
    run = tasks.run("EvaluateSpanChain", dataset=folder, **settings)["path"]
    grounder, (video, sentences, expected) = Grounder.load(run), next(answers(run))
    encoded = grounder.encode(folder / "features.h5", duration=12, entry=video)
    np.testing.assert_allclose(spans(grounder.ground(encoded, sentences)), expected, atol=1e-3)
    assert "SIMULATED" in grounder.caveats[0]
    rows = encoded.clips.values
    for given, options, cause in (
        (footage.videos / "take #6.mp4", {}, "needs features, not a video"),
        (rows, {}, "carry no times"),
        (rows[:, :9], {"rate": 1}, "9 wide"),
        (100 * rows, {"rate": 1}, "their scale"),
        (next(footage.root.glob("features/*/*.h5")), {}, "stage is features, not imported"),
    ):
        with pytest.raises(InputError, match=cause):
            grounder.encode(given, **options)


def test_a_signature_knows_its_network_at_the_same_width_and_scale():
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(size=(2, 64))

    def video(network):
        return np.maximum(network + rng.normal(size=64) / 2 + rng.normal(size=(20, 64)), 0)

    signature = Signature.of(video(ours) for _ in range(30))
    assert not any(signature.objection(video(ours)) for _ in range(100))
    assert all("correlates" in signature.objection(video(theirs)) for _ in range(100))


def test_a_signature_knows_centred_features_by_the_spread_of_their_channels():
    rng = np.random.default_rng(0)
    deviations = 1 / np.arange(1, 65) ** 0.5  # falling, as after PCA
    rotation = np.linalg.qr(rng.normal(size=(64, 64)))[0]
    videos = rng.normal(size=(80, 40, 64)) * deviations
    signature = Signature.of(videos[:30])
    assert not any(map(signature.objection, videos[30:]))
    assert all("spread by channel" in signature.objection(video @ rotation) for video in videos[30:])

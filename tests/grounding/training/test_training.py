"""What holds for every registered method, and for the trainer that they share."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from extractors.support.errors import InputError
from grounding.config import TrainConfig
from grounding.corpus import FeatureCache
from grounding.methods import METHODS
from grounding.methods.base import Answers, Method
from grounding.predict import predict
from grounding.scoring.metrics import iou
from grounding.training import trainer as trainer_module
from grounding.training.sampling import batches, withhold
from grounding.training.trainer import Trainer
from tests.helpers import DEVICES

every_method = pytest.mark.parametrize(
    "name", [*METHODS, *(f"{name} on a folder" for name, entry in METHODS.items() if entry.small_data)]
)


def fit(world, name, folder, train=None, val=None, device="cpu", **settings):
    settings = {"epochs": 3, "batch_size": 6, "learning_rate": 3e-3, "crop": 0.5} | settings
    method, config = world.method(name, **settings), TrainConfig.pick(settings)
    trainer = Trainer(
        method, world.corpus, train or world.paragraphs, val or world.paragraphs, config, torch.device(device)
    )
    trainer.fit(folder / "checkpoint", folder / "logs")
    return trainer


def same_weights(a, b):
    return all(
        torch.equal(x, y) for x, y in zip(a.method.state_dict().values(), b.method.state_dict().values())
    )


@every_method
@pytest.mark.parametrize("device", DEVICES)
def test_overfits_a_tiny_set(slots, name, device, tmp_path):
    calm = {
        "dropout": 0,
        "query_dropout": 0,
        "subset_rate": 0,
        "crop": 0,
        "word_mask": 0,
        "perturb_dropout": 0,
        "teacher_momentum": 0.8,
        "folds": 1,  # each word is in one or two videos, so nothing carries over to a held-out fold
        "windows": "2",
        "window_stride": 2,
        "semantic_loss": False,  # none of these windows could hold two events
    }
    trainer = fit(slots, name, tmp_path, device=device, min_epoch_steps=50, lr_schedule="cosine", **calm)
    assert trainer.history[-1]["val_miou"] > 80


@every_method
def test_padding_order_and_labels_change_no_prediction(world, name, tmp_path):
    method = fit(world, name, tmp_path, selection="last").method
    together = predict(method, world.corpus, world.paragraphs).spans
    alone = np.concatenate([predict(method, world.corpus, [p.unlabeled()]).spans for p in world.paragraphs])
    np.testing.assert_allclose(together, alone, atol=1e-4)
    backwards, count = (
        predict(method, world.corpus, world.paragraphs[::-1]).spans,
        len(world.paragraphs[0].spans),
    )
    np.testing.assert_allclose(together[:count], backwards[-count:], atol=1e-4)
    assert (together[..., 0] < together[..., 1]).all() and together.min() >= 0 and together.max() <= 12


@every_method
def test_resuming_ends_as_an_undisturbed_run(world, name, tmp_path, monkeypatch):
    whole = fit(world, name, tmp_path / "whole", labeled_fraction=0.5)
    save, saved = trainer_module.save_state, []

    def save_and_stop(path, state, owner):
        save(path, state, owner)
        saved.append(len(state["history"]))
        if saved == [1]:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer_module, "save_state", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(world, name, tmp_path / "stopped", labeled_fraction=0.5)
    resumed = fit(world, name, tmp_path / "stopped", labeled_fraction=0.5)
    assert saved == [1, 2, 3] and resumed.history == whole.history and same_weights(resumed, whole)
    logged = EventAccumulator(str(tmp_path / "stopped/logs")).Reload().Scalars("val_miou")
    assert [event.value for event in logged] == pytest.approx([epoch["val_miou"] for epoch in whole.history])


@every_method
def test_withheld_spans_change_no_weight(world, name, tmp_path):
    seen = withhold(world.paragraphs, 0.5, seed=0)
    moved = [p if p.labeled else replace(p, spans=((5, 6),) * len(p.spans)) for p in seen]
    first = fit(world, name, tmp_path / "a", labeled_fraction=0.5)
    assert same_weights(first, fit(world, name, tmp_path / "b", moved, labeled_fraction=0.5))
    blind = METHODS[name.split()[0]].times == "unused"
    assert blind or not same_weights(first, fit(world, name, tmp_path / "c", moved))


@pytest.mark.parametrize("name", ["CRM", "CRM on a folder"])
def test_crm_sees_the_order_and_nothing_else_of_the_times(world, name, tmp_path):
    moved = [replace(p, spans=tuple((n, n + 0.5) for n in range(len(p.spans)))) for p in world.paragraphs]
    turned = [replace(p, sentences=p.sentences[::-1]) for p in world.paragraphs]
    first = fit(world, name, tmp_path / "a")
    assert same_weights(first, fit(world, name, tmp_path / "b", moved))
    assert not same_weights(first, fit(world, name, tmp_path / "c", turned))


@every_method
def test_without_selection_no_validation_label_counts(world, name, tmp_path):
    last = fit(world, name, tmp_path / "a", selection="last")
    assert last.best_epoch == 3 and "val_miou" not in last.history[0]
    assert same_weights(last, fit(world, name, tmp_path / "b", val=[p.unlabeled() for p in world.paragraphs]))


@every_method
def test_mixed_precision_stays_near_float32(world, name, tmp_path):
    runs = [fit(world, name, tmp_path / p, train_precision=p, epochs=1) for p in ("float32", "bf16")]
    plain, mixed = (next(iter(run.history[0].values())) for run in runs)
    assert plain != mixed and plain == pytest.approx(mixed, rel=0.05)


def test_the_best_validation_epoch_is_kept(world, tmp_path):
    trainer = fit(world, "VPTR", tmp_path, epochs=8, learning_rate=0.05)
    scores = [epoch["val_miou"] for epoch in trainer.history]
    truth = np.array([span for p in world.paragraphs for span in p.spans])
    final = 100 * iou(predict(trainer.method, world.corpus, world.paragraphs).spans[:, 0], truth).mean()
    assert scores[-1] < max(scores) == pytest.approx(final)


def test_nan_stops_training_and_saves_nothing(world, tmp_path):
    with pytest.raises(InputError, match=r"stopped in epoch 1: the .* is nan.*--learning-rate"):
        fit(world, "VPTR", tmp_path, learning_rate=1e30)
    assert not (tmp_path / "checkpoint").exists()


def test_whole_videos_are_withheld(world):
    def kept(fraction, seed):
        paragraphs = withhold(world.paragraphs * 2, fraction, seed)
        assert paragraphs[:12] == paragraphs[12:]
        return {p.video for p in paragraphs if p.labeled}

    assert len(kept(0.25, 0)) == 3 and kept(0.25, 0) < kept(0.5, 0) != kept(0.5, 1)


def test_an_epoch_sees_every_paragraph():
    drawn = batches(range(10), 4, 3, np.random.default_rng(0))
    assert [len(batch) for batch in drawn] == [4] * 3 and set(np.concatenate(drawn)) == set(range(10))


def test_the_feature_cache_is_bounded(world):
    cache = FeatureCache(world.corpus.features, free_bytes=1500)
    assert [cache(p.video).duration for p in world.paragraphs] == [12] * 12
    assert 0 < sum(clips.values.nbytes for clips in cache.cached.values()) <= 1500


@pytest.mark.parametrize("name", METHODS)
def test_features_that_do_not_fit_train_the_same(world, name, tmp_path, monkeypatch):
    cached = fit(world, name, tmp_path / "a")
    monkeypatch.setattr("grounding.corpus.FeatureCache", lambda read: FeatureCache(read, free_bytes=0))
    streamed = fit(world, name, tmp_path / "b")
    assert (
        cached.corpus.features.cached
        and not streamed.corpus.features.cached
        and same_weights(cached, streamed)
    )


class WholeVideo(Method):
    """A method with no weights and no stored buffers."""

    def calibrate(self, corpus, paragraphs):
        self.calibrated_on = list(paragraphs)

    def losses(self, batch, progress):
        raise AssertionError("no step should be taken")

    def predict(self, batch):
        sentences = batch.sentence_mask.shape[1]
        span = torch.nn.functional.pad(batch.durations[:, None, None, None], (1, 0))
        return Answers(
            span.repeat(1, sentences, 1, 1), batch.clip_mask[:, None].repeat(1, sentences, 1).float()
        )


@pytest.mark.parametrize("device", DEVICES)
def test_a_method_without_weights_is_only_calibrated(world, device, tmp_path):
    method, train, val = WholeVideo(None, 8, 6), world.paragraphs[:8], world.paragraphs[8:]
    trainer = Trainer(method, world.corpus, train, val, TrainConfig(), torch.device(device))
    trainer.fit(tmp_path / "checkpoint", tmp_path / "logs")
    assert (trainer.history, trainer.best_epoch, method.calibrated_on) == ([], 0, train)
    assert not (tmp_path / "checkpoint").exists() and not method.state_dict()
    assert method.device.type == device
    assert (predict(method, world.corpus, val).spans == [0, 12]).all()
    assert method.to("meta").device.type == "meta"

"""Real commands, stopped at seeded random moments. PARAGROUND_KILLS=50 makes it the long run."""

import os
import random
import resource
import signal
import time
from pathlib import Path

import pytest

from grounding.methods import METHODS
from grounding.training.checkpoints import load_state
from tests.helpers import write_feature_folder, write_footage, write_vectors
from tests.tasks.commands import FOOTAGE, Command, predictions, tiny, until

EPOCHS = 4
STAGES = ("features", "models", "runs", "timelines", "projected", "tokens", "pca", "imported", "vectors")
KILLS = int(os.environ.get("PARAGROUND_KILLS", len(STAGES)))  # one in every stage


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("interrupted")
    write_footage(root / "set")
    write_feature_folder(root / "ready", width=40)
    write_vectors(root / "v.txt")
    return root


@pytest.fixture
def start(inputs, monkeypatch):
    monkeypatch.chdir(inputs)

    def command(method, dataset, store, **more):
        own = tiny(method, epochs=EPOCHS, min_epoch_steps=6, labeled_fraction=0.7)
        return Command(f"Evaluate{method}", **FOOTAGE | own | {"dataset": dataset, "store": store} | more)

    return command


def undisturbed(start, method, dataset):
    if not predictions(store := f"whole-{method}-{dataset}"):
        start(method, dataset, store).finish()
    return predictions(store)


def finished(store):
    """What no later command should make again. A model or a run counts once its last file is there."""
    files = [path for path in Path(store).rglob("[!.]*.h5") if path.stem not in ("needs", "pca", "vectors")]
    return {path: path.stat().st_ino for path in files}


@pytest.mark.parametrize("seed", range(KILLS))
def test_killed_anywhere_it_ends_with_the_same_predictions(start, seed):
    rng, store = random.Random(seed), Path(f"killed-{seed}")
    method, stage = list(METHODS)[seed % len(METHODS)], STAGES[seed % len(STAGES)]
    dataset, workers = "ready" if stage == "imported" else "set", rng.choice([1, 2])
    stop = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
    # The pause makes even the quickest stage long enough to be hit.
    first = start(method, dataset, store, workers=workers, pause=(f"{store}/{stage}/", 0.08))
    first.until((store / stage).exists)
    time.sleep(rng.uniform(0, {"pca": 0.1, "tokens": 0.1, "vectors": 0.1, "models": 0.9}.get(stage, 0.55)))
    (os.killpg if stop == signal.SIGINT else os.kill)(first.process.pid, stop)  # Ctrl-C reaches the workers
    first.finish(-stop)
    until(lambda: not first.processes(), 10)
    kept = finished(store)
    epochs = sum(len(load_state(path)["history"]) for path in store.glob("models/*/checkpoint.*"))
    epochs = EPOCHS if any(path.name == "training.h5" for path in kept) else epochs
    print(f"{stop.name} in {stage}, {method}, {workers} workers: {len(kept)} artifacts, {epochs} epochs done")

    second = start(method, dataset, store, workers=workers).finish()
    assert predictions(store) == undisturbed(start, method, dataset)
    assert finished(store).items() >= kept.items() and len(second.written("checkpoint")) == EPOCHS - epochs


def test_after_a_full_disk_it_carries_on(start):
    """A limit on the size of files stands in for the disk."""
    for room in (3_000, 15_000):
        full = start(
            "VPTR", "ready", "full", before=lambda n=room: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n))
        )
        assert "ERROR: full/" in full.finish(1).said and "File too large" in full.said
        assert not list(Path("full").rglob("*.partial"))
    start("VPTR", "ready", "full").finish()
    assert predictions("full") == undisturbed(start, "VPTR", "ready")

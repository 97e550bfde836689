"""Several workers and commands on one store."""

import signal
import threading
from pathlib import Path

import pytest
import torch
from luigi.cmdline_parser import CmdlineParser

from extractors.support import devices
from pipeline.execution import devices as places
from tests.helpers import run_plan, write_feature_folder, write_footage
from tests.tasks.commands import FOOTAGE, Command, predictions, tiny, until, writes, written_twice

pytestmark = pytest.mark.usefixtures("here")
EXTRACT = {name: FOOTAGE[name] for name in ("dataset", "backbone", "weights")}


def extracted():
    return [(who, pid) for who, pid, path in writes("artifacts/features/") if "index" not in path]


@pytest.mark.parametrize("killed", [False, True])
def test_two_workers_under_luigid_extract_each_video_once(scheduler, killed):
    write_footage(Path("set"))
    settings = FOOTAGE | tiny("SpanChain") | {"scheduler_url": scheduler, "pause": ("/features/", 1)}
    first, second = (Command("EvaluateSpanChain", **settings) for _ in range(2))
    first.until(lambda: first.written("/features/"))
    if killed:
        first.process.kill()
    first.finish(-signal.SIGKILL * killed)
    assert "Blind prior" in second.finish().said and (killed or "Blind prior" in first.said)
    assert len(extracted()) == 8 and {who for who, _ in extracted()} == {first.name, second.name}
    assert not written_twice()


def test_workers_share_an_extraction():
    write_footage(Path("set"))
    Command("ExtractFeatures", **EXTRACT, workers=2, pause=("/features/", 1)).finish()
    assert len(extracted()) == 8 and len(set(extracted())) == 2 and not written_twice()


def test_two_commands_divide_a_sweep():
    write_feature_folder(Path("set"))
    settings = tiny("VPTR") | {"dataset": "set", "glove": "v.txt", "methods": "VPTR", "seeds": "0,1,2"}
    both = [Command("Compare", **settings, pause=("training.h5", 3)) for _ in range(2)]
    assert all("Seeds: 0, 1, 2" in command.finish().said for command in both)
    assert all(command.written("training.h5") for command in both)
    assert len(predictions("artifacts")) == 3 and not written_twice()


@pytest.mark.parametrize(
    ("arguments", "shares"),
    [
        ("ExtractFeatures --weights random --workers 4", [None, *[0.25] * 4]),
        ("ExtractFeatures --weights random --workers 50", [None, *[0.125] * 8]),
        ("ExtractFeatures --weights random --workers 2 --executor slurm", [None, 1, 1]),
        ("Compare --methods CRM --seeds 0,1 --glove v.txt --workers 4", [0.5, 0.5]),
        ("Compare --methods CRM --seeds 0,1 --glove v.txt --workers 2 --cpu-share 0.2", [0.2, 0.2]),
    ],
)
def test_the_cores_are_divided_between_a_bounded_number_of_tasks(arguments, shares):
    write_footage(Path("set"))
    with CmdlineParser.global_instance([*arguments.split(), "--dataset", "set"]) as parser:
        assert [task.param_kwargs.get("cpu_share") for task in parser.get_task_obj().requires()] == shares


def test_a_task_keeps_to_its_share_of_the_cores(monkeypatch):
    counts = []
    monkeypatch.setattr(torch, "get_num_threads", lambda: 12)
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    write_feature_folder(Path("set"))
    with places.reserve_device(run_plan({"dataset": "set", "device": "cpu", "cpu_share": 1 / 3})):
        assert counts == [4]
    assert counts == [4, 12]


def test_each_task_has_a_gpu_to_itself(capsys):
    store, third = Path("artifacts"), []

    def wait():
        with places.free_gpu(store, ["b", "a"]) as number:  # as a process that sees them in another order
            third.append(number)

    with places.free_gpu(store, ["a", "b"]) as first:
        with places.free_gpu(store, ["a", "b"]) as second:
            (waiting := threading.Thread(target=wait)).start()
            until(lambda: "Waiting for a free GPU" in capsys.readouterr().err)
            assert (first, second, third) == (0, 1, [])
        waiting.join()
    assert third == [0]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_devices_have_ids_of_their_own():
    assert len(set(devices.gpu_ids())) == torch.cuda.device_count()

"""Waiting for a Slurm job, with stand-ins for the clock, Slurm's commands and a network disk."""

from types import SimpleNamespace

import pytest

from extractors.support.errors import InputError
from pipeline.config import PlaceConfig
from pipeline.execution import slurm


def wait(monkeypatch, disk, shows_at, options=""):
    """Wait for a job that leaves the queue after 5 s. Return the commands that were run."""
    clock, commands = [0.0], []

    def run(command, **_):
        commands.append(command)
        heading = "CLUSTER: far\n" if "-M" in command else ""
        queue = heading + ("RUNNING (None)\n" if clock[0] < 5 else "")
        return SimpleNamespace(returncode=0, stdout=f"{disk}\n" if command[0] == "stat" else queue)

    time = SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda s: clock.append(clock.pop() + s))
    monkeypatch.setattr(slurm, "time", time)
    monkeypatch.setattr(slurm, "subprocess", SimpleNamespace(run=run))
    result = SimpleNamespace(exists=lambda: clock[0] > shows_at)
    job = SimpleNamespace(job_id="7", paths=SimpleNamespace(result_pickle=result, stdout="log"))
    cluster = slurm._cluster_flags(PlaceConfig(slurm_options=options))
    slurm._wait("Train", job, cluster, slurm._seconds_to_show("store"))
    return commands


def test_a_result_gets_over_a_minute_to_show_on_a_network_disk(monkeypatch):
    assert wait(monkeypatch, "nfs", shows_at=70)
    with pytest.raises(InputError, match="ended without a result"):
        wait(monkeypatch, "xfs", shows_at=70)


def test_a_job_on_another_cluster_is_looked_for_there(monkeypatch):
    assert wait(monkeypatch, "nfs", 10, "clusters=far")[-1][:3] == ["squeue", "-M", "far"]
    with pytest.raises(InputError, match="ended without a result"):
        wait(monkeypatch, "nfs", 1000, "clusters=far")
    with pytest.raises(InputError, match="one cluster"):
        wait(monkeypatch, "nfs", 10, "clusters=near,far")

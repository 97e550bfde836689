"""On a real Slurm of one node, started on loopback for these tests alone."""

import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.extractors.encoders.models import write_tiny_open_clip
from tests.helpers import write_feature_folder, write_footage
from tests.tasks.commands import FOOTAGE, Command, free_port, predictions, tiny, until, writes, written_twice

pytestmark = pytest.mark.usefixtures("here", "slurm")
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={root}/munge,cred_expire=5
StateSaveLocation={root}
SlurmdSpoolDir={root}
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=1
MailProg=/bin/true
NodeName=one NodeAddr=127.0.0.1 NodeHostname={host} CPUs=2
PartitionName=main Nodes=one Default=YES
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def slurm():
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("needs Debian's slurm-wlm")
    # Not pytest's folder: a socket's path has to be short.
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
        Path(root, "conf").write_text(
            CONFIG.format(host=host, ports=ports, user=getpass.getuser(), root=root)
        )
        Path(root, "key").write_bytes(os.urandom(64))
        patch.setenv("SLURM_CONF", f"{root}/conf")
        files = [f"--key-file={root}/key", f"--pid-file={root}/munge.pid", f"--seed-file={root}/seed"]
        log, daemons = stack.enter_context(Path(root, "log").open("w")), []
        for command in (
            ["munged", "-F", "-f", f"--socket={root}/munge", *files],
            ["slurmctld", "-D"],
            ["slurmd", "-D", "-N", "one"],
        ):
            daemons.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, cwd=root)))
            stack.callback(daemons[-1].kill)
            until(lambda: Path(root, "munge").exists() or daemons[0].poll() is not None)
        try:
            until(
                lambda: any(d.poll() is not None for d in daemons) or ask("sinfo", "-ho", "%t") == "idle", 60
            )
            assert subprocess.run(["srun", "true"], timeout=60).returncode == 0
        except (AssertionError, subprocess.TimeoutExpired):
            pytest.skip(f"Slurm cannot start here: {Path(root, 'log').read_text()[-300:]}")
        yield
        ask("scancel", "--partition", "main")


def jobs(command):
    return re.findall(r"Slurm job (\d+), with", command.said)


def test_jobs_that_are_requeued_extract_each_video_once_and_train_on():
    write_footage(Path("set"))
    Path("pipeline.py").write_text("raise SystemExit('a file of the user')")
    settings = FOOTAGE | tiny("SpanChain", epochs=12)
    own = {"executor": "slurm", "workers": 2, "slurm_options": "partition=main cpus-per-task=1"}
    command = Command("EvaluateSpanChain", **settings, **own, pause=("artifacts/", 0.3))
    command.until(lambda: writes("/features/") and len(jobs(command)) == 2)
    ask("scontrol", "requeue", jobs(command)[0])  # as when it is pre-empted
    command.until(lambda: writes("checkpoint"))
    ask("scancel", "--signal=USR2", jobs(command)[2])  # as Slurm warns of pre-emption, or of the time limit
    command.finish()
    assert len({pid for _, pid, _ in writes("checkpoint")}) == 2 and len(jobs(command)) == 4
    assert len(writes("/features/")) == 9 and not written_twice()
    assert any(
        "CANCELLED" in log.read_text() for log in Path("artifacts").glob(f"jobs/*/{jobs(command)[0]}_*.out")
    )
    Command("EvaluateSpanChain", **settings, store="local", cpu_share=0.001).finish()
    assert predictions("artifacts") == predictions("local") != {}


@pytest.mark.parametrize("victim", ["command", "job"])
def test_a_job_and_its_command_end_together(victim):
    write_feature_folder(Path("set"))
    command = Command(
        "TrainVPTR", **tiny("VPTR", epochs=10**5), dataset="set", glove="v.txt", executor="slurm"
    )
    command.until(lambda: writes("checkpoint"))
    if victim == "command":
        command.process.kill()
        command.finish(-signal.SIGKILL)
    else:
        ask("scancel", jobs(command)[0])
        assert "ended without a result" in command.finish(1).said
    until(lambda: not ask("squeue", "-h") and not command.processes(), 30)


def test_slurms_own_objection_is_passed_on():
    write_footage(Path("set"))
    settings = {"dataset": "set", "weights": "random", "executor": "slurm", "slurm_options": "partition=none"}
    assert "nvalid partition" in Command("ExtractFeatures", **settings).finish(1).said


def test_jobs_share_the_videos_of_an_index():
    write_footage(Path("set")).joinpath("annotations.csv").write_text("not read")
    encoder = write_tiny_open_clip(Path("tiny"))
    command = Command("IndexVideos", dataset="set", encoder=encoder, executor="slurm", workers=2).finish()
    assert "up to date, with 8 videos" in command.said and jobs(command) and not written_twice()

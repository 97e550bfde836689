"""Runs a stage as a Slurm job, through submitit, and waits for it."""

import math
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from extractors.support.errors import InputError, as_input_error, plain_os_errors
from extractors.support.progress import log
from extractors.support.shutdown import cleanup_on_stop, stop_when
from pipeline.config import PlaceConfig
from pipeline.plans.context import Context, Plan
from pipeline.store import locks
from pipeline.store.kinds import JOBS

MOST_TIMEOUTS = 100  # an epoch or a video that outlasts the time limit would be requeued for ever
_NETWORK_DISK_SECONDS = 90  # NFS remembers for up to a minute that a file was missing
_LOCAL_DISK_SECONDS = 4
_LOCAL_DISKS = ("ext2/ext3", "xfs", "btrfs", "zfs", "tmpfs", "overlayfs")  # as `stat` names them
_SET_BY_US = ("array", "error", "nodes", "ntasks", "ntasks-per-node", "output", "signal", "time")


def check(config: PlaceConfig) -> None:
    """Refuse options or a machine that cannot work, before any work is done."""
    _options(config)
    with as_input_error("--executor slurm", "needs the extra: pip install '.[slurm]'", ImportError):
        import submitit  # noqa: F401
    if absent := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
        raise InputError(
            f"--executor slurm: {absent[0]} is not on the path. Run this on a node of the cluster"
        )


def submit(
    title: str,
    make_plan: Callable[[Context], Plan],
    build: Callable[[Any], None],
    plan: Plan,
    done: Callable[[], bool],
) -> None:
    import submitit

    config, root = plan.config(PlaceConfig), plan.store.root.absolute()
    executor = submitit.SlurmExecutor(
        root / JOBS / locks.command_name(),
        MOST_TIMEOUTS,
        python=f"{shlex.quote(sys.executable)} -P",  # or the user's own pipeline.py would be imported
    )
    executor.update_parameters(
        job_name=title,
        time=config.slurm_minutes,
        stderr_to_stdout=True,
        additional_parameters={"requeue": True, **_options(config)},
    )
    stage = _Stage(
        make_plan,
        build,
        plan.context.given,
        plan.context.method,
        locks.command_name(),
        locks.lease_lock(root),
    )
    with as_input_error(title, "Slurm refused the job", submitit.core.utils.FailedJobError):
        job = executor.submit(stage)
    cluster = _cluster_flags(config)
    cancel = partial(subprocess.run, ["scancel", *cluster, job.job_id], capture_output=True)
    log(f"{title}: Slurm job {job.job_id}, with its log in {job.paths.stdout}")
    try:
        with cleanup_on_stop(cancel):
            _wait(title, job, cluster, _seconds_to_show(root))
    except BaseException:
        cancel()
        raise
    with as_input_error(job.paths.stdout, "the Slurm job failed", submitit.core.utils.UncompletedJobError):
        error = job.result()
    if error:
        raise error
    deadline = time.monotonic() + _NETWORK_DISK_SECONDS
    while not done() and time.monotonic() < deadline:
        time.sleep(1)


@dataclass(frozen=True)
class _Stage:
    """The work of one job. The job makes its own plan, from the same settings."""

    make_plan: Callable[[Context], Plan]
    build: Callable[[Any], None]
    settings: Mapping[str, object]
    method: str
    command: str
    lease: Path

    def __call__(self) -> InputError | None:
        from submitit import JobEnvironment

        if JobEnvironment().paths.result_pickle.exists():  # requeued just as it finished
            raise SystemExit
        if self._orphaned():
            return InputError(
                f"{self.lease}: is not locked. The command is gone, or the store's locks are local"
            )
        stop_when(self._orphaned, 1)
        try:
            with locks.new_command(self.command), plain_os_errors():
                self.build(self.make_plan(Context(self.settings, self.method)))
        except InputError as error:
            return error
        return None

    def checkpoint(self) -> Any:
        """Return what submitit requeues. The store already holds the progress."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def _orphaned(self) -> bool:
        with suppress(OSError):  # a file server may stall
            return not (self.lease.exists() and locks.is_held(self.lease))
        return False


def _seconds_to_show(folder: Path) -> float:
    """Return how long a file that a job wrote may take to show in this folder."""
    kind = subprocess.run(["stat", "-f", "-c", "%T", folder], capture_output=True, text=True).stdout.strip()
    return _LOCAL_DISK_SECONDS if kind in _LOCAL_DISKS else _NETWORK_DISK_SECONDS


def _wait(title: str, job: Any, cluster: list[str], seconds_to_show: float) -> None:
    """Wait for the job's result. submitit would ask sacct, which many clusters lack."""
    start = last_asked = time.monotonic()
    last_state, absent_since = "", math.inf
    while not job.paths.result_pickle.exists():
        time.sleep(0.2)
        if (now := time.monotonic()) - last_asked < min(1 + (now - start) / 10, 30):
            continue
        last_asked, state = now, _state(job.job_id, cluster)
        absent_since = min(absent_since, now) if state == "" else math.inf
        if now - absent_since > seconds_to_show and not job.paths.result_pickle.exists():
            raise InputError(
                f"{job.paths.stdout}: Slurm job {job.job_id} ended without a result, as when it is cancelled "
                "or runs out of memory. The same command carries on from where it was"
            )
        if state and state != last_state:
            log(f"{title}: Slurm job {job.job_id} is {(last_state := state)}")


def _state(job: str, cluster: list[str]) -> str | None:
    """Return a job's state. It is empty if the job has left the queue, and None if Slurm does not answer."""
    command = ["squeue", *cluster, "-h", "-j", job, "-o", "%T (%r)"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        return "" if "Invalid job id" in done.stderr else None
    return re.sub("^CLUSTER: .*", "", done.stdout).strip().removesuffix(" (None)")


def _cluster_flags(config: PlaceConfig) -> list[str]:
    """Return the flags that lead Slurm's commands to the job's cluster, since each numbers its own jobs."""
    options = _options(config)
    name = options.get("clusters") or options.get("cluster")
    return ["-M", str(name)] if name else []


def _options(config: PlaceConfig) -> dict[str, str | bool]:
    with as_input_error("--slurm-options", "cannot be read", ValueError):
        words = [word.removeprefix("--").partition("=") for word in shlex.split(config.slurm_options)]
    options = {name.replace("_", "-"): value if equals else True for name, equals, value in words}
    for name, value in options.items():
        if not re.fullmatch("[a-z][a-z-]+", name) or "\n" in str(value):
            raise InputError(f"--slurm-options takes words like partition=gpu or exclusive, not {name!r}")
        if name in ("clusters", "cluster") and (value in (True, "all") or "," in str(value)):
            raise InputError(f"--slurm-options: {name} must name one cluster")
        if name in _SET_BY_US:
            advice = "; use --slurm-minutes" if name == "time" else ""
            raise InputError(f"--slurm-options cannot set {name}{advice}")
    return options

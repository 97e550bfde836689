"""Writes training curves for TensorBoard.

This uses TensorBoard's `RecordWriter`, which writes in the caller's thread. `SummaryWriter` writes in a
thread of its own, which on a full disk prints a traceback and gives an error that names no file.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import scalar, text

from extractors.support.errors import as_input_error


class Curves:
    """One TensorBoard event file, to which each epoch's values are added."""

    def __init__(self, folder: Path, first_epoch: int, caveats: Sequence[str]) -> None:
        """Start a new file. TensorBoard then drops what an interrupted run logged from `first_epoch` on."""
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(first_epoch, file_version="brain.Event:2")
        self._append(first_epoch, session_log=SessionLog(status=SessionLog.START))
        for caveat in caveats:  # curves are results too, so the caveats stand beside them
            self._append(first_epoch, summary=text("caveats", caveat))

    def add(self, epoch: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._append(epoch, summary=scalar(name, value))

    def _append(self, epoch: int, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=epoch, **content)
        with as_input_error(self.path, "cannot be written", OSError), self.path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())

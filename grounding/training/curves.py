"""Training curves for TensorBoard. Its own writer works in a thread, where a full disk is a crash."""

import io
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import text

from extractors.support.errors import as_input_error


class Curves:
    def __init__(self, folder: Path, first_epoch: int, caveats: Sequence[str]) -> None:
        """What an interrupted run logged from `first_epoch` on is withdrawn."""
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(first_epoch, file_version="brain.Event:2")
        self._append(first_epoch, session_log=SessionLog(status=SessionLog.START))
        for caveat in caveats:  # beside the curves, which are results too
            self._append(first_epoch, summary=text("caveats", caveat))

    def add(self, epoch: int, values: Mapping[str, float]) -> None:
        points = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        self._append(epoch, summary=Summary(value=points))

    def _append(self, epoch: int, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=epoch, **content)
        RecordWriter(record := io.BytesIO()).write(event.SerializeToString())
        with as_input_error(self.path, "cannot be written", OSError), self.path.open("ab") as file:
            file.write(record.getvalue())

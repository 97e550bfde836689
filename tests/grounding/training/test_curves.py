import re
import resource

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from extractors.support.errors import InputError
from grounding.training.curves import Curves


def test_a_resumed_run_replaces_the_epochs_that_it_repeats(tmp_path):
    interrupted = Curves(tmp_path, 1, ["Random weights."])
    interrupted.add(1, {"loss": 3.0, "val_miou": 10.0})
    interrupted.add(2, {"loss": 9.0, "val_miou": 90.0})
    Curves(tmp_path, 2, []).add(2, {"loss": 2.0, "val_miou": 20.0})
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(event.step, event.value) for event in events.Scalars("loss")] == [(1, 3), (2, 2)]
    assert [event.value for event in events.Scalars("val_miou")] == [10, 20]
    assert events.Tensors("caveats/text_summary")[0].tensor_proto.string_val == [b"Random weights."]


def test_a_full_disk_is_an_error_that_names_the_file(tmp_path):
    """A limit on the size of files stands in for the disk."""
    curves, limits = Curves(tmp_path, 1, []), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match=re.escape(f"{curves.path}: cannot be written (File too large)")):
        resource.setrlimit(resource.RLIMIT_FSIZE, (curves.path.stat().st_size, limits[1]))
        try:
            curves.add(1, {"loss": 1.0})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

import gc
import weakref

import torch

from grounding.training import checkpoints as checkpoint


def test_saving_keeps_no_copy_alive(tmp_path, monkeypatch):
    save, copies = checkpoint.save, []

    def watch(tensors, metadata):
        copies.extend(map(weakref.ref, tensors.values()))
        return save(tensors, metadata)

    monkeypatch.setattr(checkpoint, "save", watch)
    gc.disable()  # a long run can go many epochs between full collections
    try:
        checkpoint.save_state(tmp_path / "state", {0: [torch.ones(2), "text"]})
        assert [copy() for copy in copies] == [None]
    finally:
        gc.enable()
    tensor, text = checkpoint.load_state(tmp_path / "state")[0]
    assert (tensor.tolist(), text) == ([1, 1], "text")

import threading

import numpy as np
import pytest
import torch

from extractors.engine import Job, extract
from extractors.video.timeline import plan_clips


def job(levels):
    def read(positions):
        return (np.full((2, 2, 3), levels[position], np.uint8) for position in positions)

    return Job(str(levels), *plan_clips(np.arange(len(levels)), len(levels), 1, 1), len(levels), read)


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("four_threads")
def test_a_repeated_clip_is_encoded_once_and_lanes_keep_the_order():
    videos = [[1] * 1200 + [2, 1, 1], [1, 1], list(range(100)), [7] * 3 + list(range(8)) + [7] * 9]
    counts, threads, progress = [], set(), []

    def backbone(clips, count):
        counts.append(count)
        threads.add(torch.get_num_threads())
        return clips[:count].flatten(1)[:, :1].float()

    done = extract(backbone, map(job, videos), torch.device("cpu"), progress.append)
    assert {job.name: clips.values[:, 0].tolist() for job, clips in done} == {str(v): v for v in videos}
    assert sum(counts) == 3 + 1 + 100 + 9 and sum(progress) == sum(map(len, videos))
    assert threads == {1} and torch.get_num_threads() == 4
    later = threading.Thread(target=lambda: threads.add(torch.get_num_threads()))
    later.start()
    later.join()
    assert threads == {1, 4}

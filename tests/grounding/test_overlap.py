import numpy as np
import pytest
import torch

from grounding.spans import overlap_and_hull


@pytest.mark.parametrize("library", [np, torch])
def test_overlap_and_hull_by_hand(library):
    crossing_inside_apart = library.asarray([[0, 4], [3, 4], [8, 9]])
    overlap, hull = overlap_and_hull(crossing_inside_apart, library.asarray([2, 6]), library)
    assert (overlap.tolist(), hull.tolist()) == ([2, 1, -2], [6, 4, 7])

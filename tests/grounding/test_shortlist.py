import numpy as np
import pytest

from grounding.search import best_videos
from grounding.shortlist import Hits, Pieces, Segment, Shortlist, piece_starts


def test_pieces_end_where_the_picture_changes():
    rng = np.random.default_rng(0)
    pictures = np.eye(8, dtype="f4")[[0] * 9 + [1] * 2 + [2] * 20 + [3]] + rng.normal(0, 0.01, (32, 8))
    assert piece_starts(pictures, 4).tolist() == [0, 9, 11, 31]
    assert piece_starts(pictures[:3], 5).tolist() == [0, 1, 2]


def test_a_still_picture_gets_pieces_of_like_length():
    assert np.diff(piece_starts(np.ones((400, 4), "f4"), 100), append=400).max() <= 8


@pytest.mark.parametrize("sentence_count", [1, 3])
def test_the_shortlist_agrees_with_brute_force_and_leaves_out_unusable_videos(sentence_count):
    rng = np.random.default_rng(0)
    vectors = (3 + rng.normal(size=(30, 20, 33)) * rng.uniform(0.2, 2, 33)).astype("f4")
    videos = [Pieces(rows, np.arange(20.0)) for rows in vectors]
    sentences, usable = rng.normal(size=(sentence_count, 33)).astype("f4"), np.arange(30) % 3 > 0
    shortlist = Shortlist([Segment.pack(videos[:29]), Segment.pack(videos[29:])], usable)
    exact = np.einsum("se,vpe->svp", sentences, vectors)

    hits = shortlist.best(sentences, 10)
    found = exact[np.arange(sentence_count)[:, None], hits.videos, hits.times.astype(int)]
    np.testing.assert_allclose(hits.matches, found, atol=0.4)
    np.testing.assert_allclose(
        found, -np.sort(-exact[:, usable].reshape(sentence_count, -1))[:, :10], atol=0.4
    )
    everything = shortlist.best(sentences, 10_000)
    assert everything.videos.shape == (sentence_count, 400) and usable[everything.videos].all()


def test_a_paragraph_prefers_the_video_that_has_all_of_its_sentences():
    matches = np.array([[9.0, 6, 1], [7, 6, 0]])
    assert best_videos(Hits(np.array([[4, 5, 7], [6, 5, 7]]), matches, matches)).tolist() == [5, 4, 6, 7]

import math

import numpy as np
import pytest

from extractors.speech.likeness import Speech, stems
from extractors.speech.sentence_encoder import ENGLISH, MULTILINGUAL, embed, embed_query
from extractors.speech.transcript import Cue, Transcript
from extractors.support.errors import InputError

CUES = (Cue(0, 4, "Chop onions"), Cue(6, 8, "onion"), Cue(8, 9, "♪"), Cue(12, 13, "too late"))


def test_forms_of_a_word_have_one_stem():
    assert stems("Slicing sliced slices, SLICE") == ["slic"] * 4
    assert stems("función function 切洋葱") == ["funci", "funct", "切", "洋", "葱"]


def test_words_are_placed_within_their_cues_and_weighed_by_rarity():
    speech = Speech.of(Transcript(CUES), 10)
    assert speech.cue_at.tolist() == [0, 0, 0, 0, -1, -1, 1, 1, -1, -1]
    by_rarity, shared = speech.word_matches(["chop the onion"])[:, 0]
    assert shared.tolist() == [0, 1, 0, 0.5, 0, 0, 0, 0.5, 0, 0]
    assert by_rarity[[1, 3]] == pytest.approx([math.log(3) ** 2, math.log(2) ** 2])
    assert speech.share_said("chop the garlic") == 0.5
    assert Speech.of(Transcript(CUES[2:]), 10) is None


def test_the_real_encoders_match_meaning_within_and_across_languages():
    said = ["now slice the onions thinly", "the train leaves from platform nine", "my dog loves the beach"]
    cases = {
        ENGLISH: ("A puppy plays by the sea", "Cut up a vegetable"),
        MULTILINGUAL: ("Un perro juega en la playa", "Cortar la cebolla en rodajas"),
    }
    for expected, sentences in cases.items():
        try:
            encoder, vectors = embed_query(sentences, True)
        except InputError:
            pytest.skip(f"needs {expected}, which cannot be downloaded")
        assert encoder == expected
        assert np.argmax(vectors @ embed(encoder, said).T, 1).tolist() == [2, 0]

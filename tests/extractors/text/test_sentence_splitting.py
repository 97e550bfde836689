import textwrap

import pytest

from extractors.text.sentence_splitting import split_sentences

LONG = "A woman in a long green coat crosses the square and finally greets"


@pytest.mark.parametrize(
    "marked",
    [
        "Bake at 350 F.|Cool it to 20°C.|Add approx. 2 tbsp. of oil.|Wait 5 min.|Serve.",
        "Heat to 90 degrees C. for an hour.|Take vitamin D.|Rest.",
        "Dogs bark.|cats run.|birds sing!|do fish swim?|yes",
        "add 2 tsp. salt.|wait 5 min.|then stir",
        "Mr. J. R. Smith meets John F. Kennedy in St. Louis.|They walk down Main St.|He waves.",
        "A U.S. Army truck leaves the U.S.|It is 5 p.m.|Rain falls.",
        "She buys fruit, e.g. Fuji apples, pears, etc. and pays.|He says no.|Player no. 7 scores.",
        '"Stop!" he shouts.|She says "Go."|He waits... and leaves.',
        "He counts to 3.|She comes 2nd.|Tom opens notes.txt at example.com.",
        "So do I.|Ann walks in.|dogs follow.",
        'A sign reads "Wait! Look left." in red.|He hits a 5" nail.|She cuts a 2" board.',
        '"She sits.|She reads."',
        "Step 2 is hard.|He calls Max.|Max comes.",
    ],
)
def test_full_stops(marked):
    assert split_sentences(marked.replace("|", " ")) == marked.split("|")


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("STEP 1. Peel it. Step 2: Cut it. 3. Eat.", ["Peel it.", "Cut it.", "Eat."]),
        ("Step 1\nPeel it\na) Cut it\n(2) Eat", ["Peel it", "Cut it", "Eat"]),
        ("He sits.She stands.", ["He sits.", "She stands."]),
        (f"{LONG} us\nChildren play\nShe leaves.", [f"{LONG} us", "Children play", "She leaves."]),
        (f"{LONG.lower()} us\nshe leaves.", [f"{LONG.lower()} us", "she leaves."]),
        (f"{LONG}\nAnn. She leaves.", [f"{LONG} Ann.", "She leaves."]),
        ("He visits the\nLouvre with Dr.\nLee.", ["He visits the Louvre with Dr. Lee."]),
        ("He sits.\nshe stands\nthey leave.", ["He sits.", "she stands", "they leave."]),
    ],
)
def test_lists_and_lines(text, sentences):
    assert split_sentences(text) == sentences


@pytest.mark.parametrize("width", range(68, 100, 4))
def test_wrapped_prose(width):
    sentences = [f"{LONG} Ann Lee, who waves.", "Then they walk to Paris with 3 dogs and I follow them."] * 4
    assert split_sentences(textwrap.fill(" ".join(sentences), width)) == sentences

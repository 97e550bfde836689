import json

import pytest

from extractors.encoders.language import foreign_language, language_objection

ENGLISH = [
    *("", "42", "e^x", "π", "\x00\ud800", "Intro", "Q&A", "Mona Lisa", "Leonardo da Vinci", "add gochujang"),
    *(
        "add jalapeños",
        "pour sake",
        "serve al dente",
        "Beyoncé sings",
        "a sign that says 東京",
        "PERSON SITS",
    ),
]
FOREIGN = {
    "Una persona abre la puerta.": "Spanish",
    "UNA PERSONA ABRE LA PUERTA": "Spanish",
    "Un homme ouvre la porte.": "French",
    "Ein Mann öffnet die Tür.": "German",
    "Uma mulher lê um livro.": "Portuguese",
    "Человек открывает дверь и выходит": "Russian",
    "一个人打开门": "Chinese",
}


@pytest.mark.parametrize("sentence", ENGLISH, ids=ascii)
def test_english_passes(sentence):
    assert language_objection(sentence) == ""


@pytest.mark.parametrize("sentence", FOREIGN)
def test_the_message_names_the_language_and_what_to_use(sentence):
    message = language_objection(sentence)
    assert FOREIGN[sentence] in message and "Translate" in message and "--encoder" in message


@pytest.mark.parametrize("sentence", ["犬", "кот", "un perro corre", "der Hund läuft", "Introducción"])
def test_short_foreign_text_is_caught(sentence):
    assert foreign_language(sentence)


def test_published_recipe_steps_pass(reference):
    videos = json.loads((reference / "data/annotations/youcook2/yc2_val.json").read_text())
    sentences = [sentence for video in videos.values() for sentence in video["sentences"]]
    assert len(sentences) > 3000
    assert [sentence for sentence in sentences if foreign_language(sentence)] == []

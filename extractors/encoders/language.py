"""Tells when a sentence is not in English, for models that know no other language."""

import unicodedata

import pycld2

MULTILINGUAL_ENCODER = "google/siglip2-base-patch16-224"
_LONGEST_NAME = 3  # words
_MARGIN = 6.0  # by which the other language's log-likelihood must exceed that of English
_CLEAR_MARGIN = 20.0  # the same, if the two detectors name different languages


def language_objection(sentence: str) -> str:
    """Return a message that says what to do if a sentence is not in English, and otherwise an empty string."""
    if not (language := foreign_language(sentence)):
        return ""
    return (
        f"This sentence seems to be in {language}, and the model reads only English. Translate the sentence, "
        f"or use a multilingual encoder, such as --encoder {MULTILINGUAL_ENCODER}"
    )


def foreign_language(sentence: str) -> str:
    """Name a sentence's language if it is clearly not English. In any doubt, return an empty string.

    One detector alone takes many short English titles for foreign ones, so two have to agree. The first
    starts at once. The second takes half a second to load, and is asked only about what the first suspects.
    """
    text = "".join(char if char.isprintable() else " " for char in unicodedata.normalize("NFKC", sentence))
    _, _, ((name, code, _, _), *_) = pycld2.detect(text, isPlainText=True, bestEffort=True)
    if _is_in_another_script(text):
        return "another language" if code in ("en", "un") else _readable(name)
    if code in ("en", "un") or _may_be_a_name(text):
        return ""
    import py3langid

    scores = dict(py3langid.rank(text.lower()))
    if scores.get(code, -float("inf")) - scores["en"] > _MARGIN and code == next(iter(scores)):
        return _readable(name)
    return "another language" if max(scores.values()) - scores["en"] > _CLEAR_MARGIN else ""


def _is_in_another_script(text: str) -> bool:
    names = [unicodedata.name(char, "") for char in text if char.isalpha()]
    latin, greek = (sum(name.startswith(script) for name in names) for script in ("LATIN", "GREEK"))
    if greek == len(names) - latin and greek <= 2:  # symbols in a formula
        return False
    return len(names) - latin > latin


def _may_be_a_name(text: str) -> bool:
    """Tell whether the text is one word, or a few of which the first and the last have a capital."""
    words = text.split()
    return len(words) <= 1 or (len(words) <= _LONGEST_NAME and words[0].istitle() and words[-1].istitle())


def _readable(name: str) -> str:
    """Turn the detector's "SPANISH" or "ChineseT" into an ordinary name."""
    return "Chinese" if name.startswith("Chinese") else name.replace("_", " ").title()

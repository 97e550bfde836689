"""Tells when a sentence is not in English, for models that know no other language."""

import re
import unicodedata

import pycld2

MULTILINGUAL_ENCODER = "google/siglip2-base-patch16-224"
_LONGEST_NAME = 3  # words
# By how much another language's log-likelihood must exceed that of English: if both detectors find it likely,
# if they do but the text has only one or two words, and if only the second detector does.
_MARGIN, _SHORT_TEXT_MARGIN, _LONE_MARGIN = 6.0, 12.0, 20.0
_FOREIGN_SMALL_WORD = re.compile(r"\b(el|la|las|los|le|les|il|un|una|une|de|del|der|das|ein|eine|und|y|et)\b")


def language_objection(sentence: str) -> str:
    """Return what to do about a sentence that is not in English, or an empty string if it is."""
    if not (language := foreign_language(sentence)):
        return ""
    return (
        f"This sentence seems to be in {language}, and the model reads only English. Translate the sentence, "
        f"or use a multilingual encoder, such as --encoder {MULTILINGUAL_ENCODER}"
    )


def foreign_language(sentence: str) -> str:
    """Name a sentence's language if it is clearly not English. In any doubt, return an empty string.

    One detector alone takes many short English titles for foreign ones, so there are two. The first starts
    at once. The second takes half a second to load, and is asked only about text that looks foreign.
    """
    text = "".join(char if char.isprintable() else " " for char in unicodedata.normalize("NFKC", sentence))
    _, _, ((name, code, _, _), *_) = pycld2.detect(text, isPlainText=True, bestEffort=True)
    if _is_in_another_script(text):
        return "another language" if code in ("en", "un") else _readable(name)
    words, lowered, suspected = text.split(), text.lower(), code not in ("en", "un")
    has_accents = any(char.isalpha() and not char.isascii() for char in text)
    if _may_be_a_name(words) or not (suspected or has_accents or _FOREIGN_SMALL_WORD.search(lowered)):
        return ""
    import py3langid

    scores = dict(py3langid.rank(lowered))
    margin = _MARGIN if len(words) > 2 else _SHORT_TEXT_MARGIN
    if suspected and code in scores and scores[code] - scores["en"] > margin:
        return _readable(name)
    return "another language" if max(scores.values()) - scores["en"] > _LONE_MARGIN else ""


def _is_in_another_script(text: str) -> bool:
    names = [unicodedata.name(char, "") for char in text if char.isalpha()]
    latin, greek = (sum(name.startswith(script) for name in names) for script in ("LATIN", "GREEK"))
    if greek == len(names) - latin and greek <= 2:  # symbols in a formula
        return False
    return len(names) - latin > latin


def _may_be_a_name(words: list[str]) -> bool:
    """Tell whether these are two or three words, of which the first and the last have a capital."""
    return 2 <= len(words) <= _LONGEST_NAME and words[0].istitle() and words[-1].istitle()


def _readable(name: str) -> str:
    """Turn the detector's "SPANISH" or "ChineseT" into an ordinary name."""
    return "Chinese" if name.startswith("Chinese") else name.replace("_", " ").title()

"""Splits English text into sentences, as a reader would."""

import re

from extractors.support.text_files import one_line


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Abbreviations, by what may follow them.
_NEVER_LAST = _words(
    "mr mrs ms mx prof rev capt sgt lt sen gov messrs e.g i.e eg ie cf vs viz approx appr incl esp"
)
_BEFORE_NUMBERS = _words(
    "no nos fig figs vol ch p pp ca c est ep pt rm jan feb mar apr jun jul aug sep sept oct nov dec"
)
_PART_OF_NAMES = _words("dr st mt ft jr sr inc ltd co corp bros ave blvd rd dept univ gen col")
_MAY_BE_LAST = _words(
    "etc al a.m p.m tsp tsps tbsp tbsps tbs oz fl lb lbs qt pkg doz min mins sec secs hr hrs deg temp "
    "med lg sq max misc"
)
_UNITS = _words("in c f g kg mg l ml cm mm m km s h pt gal yd mi")  # only after a number

_SUBJECTS = _words("he she they we i you it then there someone somebody afterwards finally")
_SENTENCE_STARTS = _SUBJECTS | _words(
    "the a an this that these those his her their its my our next now after before when while as but and so "
    "later first meanwhile once another one two several some people in on at"
)
_BEFORE_LETTERS = _words(
    "degrees degree vitamin plan point letter option row gate room section type size part key"
)
_NEEDS_NEXT_WORD = _words("a an the and or but of into onto from their its my your than whose")
_PREPOSITIONS = _words("to with at in on by for about as is was are named called")

_STOP = re.compile(
    r"(?<![.!?\u2026])([.!?\u2026]++)([\"'\u2019\u201d)\]]*+)( |(?<=[a-z]{2}[.!?])(?=[A-Z][a-z ]))"
)
_QUOTE_OPENED = re.compile(r" [\"\u201c]\w[^\"\u201d]*$")
_QUOTE_CLOSES = re.compile(r"[^\"\u201c]*[^ \"][\"\u201d]")
_SENTENCE_END = re.compile(r"[.!?\u2026][\"'\u2019\u201d)]*$")
_BULLET = re.compile(
    r"((?i:step|part|scene|shot) ?\d{1,3}( ?[:)\u2013\u2014-]|\.|$)"
    r"|\(?(\d{1,3}|[a-z])[.)]|[-*+\u2022\u2013])( |$)"
)
_HEADING = re.compile(r"#{1,6} ")
_FULL_LINE = 60  # characters; an editor does not wrap a shorter line
_CONTEXT_CHARACTERS = 80  # how much text on each side of a full stop is examined


def split_sentences(text: str) -> list[str]:
    """Split a text into sentences.

    A line break also ends a sentence, unless it only wraps a long line. Bullets, labels such as "Step 1." and
    Markdown headings are dropped.
    """
    lines = [one_line(line) for line in text.splitlines() if not _HEADING.match(line)]
    pieces = (piece for run in _unwrap(lines) for piece in _split_line(run))
    sentences = map(_without_label, pieces)
    return [sentence for sentence in sentences if any(map(str.isalnum, sentence))]


def _without_label(text: str) -> str:
    return text[label.end() :] if (label := _BULLET.match(text)) else text


def _unwrap(lines: list[str]) -> list[str]:
    """Join the lines that continue the line above them."""
    is_prose = any(_SENTENCE_END.search(line[-_CONTEXT_CHARACTERS:]) for line in lines)
    runs: list[list[str]] = []
    for above, line in zip(["", *lines], lines):
        if is_prose and above and line and not _BULLET.match(line) and _continues(runs[-1], line):
            runs[-1].append(line)
        elif line:
            runs.append([line])
    return [" ".join(run) for run in runs]


def _continues(run: list[str], line: str) -> bool:
    """Return whether `line` continues the sentence in the lines of `run` above it."""
    above, first = run[-1], _first_word(line)
    last = above.rpartition(" ")[2]
    if _SENTENCE_END.search(last):
        return not _ends_with_sentence(above, line)
    if last.endswith((",", ";")) or last in _NEEDS_NEXT_WORD:
        return True
    is_full = len(above) >= _FULL_LINE
    if not first[:1].isupper():
        writer_uses_capitals = _first_word(_without_label(run[0]))[:1].isupper()
        return (writer_uses_capitals and first[:1].islower()) or (is_full and first not in _SUBJECTS)
    # A capital starts a sentence, unless it may be a name in wrapped prose.
    if not is_full or (first.lower() in _SENTENCE_STARTS and first != "I"):
        return False
    is_wrapped = len(_split_line(above)) > 1 or len(_split_line(line)) > 1
    return is_wrapped or last in _PREPOSITIONS or last[:1].isupper()


def _ends_with_sentence(above: str, line: str) -> bool:
    """Return whether the stop at the end of `above` ends a sentence, given the line below it."""
    end, start = above[-_CONTEXT_CHARACTERS:], line[:_CONTEXT_CHARACTERS]
    return len(_split_line(f"{end} {start}")) == len(_split_line(end)) + len(_split_line(start))


def _split_line(line: str) -> list[str]:
    pieces, start = [], 0
    for stop in _STOP.finditer(line):
        before = line[max(start, stop.start() - _CONTEXT_CHARACTERS) : stop.start()]
        if _ends_sentence(before, stop[1], stop[2], line[stop.end() : stop.end() + _CONTEXT_CHARACTERS]):
            pieces.append(line[start : stop.end()].strip())
            start = stop.end()
    return [*pieces, line[start:]]


def _ends_sentence(before: str, mark: str, closing: str, after: str) -> bool:
    """Return whether a punctuation `mark`, with its `closing` quotes or brackets, ends a sentence."""
    if not closing and _QUOTE_OPENED.search(before) and _QUOTE_CLOSES.match(after):
        return False  # a short quotation belongs to the sentence that quotes it
    following = _first_word(after)
    is_capital = following[:1].isupper()
    if mark == "." and closing:
        return is_capital or following in _SUBJECTS
    if mark == ".":
        return _is_full_stop(before, following)
    if closing or mark[-1] not in "!?":  # as in: "Stop!" he says. Or: she waits... and leaves
        return is_capital
    return True


def _is_full_stop(before: str, following: str) -> bool:
    """Return whether a point ends a sentence, and not just an abbreviation or an initial."""
    *_, earlier, typed = ["", "", *before.split()]
    typed = typed.lstrip("(\"'\u2018\u201c[")
    word = typed.lower().lstrip("0123456789/\u00bd\u00bc\u00be\u00b0")
    follows_degrees = earlier.lower().startswith(("deg", "\u00b0"))
    after_number = word != typed.lower() or earlier[-1:].isnumeric() or follows_degrees
    is_capital = following[:1].isupper()
    if word in _MAY_BE_LAST or (after_number and (word in _UNITS or word in ("ft", "ms"))):
        return is_capital or following in _SUBJECTS
    if after_number and word != typed.lower():  # 3rd, 1st or 12
        return True
    if word in _NEVER_LAST or (word in _BEFORE_NUMBERS and following[:1].isdigit()):
        return False
    is_letter = len(typed) == 1 and typed.isupper()
    if typed == "I" or (is_letter and earlier.lower() in _BEFORE_LETTERS):
        return True
    if is_letter or word in _PART_OF_NAMES or re.fullmatch(r"([a-z]{1,2}\.)+[a-z]", word):
        return following.lower() in (_SENTENCE_STARTS if is_capital else _SUBJECTS)
    return True


def _first_word(text: str) -> str:
    word = re.search(r"[^\W_]+", text)
    return word[0] if word else ""

"""Limits on the size of input. Each limit is far above ordinary use.

The functions raise an InputError that starts with `where` if a limit is exceeded.
"""

from extractors.support.errors import InputError

SIDE = 16_384  # pixels
PIXELS = SIDE * SIDE // 2
ASPECT = 50  # a very thin picture would become huge when it is resized for a network
HOURS = 48
FRAMES = 10_000_000
SENTENCE_CHARACTERS = 5_000
PARAGRAPH_SENTENCES = 2_000
TEXT_CHARACTERS = 1_000_000


def check_picture(where: object, width: int, height: int) -> None:
    if max(width, height) > min(SIDE, ASPECT * min(width, height)) or width * height > PIXELS:
        raise InputError(
            f"{where}: the picture is {width:,} x {height:,}. The limit is {SIDE:,} a side, "
            f"{PIXELS / 1e6:.0f} megapixels, and one side {ASPECT} times the other"
        )


def check_length(where: object, seconds: float, frames: float = 0) -> None:
    if seconds > 3600 * HOURS:
        raise InputError(f"{where}: lasts longer than the limit of {HOURS} hours")
    if frames > FRAMES:
        raise InputError(f"{where}: has more frames than the limit of {FRAMES:,}")


def check_sentence(where: object, sentence: str) -> None:
    if len(sentence) > SENTENCE_CHARACTERS:
        raise InputError(
            f"{where}: the sentence has {len(sentence):,} characters. The limit is {SENTENCE_CHARACTERS:,}"
        )


def check_paragraph(where: object, sentences: int, advice: str) -> None:
    if sentences > PARAGRAPH_SENTENCES:
        raise InputError(
            f"{where}: the paragraph has {sentences:,} sentences. "
            f"The limit is {PARAGRAPH_SENTENCES:,}; {advice}"
        )

"""Detection of text that is not English.

A language identifier is unreliable on terse reports and on Latin anatomy, so it decides only if
many of the words are not in an English dictionary.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from protorad_tasks.deidentification import lexicon

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# Frequent in English reports, but not in titles or headings, nor in other languages.
_ENGLISH_MARKERS = (
    "the|and|with|without|within|there|this|are|not|left|right|small|large|mild|moderate|acute|seen"
    "|clear|unremarkable|unchanged|lungs?|heart|effusions?|tear|disease|size|evidence|narrowing"
)
_MIN_MARKER_FRACTION = 0.05
_MIN_UNKNOWN_FRACTION = 0.2  # of the letters
_MIN_PROBABILITY = 0.15
_MIN_ODDS_AGAINST_ENGLISH = 5
_MAX_SAMPLE_LENGTH = 2000
_MAX_ABBREVIATION_LENGTH = 3
_ENGLISH_OR_LATIN_SUFFIX = re.compile(r"(?:[aeo]sis|itis|aly|thy|aemia|ities|thorax|tus|ium|ae)$")
_TITLED_NAME = re.compile(r"\b(?:Dr|Prof|Mrs?|Ms)\b\.?(?:[ -][^\W\da-z]\w*\.?){1,4}")
_LANGUAGES = """en la af ar bg bn ca cs da de el es et fa fi fr he hi hr hu id it ja ko lt lv nl
    no pl pt ro ru sk sl sr sv ta th tr uk ur vi zh"""


def is_evidently_english(text: pl.Expr) -> pl.Expr:
    """The vectorized prefilter of `is_foreign`."""
    marker_count = text.str.to_lowercase().str.count_matches(rf"\b(?:{_ENGLISH_MARKERS})\b")
    # The length estimates the word count, because some scripts have no spaces.
    return marker_count >= _MIN_MARKER_FRACTION * text.str.len_bytes() / 7


def is_foreign(text: str) -> bool:
    """Whether `text` is in a language other than English or anatomical Latin."""
    text = _TITLED_NAME.sub("", text[:_MAX_SAMPLE_LENGTH])
    words = re.findall(r"[^\W\d_]+", text)
    min_length = _MIN_UNKNOWN_FRACTION * sum(map(len, words))
    unknown_words = [word for word in words if not _is_english_word(word.lower())]
    if sum(map(len, unknown_words)) <= min_length:
        return False
    if sum(len(word) for word in unknown_words if not _is_person_name(word)) <= min_length:
        return False
    ranking = _load_identifier().rank(text.lower())
    language, probability = ranking[0]
    min_probability = max(_MIN_PROBABILITY, _MIN_ODDS_AGAINST_ENGLISH * dict(ranking)["en"])
    return language not in ("en", "la") and probability >= min_probability


def _is_english_word(word: str) -> bool:
    return (
        (len(word) <= _MAX_ABBREVIATION_LENGTH and word.isascii())
        or len(set(word)) == 1  # a symbol, or a mask such as XXXX
        or bool(_ENGLISH_OR_LATIN_SUFFIX.search(word))
        or word in lexicon.CLINICAL_WORDS
        or word in lexicon.load_english_word_ranks()
    )


def _is_person_name(word: str) -> bool:
    key = lexicon.make_lookup_key(word)
    return word[0].isupper() and (key in lexicon.EPONYMS or key in lexicon.load_person_names())


@cache
def _load_identifier() -> LanguageIdentifier:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LANGUAGES.split())
    return identifier

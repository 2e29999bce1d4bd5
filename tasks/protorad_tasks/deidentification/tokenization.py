"""Split normalized text into word tokens, with the lexical features that the detectors use."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from string import ascii_lowercase

from protorad_tasks.deidentification.lexicon import (
    CLINICAL_WORDS,
    COMMON_WORDS,
    EPONYMS,
    FUNCTION_WORDS,
    load_english_word_ranks,
    load_given_names,
    load_person_names,
    read_word_list,
)
from protorad_tasks.deidentification.spans import Span

# The possessive suffix is outside the token, so that masking preserves it: "[NAME]'s knee".
_WORD = re.compile(r"([^\W\d_]++(?:'(?![sS]\b)[^\W\d_]++)*+)('[sS]\b)?")
_INFLECTION = re.compile(r"(?:ies|ied|es|s|ed|ing|ally|ly)$")
_MEDICAL_SUFFIXES = tuple(read_word_list("medical_suffixes"))
_MEDICAL_PREFIXES = tuple(read_word_list("medical_prefixes"))
_ENGLISH_SUFFIXES = ("ed", "ly", "tion", "sion", "ment", "ness", "ive", "ous", "ical", "ible")
_EPONYM_NOUNS = read_word_list("eponym_nouns")
_DISEASE_NOUNS = frozenset({"disease", "syndrome", "sign", "palsy", "criteria", "test", "score"})
_VOCABULARY = FUNCTION_WORDS | CLINICAL_WORDS | COMMON_WORDS


@dataclass(slots=True, eq=False, repr=False)  # a repr would contain report text
class TokenFeatures:
    """The features of a word that do not depend on its context."""

    key: str  # the lookup key for word lists
    is_title: bool  # title case: Baker, McKay, O'Neil
    is_upper: bool
    is_clinical: bool
    is_safe: bool  # masked only on strong evidence: "small", "with", "Schmorl"
    is_common: bool  # safe and in a dictionary; "Postlethwaite" is safe only by its affixes
    is_listed_name: bool  # in the lists of given names and surnames
    is_given_name: bool
    is_name_like: bool  # not safe, and either a listed name or not an English word


type _FeatureValues = tuple[str, bool, bool, bool, bool, bool, bool, bool, bool]
_get_feature_values: attrgetter[_FeatureValues] = attrgetter(*TokenFeatures.__match_args__)


@dataclass(slots=True, eq=False, repr=False)
class Token(TokenFeatures):
    """A node in a doubly linked list of words, which has an empty sentinel at each end."""

    start: int
    end: int
    gap: str  # the text between the previous token (after its possessive suffix) and this one
    is_possessive: bool
    previous: Token
    next: Token

    @property
    def is_capitalized(self) -> bool:
        return self.is_title or self.is_upper

    @property
    def touches_digit(self) -> bool:
        """Whether the token is part of a code such as L4 or 3T."""
        return self.gap[-1:].isdigit() or self.next.gap[:1].isdigit()

    @property
    def is_initial(self) -> bool:
        if len(self.key) != 1 or self.touches_digit or self.next.gap in ("-", "/"):
            return False
        is_word = self.key in "ai" and self.next.gap == " "
        return self.next.gap.startswith(".") or (self.is_upper and not is_word)

    @property
    def is_label(self) -> bool:
        """Whether a colon follows, as it does a field label."""
        return self.next.gap.startswith(":")

    @property
    def is_modifier(self) -> bool:
        """Whether the token modifies a clinical word, as in "small effusion"."""
        is_joined = self.next.gap in (" ", "-") and not self.is_possessive
        return is_joined and self.next.is_clinical and not self.next.is_label

    @property
    def starts_line(self) -> bool:
        return "\n" in self.gap or not self.previous.key

    @property
    def starts_sentence(self) -> bool:
        return self.gap not in (" ", ", ", " (") or self.starts_line


def _is_inflection(key: str, vocabulary: frozenset[str]) -> bool:
    stem = _INFLECTION.sub("", key)
    lemmas = (stem, stem + "e", stem + "y", key.removesuffix("ly"))
    return stem != key and len(stem) > 2 and not vocabulary.isdisjoint(lemmas)


def _is_field_name(word: str) -> bool:
    """Return whether `word` consists of vocabulary words in camel case, such as PatientID."""
    parts = re.findall("[A-Z][a-z]{2,}|[A-Z]{2,}", word)
    return "".join(parts) == word and all(part.lower() in _VOCABULARY for part in parts)


@lru_cache(maxsize=50_000)
def get_features(word: str) -> TokenFeatures:
    key = word.lower().replace("'", "")
    is_listed_name = key in load_person_names()
    is_english = key in load_english_word_ranks()
    is_given_name = key in load_given_names()
    is_clinical = key in CLINICAL_WORDS
    is_safe = key in _VOCABULARY or len(key) < 2
    if not is_given_name:  # "Carly" is not an adverb
        is_clinical |= _is_inflection(key, CLINICAL_WORDS)
        is_safe |= _is_inflection(key, _VOCABULARY)
    if not is_listed_name:  # "Thomas" is not a plural in -omas
        has_affix = key.endswith(_MEDICAL_SUFFIXES) or key.startswith(_MEDICAL_PREFIXES)
        is_clinical |= has_affix and len(key) > 6
        is_safe |= is_clinical or key in EPONYMS or _is_field_name(word)
        is_safe |= is_english and key.endswith(_ENGLISH_SUFFIXES)
    is_plural_acronym = len(word) > 2 and word[:-1].isupper()
    return TokenFeatures(
        key=key,
        is_title=word[:1].isupper() and not word.isupper() and not is_plural_acronym,
        is_upper=word.isupper(),
        is_clinical=is_clinical,
        is_safe=is_safe,
        is_common=is_safe and (is_english or key in _VOCABULARY or len(key) < 2),
        is_listed_name=is_listed_name,
        is_given_name=is_given_name,
        is_name_like=not is_safe and (is_listed_name or not is_english),
    )


def tokenize_text(text: str) -> list[Token]:
    """Return the linked tokens of normalized `text`, without the sentinels."""
    sentinel_values = _get_feature_values(get_features(""))
    last = Token(*sentinel_values, 0, 0, "\n", False, None, None)  # type: ignore[arg-type]
    last.previous = last
    tokens = []
    cursor = 0
    for match in _WORD.finditer(text):
        values = _get_feature_values(get_features(match[1]))
        start, end = match.span(1)
        gap = text[cursor:start]
        last.next = Token(*values, start, end, gap, bool(match[2]), last, last)
        last = last.next
        tokens.append(last)
        cursor = match.end()
    gap = text[cursor:] + "\n"
    last.next = Token(*sentinel_values, len(text), len(text), gap, False, last, last)
    last.next.next = last.next
    return tokens


def join_keys(tokens: Iterable[Token]) -> str:
    return " ".join(token.key for token in tokens)


def get_name_span(name: Sequence[Token]) -> Span:
    """Include the period of a final initial, unless that period could end the sentence."""
    last = name[-1]
    after = last.next
    sentence_continues = after.gap.startswith((".,", ".)", ".;", ".'")) or (
        after.gap == ". " and last.is_upper and not after.is_capitalized and bool(after.key)
    )
    return Span(name[0].start, last.end + (last.is_initial and sentence_continues), "NAME")


def is_eponym(token: Token) -> bool:
    """Return whether `token` is part of a clinical term: "Baker cyst", "Framingham Risk Score"."""
    is_listed = token.key in EPONYMS
    if is_listed and token.previous.key == "of" and token.previous.previous.is_clinical:
        return True
    nouns = _DISEASE_NOUNS if token.is_possessive and not is_listed else _EPONYM_NOUNS
    after = token.next
    for _ in range(3):
        if after.gap not in (" ", "-", "' ") or after.is_label:
            return False
        is_head_noun = after.key in nouns or after.key.removesuffix("s") in nouns
        if is_head_noun or (is_listed and after.key in ("view", "unit", "units")):
            return True
        is_qualifier = after.is_safe and after.key not in FUNCTION_WORDS
        is_qualifier &= is_listed or after.is_title
        if not (is_qualifier or after.gap == "-" or (is_listed and after.key in EPONYMS)):
            return False
        after = after.next
    return False


@lru_cache(maxsize=10_000)
def is_typo(key: str) -> bool:
    """Return whether `key` is not a listed name and is one edit from a clinical or common word."""
    if not 4 < len(key) < 25 or key in load_person_names():
        return False
    for head, tail in ((key[:index], key[index:]) for index in range(len(key) + 1)):
        edits = [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        edits += [head + letter + rest for letter in ascii_lowercase for rest in (tail, tail[1:])]
        if not CLINICAL_WORDS.isdisjoint(edits) or not COMMON_WORDS.isdisjoint(edits):
            return True
    return False

"""Occurrences of the names that a row's columns give."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

from protorad_tasks.deidentification.lexicon import (
    CREDENTIALS,
    EPONYMS,
    FUNCTION_WORDS,
    PARTICLES,
    TITLES,
    load_english_word_ranks,
    make_lookup_key,
)
from protorad_tasks.deidentification.phi_tagger.decoding import TaggedText
from protorad_tasks.deidentification.spans import Span
from protorad_tasks.deidentification.tokenization import (
    Token,
    get_features,
    get_name_span,
    is_eponym,
    tokenize_text,
)

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_NAME_SEPARATOR = re.compile(r"[\s,^_./\"'()-]+")
# A known name that reads as clinical text is still masked above this probability.
_TAGGER_THRESHOLD = 0.1
_PERSON_VERBS = frozenset(
    {"is", "was", "has", "had", "reports", "presents", "presented", "denies", "states", "fell"}
)


def build_name_variants(names: Iterable[str]) -> set[str]:
    """Return the lookup keys of the names' parts: O'Neil gives oneil and neil, Müller mueller."""
    variants: set[str] = set()
    for name in names:
        lowercase = name.lower()
        for spelling in {lowercase, lowercase.translate(_UMLAUTS), re.sub("['’]", " ", lowercase)}:
            words = make_lookup_key(spelling).split()
            variants.update(words)
            # Concatenations, as in user names and file names: janedoe, jdoe.
            for first, second in permutations(words[:4], 2):
                variants.update(filter(_is_out_of_vocabulary, (first + second, first[0] + second)))
    return variants


def _is_out_of_vocabulary(key: str) -> bool:
    return len(key) > 3 and not (key in load_english_word_ranks() or get_features(key).is_clinical)


def _is_used_as_name(token: Token) -> bool:
    """Return whether a token that matches a known name is used as a name in its context."""
    before = token.previous
    after = token.next
    if len(token.key) == 1 or token.key in TITLES:
        return False
    if token.key in EPONYMS and not token.is_clinical:
        return not is_eponym(token)
    if (token.key in PARTICLES or token.key in CREDENTIALS) and not token.is_title:
        return False
    if not token.is_common:
        return True
    if token.touches_digit:
        return False
    if token.is_possessive:
        return token.key not in ("patient", "today", "it")
    if before.key in TITLES and token.gap in (" ", ". "):
        return before.is_title or not (token.is_modifier or token.key in FUNCTION_WORDS)
    if token.is_modifier:
        return False
    if before.key.endswith(("name", "patient")) and ":" in token.gap:
        return True
    if not (token.is_clinical or token.key in FUNCTION_WORDS):
        return True
    if not token.is_title:
        return False
    if token.starts_sentence:
        return after.gap == " " and after.key in _PERSON_VERBS
    return not before.is_capitalized


def _is_name(run: Sequence[Token]) -> bool:
    words = [token for token in run if len(token.key) > 1]
    if len({token.key for token in words}) > 1:
        return True
    # "SMALL, J", but not "SMALL L EFFUSION".
    has_initial = 0 < len(words) < len(run) and words[0].is_capitalized and not run[-1].is_modifier
    return has_initial or any(map(_is_used_as_name, words))


def _is_variant(token: Token, variants: set[str]) -> bool:
    return token.key in variants and (len(token.key) > 1 or token.is_initial)


def _joins_next(token: Token) -> bool:
    after = token.next
    if token.is_initial or after.is_initial:
        is_boundary = "\n" in after.gap or ("." in after.gap and not token.is_initial)
    else:
        is_boundary = "." in after.gap and after.gap != "."
    return not (is_boundary or token.is_possessive) and bool(_NAME_SEPARATOR.fullmatch(after.gap))


def find_known_names(text: str, names: Sequence[str], tagged: TaggedText) -> Iterator[Span]:
    """Yield adjacent name parts unconditionally, and a single part unless it is clinical text."""
    variants = build_name_variants(names)
    folded_text = text.lower().replace("'", "") if variants else ""
    if not any(variant in folded_text for variant in variants if len(variant) > 1):
        return
    variants = variants | {variant[0] for variant in variants}
    run: list[Token] = []
    for token in tokenize_text(text):
        if not _is_variant(token, variants):
            continue
        run.append(token)
        if not (_is_variant(token.next, variants) and _joins_next(token)):
            span = get_name_span(run)
            has_word = any(len(token.key) > 1 for token in run) and not token.is_modifier
            if _is_name(run) or (has_word and tagged.get_probability(span) > _TAGGER_THRESHOLD):
                yield span
            run = []

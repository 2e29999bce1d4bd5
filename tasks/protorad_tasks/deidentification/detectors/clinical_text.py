"""Recognize clinical text that resembles an identifier, so that the tagger cannot erase it."""

import re

from protorad_schemas.exams import BODY_PARTS, MODALITIES
from protorad_tasks.deidentification.detectors.regex_utils import CLINICAL_CODE, is_measurement
from protorad_tasks.deidentification.lexicon import DEPARTMENTS, EPONYMS, TITLES
from protorad_tasks.deidentification.spans import Span
from protorad_tasks.deidentification.tokenization import get_features, is_eponym, tokenize_text

_DEPARTMENT_WORDS = DEPARTMENTS | {"hospital", "clinic"}
_EXAM_WORD = re.compile("|".join([*BODY_PARTS.values(), *MODALITIES.values()]))
_LAB_TEST_BEFORE = re.compile(
    r"\b(?:platelets?|plts?|wbc|wcc|count|cp?k|ldh|lipase|amylase|ferritin|b?hcg|dimer|(?:pro)?bnp"
    r"|troponin|afp|cea|load)\b(?: of| was| is)?[ :=]{1,3}$",
    re.IGNORECASE,
)
_MIN_IDENTIFYING_AGE = 90
_CONTEXT_LENGTH = 40
_CODE_PREFIX = re.compile(r"[\w/-]{0,20}$")
_CODE_SUFFIX = re.compile(r"(?:[\w/-]|\.\d){0,20}")
# An identifier may have this many digits, but a size, level or image number does not.
_LONG_NUMBER = re.compile(r"\d{5}")
_SHORT_NUMBERS = re.compile(r"\d{1,3}(?: \d{1,3})*")
_DISTINCTIVE_THRESHOLD = 0.005
_NAME_THRESHOLD = 0.2
_ORDINARY_THRESHOLD = 0.8
_CLINICAL_THRESHOLD = 0.995
_WORD = re.compile(r"[^\W_]+")


def get_min_probability(text: str, span: Span) -> float:
    """Return the tagger probability that `span` needs, which depends on how ordinary it is."""
    value = text[span.start : span.end]
    if span.identifier_type != "AGE" and _SHORT_NUMBERS.fullmatch(value):
        return _ORDINARY_THRESHOLD
    words = _WORD.findall(value)
    features = [get_features(word) for word in words]
    if not all(map(str.isalpha, words)) or not all(word.is_safe for word in features):
        return _DISTINCTIVE_THRESHOLD
    if all(word.is_listed_name and word.is_title for word in features):
        return _NAME_THRESHOLD
    is_clinical = all(w.is_clinical and len(w.key) > 2 and not w.is_listed_name for w in features)
    return _CLINICAL_THRESHOLD if is_clinical else _ORDINARY_THRESHOLD


def is_clinical_span(text: str, span: Span) -> bool:
    """Return whether `span` is an eponym, an exam or department name, or a clinical number."""
    value = text[span.start : span.end]
    context_start = max(0, span.start - _CONTEXT_LENGTH)
    if value.isalpha() and value.lower() in EPONYMS:
        return ends_with_eponym(text, span)
    if span.identifier_type == "PLACE" and _is_exam_or_department(value.lower()):
        return True
    if span.identifier_type == "AGE" and (age := re.match(r"[0-9]{1,4}", value)):
        return int(age[0]) < _MIN_IDENTIFYING_AGE
    if value.isdecimal() and _LAB_TEST_BEFORE.search(text, context_start, span.start):
        return True
    if _LONG_NUMBER.search(value) or re.search(r"[^\W\d]{4}", value):
        return False
    start = next(_CODE_PREFIX.finditer(text, context_start, span.start)).start()
    end = next(_CODE_SUFFIX.finditer(text, span.end)).end()
    is_number = span.identifier_type not in ("NAME", "PLACE")
    return bool(CLINICAL_CODE.fullmatch(text, start, end)) or (
        is_number and is_measurement(text, start, end)
    )


def ends_with_eponym(text: str, span: Span) -> bool:
    """Return whether the span's last word qualifies a clinical noun, as in "Baker cyst"."""
    offset = max(0, span.start - _CONTEXT_LENGTH)
    tokens = tokenize_text(text[offset : span.end + _CONTEXT_LENGTH])
    matches = (token for token in tokens if token.end == span.end - offset)
    return any(is_eponym(token) and token.previous.key not in TITLES for token in matches)


def _is_exam_or_department(phrase: str) -> bool:
    """Routing reads exam titles, so erasing a word of one could leave a report unlabelled."""
    words = set(phrase.split())
    exam_words = {word for word in words if _EXAM_WORD.fullmatch(word) or _is_clinical_word(word)}
    return bool(exam_words) and words <= exam_words | _DEPARTMENT_WORDS


def _is_clinical_word(word: str) -> bool:
    features = get_features(word)
    return features.is_clinical and features.is_common and not features.is_listed_name

"""Helpers for the regex detectors, which must distinguish clinical numbers from identifiers.

Every quantifier is bounded, or possessive after a boundary, so that matching takes linear time.
"""

import re
from collections.abc import Iterable, Iterator

from protorad_tasks.deidentification.spans import IdentifierType, Span

UNIT = (
    r"[ ]?(?:%|°|(?:[mc]m|m?gy|msv|[mk]bq|mci|m[lg]|cc|hu|ms|msec|kvp?|mas|kg|units?|degrees?"
    r"|ng|pg|iu|copies|cells|mmhg)(?![a-z]))"
)
_CLINICAL_LABEL_BEFORE = re.compile(
    r"\b(?:images?|im[ga]?s?|series|ser?|slices?|levels?|ribs?|grades?|segments?|types?|stations?"
    r"|zones?|cpt|icd|dlp|tr|te|temp|temperature|fever)"
    r"\b[ :#.]{0,3}(?:(?:no|number|of)[ .]{1,2})?$",
    re.IGNORECASE,
)
_UNIT_AFTER = re.compile(rf"{UNIT}|[ ]?x[ ]?\d", re.IGNORECASE)
# Spine levels, MR sequences and lists of them; sizes; tumour stages; terms that contain a number.
CLINICAL_CODE = re.compile(
    r"(?:[ctlsd]\d{1,2}(?:[-/]?[ctlsd]\d{1,2}|[-/]\d{1,2})*+(?:-?[a-z]++)?"
    r"|[\d.]++(?:[mc]m)?(?:x[\d.]++(?:[mc]m)?)++"
    r"|[\d.]++(?:[-/][\d.]++)?-?(?:[mc]m|m[lgs]|cc|mgy(?:-?cm)?|hu)\d?"
    r"|[cpy]{0,2}t\d[a-d]?n[\dx][a-c]?(?:m[\dx][a-c]?)?|(?:covid|icd|ca|tc|i|b)-?\d{1,4}m?"
    r"|(?:se?r?|series)\d{1,3}[-/]?(?:i|img?|image)\d{1,4}|[a-z]\d\d\.\d{1,4}[a-z]{0,2})",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[^\W_]+")

# Prefilters: most findings have no digits this close together, and so no numeric identifier.
TWO_DIGITS = re.compile(r"\d\D{0,3}\d")
THREE_DIGITS = re.compile(r"\d[ .()/-]{0,2}\d[ .()/-]{0,2}\d")


def is_measurement(text: str, start: int, end: int) -> bool:
    """Return whether its context makes the number a size, a dose, or a series or image number."""
    return bool(
        _UNIT_AFTER.match(text, end)
        or _CLINICAL_LABEL_BEFORE.search(text, max(0, start - 24), start)
    )


def compile_verbose(source: str) -> re.Pattern[str]:
    """Compile a verbose, case-insensitive pattern."""
    return re.compile(source, re.IGNORECASE | re.VERBOSE)


def find_spans(
    regex: re.Pattern[str], text: str, identifier_type: IdentifierType
) -> Iterator[Span]:
    """Yield the span of each match's last matched group, or of the whole match if none."""
    for match in regex.finditer(text):
        yield Span(*match.span(match.lastindex or 0), identifier_type)


def find_spans_near(
    hint: re.Pattern[str],
    regex: re.Pattern[str],
    text: str,
    identifier_type: IdentifierType,
    *,
    lookback: int = 48,
) -> Iterator[Span]:
    """Like `find_spans`, but try only words at most `lookback` characters before a `hint` match.

    `hint` is much faster than `regex`. It is matched against the lowercased text, which has the
    same length because `text` is normalized.
    """
    cursor = 0
    for hint_match in hint.finditer(text.lower()):
        start = max(cursor, hint_match.start() - lookback)
        for token in _TOKEN.finditer(text, start, hint_match.end()):
            if token.start() >= cursor and (match := regex.match(text, token.start())):
                yield Span(*match.span(match.lastindex or 0), identifier_type)
                cursor = match.end()
        cursor = max(cursor, hint_match.end())


def drop_measurements(spans: Iterable[Span], text: str) -> Iterator[Span]:
    return (span for span in spans if not is_measurement(text, span.start, span.end))

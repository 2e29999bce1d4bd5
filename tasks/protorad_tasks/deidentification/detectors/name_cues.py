"""Names that a cue word reveals: a title, a common given name, or a noun such as "Hospital"."""

import re
from collections.abc import Iterator

from protorad_tasks.deidentification.detectors.clinical_text import ends_with_eponym
from protorad_tasks.deidentification.spans import Span
from protorad_tasks.deidentification.tokenization import get_features

# "MR" and "MS" in capitals, or in lowercase text, are an exam and a disease.
_TITLED_NAME = re.compile(
    r"\b(?:(?i:dr|mrs|prof)\b\.?|(?:Mr|Ms|Miss)\b\.?)\s?(?:[A-Z]\.\s?){0,3}([^\W\d_]{2,}(?:['-][^\W\d_]{2,})*)"
)
_CAPITALIZED_PAIR = re.compile(r"\b([A-Z][a-z]{2,20}) (?=([A-Z][a-z]{1,20}\b|[A-Z](?=\.)))")
_FACILITY_HINT = re.compile(
    r"Hospital|Clinic|Cent[er]{2}|Imaging|Radiology|Laboratory|Institute|Infirmary|Associates"
    r"|Medicine|Surgery|Unit|Home"
)
_FACILITY_NAME = re.compile(
    rf"""\b (?! (?:At|From|To|In|By|See|Seen|Prior|Outside) \b )
    (?: [A-Z][a-z]{{1,20}} (?:'s|\.(?<=St\.))? [ ] (?: (?:and|of|for|the|&) [ ] ){{0,2}} ){{1,5}}
    (?: {_FACILITY_HINT.pattern} ) \b""",
    re.VERBOSE,
)


def find_facility_names(text: str) -> Iterator[Span]:
    if _FACILITY_HINT.search(text):
        yield from (Span(*match.span(), "PLACE") for match in _FACILITY_NAME.finditer(text))


def find_full_names(text: str) -> Iterator[Span]:
    """Yield a given name that is no ordinary word, with a listed name or an initial after it."""
    for match in _CAPITALIZED_PAIR.finditer(text):
        first = get_features(match[1])
        if first.is_given_name and not first.is_safe:
            span = Span(match.start(), match.end(2), "NAME")
            is_name = len(match[2]) == 1 or get_features(match[2]).is_listed_name
            if is_name and not ends_with_eponym(text, span):
                yield span


def find_titled_names(text: str) -> Iterator[Span]:
    for match in _TITLED_NAME.finditer(text):
        if not get_features(match[1]).is_safe:
            yield Span(*match.span(1), "NAME")

"""Rendering of a coded finding and its presence or certainty as one phrase.

Labels are predicted per sentence, so "Pneumothorax" followed by the line "Presence: Absent" would
be labelled as present.
"""

import re
from collections.abc import Iterable
from enum import Enum


class Assertion(Enum):
    """The values are phrase templates. If several apply to one finding, the first member wins."""

    ABSENT = "No {}"
    UNLIKELY = "{} is unlikely"
    POSSIBLE = "Possible {}"
    PROBABLE = "Probable {}"
    PRESENT = "{}"


# The meanings of SNOMED CT and DICOM codes, and the words of private coding schemes.
_WORDS = {
    Assertion.ABSENT: "absent|known absent|definitely not present|not present|not detected"
    "|not seen|not identified|not found|no evidence|no evidence of|negative|negated|excluded"
    "|ruled out|refuted|resolved|none|no|false",
    Assertion.UNLIKELY: "unlikely|improbable|doubtful|probably not present|probably absent|low",
    Assertion.POSSIBLE: "possible|possibly|known possible|suspected|questionable|equivocal"
    "|uncertain|indeterminate|undetermined|presence undetermined|unknown|cannot be excluded"
    "|rule out",
    Assertion.PROBABLE: "probable|probably|probably present|likely|highly likely",
    Assertion.PRESENT: "present|known present|definitely present|confirmed present|confirmed"
    "|definite|certain|detected|seen|positive|high|yes|true",
}
_ASSERTION_BY_WORD = {word: key for key, words in _WORDS.items() for word in words.split("|")}
# SNOMED CT, the retired SNOMED RT identifiers, and DICOM. A code's meaning may be in any language.
_ASSERTION_BY_CODE = {
    **dict.fromkeys(("272519000", "2667000", "410516002", "R-4089B", "121054"), Assertion.ABSENT),
    **dict.fromkeys(("373068000", "R-0038A", "121059"), Assertion.POSSIBLE),
    **dict.fromkeys(("52101004", "G-A203", "121053"), Assertion.PRESENT),
}
# DCM "Presence of property" and "Certainty of Finding", and SNOMED CT "Finding context".
_MODIFIER_CODES = ("121052", "111012", "408729009")
# A title such as "Calcification" or "Presence of calcification" does not modify its parent.
_MODIFIER_TITLE = re.compile(
    r"(?:finding )?(?:presence|present|presence absence|absence|absent|existence|negation|negated"
    r"|assertion|context|status|certainty|confidence|likelihood|probability)"
    r"(?: of (?:finding|feature|impression|property|diagnosis))?(?: indicator| modifier)?"
)
_INVERTING_TITLE = re.compile(r"negat|^(?:finding )?absen")
_GENERIC_TITLE = re.compile(
    r"(?:\w+ )?(?:findings?|impressions?|conclusions?|diagnosis|observations?|group|summary)|"
)
_MIN_PROBABLE_PERCENT = 50
_SEMANTIC_TAG = re.compile(r"\s*\((?:qualifier value|attribute|finding|disorder)\)$")
_NEGATED_PHRASE = re.compile(
    r"(?:there (?:is|are) )?(?:no|negative for|absence of)\b", re.IGNORECASE
)


def normalize_meaning(meaning: str) -> str:
    """Return the lowercase words of a code's meaning, without SNOMED CT's semantic tag."""
    return " ".join(re.findall(r"[^\W_]+", _SEMANTIC_TAG.sub("", meaning).casefold()))


def is_generic_title(title: str) -> bool:
    """Whether `title`, such as "Finding", does not name a particular finding."""
    return bool(_GENERIC_TITLE.fullmatch(normalize_meaning(title)))


def parse_modifier(title: str, value: str, title_code: str, value_code: str) -> Assertion | None:
    """Return what an item such as "Presence: Absent" asserts, or None if it is no such modifier."""
    title = normalize_meaning(title)
    if title_code not in _MODIFIER_CODES and not _MODIFIER_TITLE.fullmatch(title):
        return None
    if match := re.fullmatch(r"(\d+(?:\.\d*)?) %", value):
        if (percent := float(match[1])) >= _MIN_PROBABLE_PERCENT:
            return Assertion.PROBABLE
        return Assertion.POSSIBLE if percent else Assertion.ABSENT
    if _INVERTING_TITLE.search(title) and value.lower() in ("yes", "true", "no", "false"):
        return Assertion.ABSENT if value.lower() in ("yes", "true") else Assertion.PRESENT
    return _parse_value(value, value_code)


def format_assertion(title: str, value: str, assertions: Iterable[Assertion]) -> str:
    """Return a phrase such as "No pneumothorax", without a final period."""
    assertion = min(assertions, key=list(Assertion).index)
    parts = (value,) if value and is_generic_title(title) else (title, value)
    finding = " ".join(_SEMANTIC_TAG.sub("", part) for part in parts).strip(". ")
    if assertion is Assertion.ABSENT and _NEGATED_PHRASE.match(finding):
        return finding
    if not assertion.value.startswith("{}") and not finding[1:2].isupper():  # not an acronym
        finding = finding[:1].lower() + finding[1:]
    return assertion.value.format(finding)


def format_coded_value(title: str, value: str, value_code: str = "") -> str:
    """Return "title: value", or a negated sentence if `value` says that `title` is absent."""
    if title and _parse_value(value, value_code) is Assertion.ABSENT:
        return f"{format_assertion(title, '', [Assertion.ABSENT])}."
    return f"{title}: {value}" if title else value


def _parse_value(value: str, value_code: str) -> Assertion | None:
    return _ASSERTION_BY_CODE.get(value_code) or _ASSERTION_BY_WORD.get(normalize_meaning(value))

"""Replace names with invented ones and shift dates, consistently for each patient under the key."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from string import ascii_uppercase

from dateutil import parser
from faker.providers.person.en_US import Provider

from protorad_schemas.pseudonym_key import PseudonymKey
from protorad_tasks.deidentification.lexicon import (
    CLINICAL_WORDS,
    EPONYMS,
    FUNCTION_WORDS,
    load_given_names,
    make_lookup_key,
)
from protorad_tasks.deidentification.spans import Span, replace_spans

# A surrogate must not read as clinical text.
_RESERVED_WORDS = CLINICAL_WORDS | EPONYMS | FUNCTION_WORDS
_GIVEN_NAMES = sorted(name for name in Provider.first_names if name.lower() not in _RESERVED_WORDS)
_SURNAMES = sorted(name for name in Provider.last_names if name.lower() not in _RESERVED_WORDS)
_WORD = re.compile(r"[^\W_]+(?:['’\u0300-\u036f]+[^\W_]*)*")
_MAX_SHIFT_DAYS = 365
# An older date could be a date of birth that reveals an age over 89.
_MAX_DATE_AGE_YEARS = 88


@dataclass(frozen=True)
class SurrogateGenerator:
    key: PseudonymKey
    institution: str | None = None
    day_first: bool | None = None

    def substitute_spans(self, text: str, spans: list[Span], patient: str | None) -> str:
        """Replace names and complete, unambiguous dates. Any other span gets its usual mask."""

        def get_surrogate(span: Span) -> str:
            value = text[span.start : span.end]
            if span.identifier_type == "NAME":
                return _WORD.sub(lambda word: self._draw_name(word[0], patient), value)
            if span.identifier_type == "DATE" and (
                day := _parse_complete_date(value, self.day_first)
            ):
                shift = 1 + self._draw_index(_MAX_SHIFT_DAYS, patient, "date")
                return (day - timedelta(shift)).isoformat()
            return f"[{span.identifier_type}]"

        return replace_spans(text, spans, get_surrogate)

    def _draw_index(self, count: int, *values: str | None) -> int:
        return int(self.key.pseudonymize("surrogate", self.institution, *values), 16) % count

    def _draw_name(self, word: str, patient: str | None) -> str:
        lookup_key = make_lookup_key(word)
        names = _GIVEN_NAMES if lookup_key in load_given_names() else _SURNAMES
        choices = ascii_uppercase if len(lookup_key) == 1 else names
        index = self._draw_index(len(choices), patient, "name", lookup_key)
        surrogate = choices[index - 1 if choices[index].lower() == lookup_key else index]
        if word.isupper():
            return surrogate.upper()
        return surrogate.lower() if word.islower() else surrogate


def _parse_complete_date(value: str, day_first: bool | None) -> date | None:
    """Parse under two defaults and each possible order, which all agree only on a complete date."""
    orders = (
        (False,) if value[:4].isdigit() else (False, True) if day_first is None else (day_first,)
    )
    try:
        days = {
            parser.parse(value, default=default, dayfirst=order, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            for order in orders
        }
    except ValueError, ArithmeticError:
        return None
    day = days.pop()
    # A two-digit year of birth can parse as a future year.
    return day if not days and -1 <= date.today().year - day.year <= _MAX_DATE_AGE_YEARS else None

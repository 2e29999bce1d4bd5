"""The value and the status of an OBX segment."""

import re
from itertools import takewhile

import hl7

from protorad_tasks.ingestion.readers.hl7 import fields
from protorad_tasks.ingestion.readers.hl7.fields import get_raw
from protorad_tasks.ingestion.status import CORRECTED, PRELIMINARY, parse_status

VALUE_FIELD = 5
STATUS_FIELD = 11
# Statuses that an observation can have, but not a report.
DELETED = "deleted"
UNCHANGED = "unchanged"  # now final; its value need not be sent again
NO_RESULT = "no result"  # an order detail, or an observation that was not sought
# The codes of HL7 table 0085 that `parse_status` does not cover.
_STATUS_BY_CODE = {
    "S": PRELIMINARY,
    "A": CORRECTED,
    "D": DELETED,
    "U": UNCHANGED,
    "N": NO_RESULT,
    "O": NO_RESULT,
}


def get_observation_status(segment: hl7.Segment) -> str | None:
    status_field = _find_status_field(segment)
    return _parse_status_code(get_raw(segment, status_field)) if status_field else None


def get_full_value(segment: hl7.Segment) -> str:
    """Rejoin an OBX-5 that contains unescaped field separators, which shift the status field."""
    parts = [get_raw(segment, field) for field in range(VALUE_FIELD, len(segment))]
    status_field = _find_status_field(segment)
    value = parts[: 1 + status_field - STATUS_FIELD] if status_field else takewhile(bool, parts)
    separator: str = segment.separators[fields.FIELD]
    return separator.join(value).rstrip(separator)


def decode_text(segment: hl7.Segment, text: str) -> str:
    """Unescape `text` and put each repetition on a line. The tilde in "~5 mm" is literal."""
    tilde = re.escape(segment.separators[fields.REPETITION])
    escape = segment.esc
    # Early versions of HL7 put a component separator before a line's formatting commands.
    text = text.replace(f"{segment.separators[fields.COMPONENT]}{escape}.", f"{escape}.")
    lines = re.split(rf"(?<![ (]){tilde}|{tilde}(?! ?\d)|{tilde}(?= ?\d+[.)] )", text)
    text = "\n".join(fields.unescape_text(segment, line) for line in lines if line != '""')
    return text.replace(f"{escape}.br{escape}", "\n")  # an interface engine may escape it twice


def _find_status_field(segment: hl7.Segment) -> int | None:
    candidates = range(STATUS_FIELD, len(segment))
    return next((i for i in candidates if _parse_status_code(get_raw(segment, i))), None)


def _parse_status_code(code: str) -> str | None:
    code = code.strip()
    if not code[:1].isalpha():
        return None
    return _STATUS_BY_CODE.get(code.upper()) or parse_status(code)

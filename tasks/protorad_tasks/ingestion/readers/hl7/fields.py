"""Field access and unescaping for parsed HL7 v2 segments."""

import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import hl7

from protorad_tasks.ingestion.readers.encoding import decode_bytes

# Indices into `hl7.Segment.separators`.
FIELD, REPETITION, COMPONENT, SUBCOMPONENT = range(1, 5)
_FORMATTING = {"H": "", "N": "", ".br": "\n", ".sp": "\n", ".ce": "\n", ".in": "", ".ti": ""}
_TRUNCATION_CHARACTER = "#"


class EntityId(NamedTuple):
    """An order or document number, and the system that assigned it."""

    value: str = ""
    namespace: str = ""


def parse_segments(raw_segments: list[str], encoding: str | None) -> list[hl7.Segment]:
    """Parse a message. Each segment gets an `encoding`, for its hexadecimal and base64 data."""
    segments = list(hl7.parse("\r".join(raw_segments)))
    for segment in segments:
        segment.encoding = encoding
    return segments


def find_segment(segments: list[hl7.Segment], segment_id: str) -> hl7.Segment | None:
    return next((segment for segment in segments if get_raw(segment, 0) == segment_id), None)


def get_raw(segment: hl7.Segment, field: int) -> str:
    """Return a field unparsed, which preserves an unescaped ^ or &. Field 0 is the segment ID."""
    return str(segment[field]) if field < len(segment) else ""


def get_repetitions(segment: hl7.Segment, field: int) -> list[list[str]]:
    """Return the unescaped components of each repetition of a field."""
    separator = segment.separators[COMPONENT]
    return [
        [unescape_text(segment, part).strip().strip('"') for part in repetition.split(separator)]
        for repetition in get_raw(segment, field).split(segment.separators[REPETITION])
    ]


def get_value(segment: hl7.Segment | None, field: int, component: int = 1) -> str:
    """Return a component of a field's first repetition, or "". Both numbers are 1-based."""
    return "".join(get_repetitions(segment, field)[0][component - 1 : component]) if segment else ""


def get_entity_id(segment: hl7.Segment | None, field: int) -> EntityId:
    """Return a field of type EI. Its namespace is the namespace ID, or else the universal ID."""
    namespace = get_value(segment, field, 2) or get_value(segment, field, 3)
    return EntityId(get_value(segment, field), namespace.upper())


def format_date(value: str) -> str:
    """Convert an HL7 timestamp to ISO 8601. A bare year or an invalid value is unchanged."""
    with suppress(ValueError):
        if len(value) > len("YYYY") and (timestamp := hl7.parse_datetime(value)):
            return str(timestamp.isoformat())
    return value


def unescape_text(segment: hl7.Segment, text: str) -> str:
    """Pass only valid escapes to python-hl7: it drops the text between any two backslashes."""

    def decode_escape(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "Xx":  # hexadecimal bytes, which python-hl7 always decodes as Latin-1
            content = bytes.fromhex(re.sub(r"[^0-9A-Fa-f]", "", code))
            is_ascii = content.isascii()
            return content.decode() if is_ascii else decode_bytes(content, segment.encoding)
        if code[0] in "CMZ":  # a character set switch or a locally defined escape has no text
            return ""
        if code == "P":
            return _TRUNCATION_CHARACTER
        command = code[:3].lower() if code[0] == "." else code
        return str(hl7.util.unescape(segment, segment.esc + command + segment.esc, _FORMATTING))

    return _compile_escapes(segment.esc).sub(decode_escape, text) if segment.esc in text else text


@cache
def _compile_escapes(escape_character: str) -> re.Pattern[str]:
    escape = re.escape(escape_character)
    byte = "(?:[0-9A-Fa-f]{2})"
    codes = (
        "[FSTREHNP]",
        # The bytes of one character may be in consecutive escapes.
        f"[Xx]{byte}+(?:{escape}{escape}[Xx]{byte}+)*",
        f"C{byte}{{2}}|M{byte}{{2,3}}|Z[0-9A-Za-z]+",
        r"\.(?i:br|sp|fi|nf|in|ti|sk|ce) ?[+-]?\d*",
    )
    return re.compile(f"{escape}({'|'.join(codes)}){escape}")

"""Assembly of a report's text from its OBX and NTE segments."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import hl7

from protorad_schemas.tables import OBSERVATION_SECTIONS
from protorad_tasks.ingestion.readers import attachments
from protorad_tasks.ingestion.readers.hl7 import fields
from protorad_tasks.ingestion.readers.hl7.encapsulated_data import add_encapsulated_data
from protorad_tasks.ingestion.readers.hl7.fields import get_raw, get_repetitions, get_value
from protorad_tasks.ingestion.readers.hl7.observations import (
    DELETED,
    NO_RESULT,
    VALUE_FIELD,
    decode_text,
    get_full_value,
    get_observation_status,
)
from protorad_tasks.ingestion.readers.limits import UnreadableContentError
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.status import CANCELLED
from protorad_tasks.sentences.headings import split_at_headings

_SECTION_BY_SUFFIX = {"IMP": "impression", "ADT": "addendum", "REC": "recommendation"}
_REPORT_SECTIONS = {"findings", "impression"}
_MAX_ANSWER_WORD_COUNT = 3
_DICOM_UID = re.compile(r"\d+(?:\.\d+){4,}")
_COMMENTS_ONLY_PROBLEM = "the message has only comments, and no report; send the report in OBX-5"


def add_report_text(message: Message, segments: list[hl7.Segment]) -> None:
    """Set the text of `message` from the segments that are not cancelled or deleted.

    Comments (NTE) and order details alone are no report, unless they have a report's headings.
    """
    segments = [s for s in segments if get_observation_status(s) not in (CANCELLED, DELETED)]
    results = [
        s for s in segments if get_raw(s, 0) == "OBX" and get_observation_status(s) != NO_RESULT
    ]
    has_result_text = any((_render_line(s, is_discrete=False) or "").strip() for s in results)
    try:
        text = "\n".join(_render_sections(segments)).strip()
    except UnreadableContentError as error:
        message.problem = str(error)
        return
    is_report = has_result_text or has_report_headings(text) or starts_with_addendum(text)
    if is_report:
        message.text = text
    elif any(get_value(segment, 2) == "RP" for segment in results):
        message.no_text_reason = "the message has only a reference pointer; send the text"
    elif text:
        message.no_text_reason = _COMMENTS_ONLY_PROBLEM
    add_encapsulated_data(message, [s for s in results if get_value(s, 2).upper() == "ED"])
    if message.text and not is_report:  # the comments accompany an attachment
        message.append_text(text)


def has_report_headings(text: str) -> bool:
    parts = (part for line in text.splitlines() for part in split_at_headings(line))
    return any(section in _REPORT_SECTIONS for section, _ in parts)


def starts_with_addendum(text: str) -> bool:
    return _get_leading_section(text.partition("\n")[0]) == "addendum"


def _render_sections(segments: list[hl7.Segment]) -> Iterator[str]:
    """Insert a heading where OBX-3 names a section and the text does not start with one."""
    follows_context_section = False
    code_counts = Counter(get_raw(segment, 3) for segment in segments)
    unique_codes = {code for code, count in code_counts.items() if count == 1 < len(code_counts)}
    for section, group in groupby(segments, _get_section):
        rendered = (_render_line(s, get_raw(s, 3) in unique_codes and not section) for s in group)
        lines = [line for line in rendered if line is not None]
        text = attachments.convert_markup("\n".join(lines))
        if text.strip():
            if _get_leading_section(text.lstrip().partition("\n")[0]) is None:
                if section and section != "body":
                    yield f"{section.upper()}:"
                elif follows_context_section:  # or the findings would extend the history section
                    yield "REPORT:"
            follows_context_section = section is not None and section not in OBSERVATION_SECTIONS
        if lines:
            yield text


def _get_leading_section(line: str) -> str | None:
    return next(split_at_headings(line))[0]


def _get_section(segment: hl7.Segment) -> str | None:
    if get_raw(segment, 0) != "OBX":
        return None
    code = get_value(segment, 3).rpartition(segment.separators[fields.SUBCOMPONENT])[2]
    label = _SECTION_BY_SUFFIX.get(code) or get_value(segment, 3, 2) or code
    section = _get_leading_section(f"{label[:80]}:")
    # OBX-3 often names the procedure when the segment holds the entire report.
    return None if section == "exam" else section


def _render_line(segment: hl7.Segment, is_discrete: bool) -> str | None:
    """A discrete observation with a short value, such as "Absent", is prefixed with its label."""
    if get_raw(segment, 0) == "NTE":
        return decode_text(segment, get_raw(segment, 3))
    label = get_value(segment, 3, 2)
    match get_value(segment, 2).upper():
        case "TX" | "FT" | "ST" | "":
            text = decode_text(segment, get_full_value(segment))
            if _DICOM_UID.fullmatch(text):
                return None
            if not (is_discrete and label and 0 < len(text.split()) <= _MAX_ANSWER_WORD_COUNT):
                return text
            value = text.rstrip(". ")
        case "CE" | "CWE" | "CNE":
            value = ", ".join(c[1] for c in get_repetitions(segment, VALUE_FIELD) if len(c) > 1)
        case "NM" | "SN":
            number = "".join(get_repetitions(segment, VALUE_FIELD)[0])
            value = f"{number} {get_value(segment, 6)}".strip()
        case _:
            return None
    return f"{label}: {value}.".removeprefix(": ") if value else None

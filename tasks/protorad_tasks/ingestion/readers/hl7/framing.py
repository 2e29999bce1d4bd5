"""Extraction of HL7 v2 messages from plain files, batches, MLLP captures and listener logs.

python-hl7's splitters load the entire file into memory, and accept no text between messages.
"""

import re
from collections.abc import Iterable, Iterator

from protorad_schemas.errors import InputError
from protorad_tasks.ingestion.readers import limits

MESSAGE_HEADER = re.compile(r"MSH([^\w\s])[^\w\s]{3,5}\1")
# Logs write control characters as names in angle brackets.
_SEGMENT_END = re.compile(r"\r|\n|<R>|<CR>|(?=\x1c|<EB>|<FS>)|\x0b|<SB>|<VT>")
_BATCH_HEADERS = ("FHS|", "BHS|")
_MESSAGE_END = ("\x1c", "<EB>", "<FS>", "BTS|", "FTS|", *_BATCH_HEADERS)
_SEGMENT_ID = re.compile(r"[A-Z][A-Z0-9]{2}")
# A text segment continues after an unescaped line break until it has this many fields.
_COMPLETE_FIELD_COUNTS = {"OBX": 11, "NTE": 4}
_FIELD_COUNT_AFTER_OBX_VALUE = 6


def split_messages(lines: Iterable[str]) -> Iterator[list[str]]:
    """Yield the segments of each message. Raise InputError if there is no message or batch."""
    segments: list[list[str]] = []  # lists of lines: repeated concatenation is quadratic
    separator = "|"
    message_length = missing_field_count = 0
    blank_line = ""
    is_hl7 = False
    for line in (part for raw in lines for part in _SEGMENT_END.split(raw.rstrip("\r\n"))):
        header = MESSAGE_HEADER.search(line)
        is_hl7 = is_hl7 or bool(header) or line.startswith(_BATCH_HEADERS)
        if header and segments and line[:3] in ("ADD", "DSC", *_COMPLETE_FIELD_COUNTS):
            segments.append([line[: header.start()]])  # files concatenated without a line ending
        if segments and (header or line.startswith(_MESSAGE_END)):
            yield ["".join(parts) for parts in segments]
            segments = []
        if header:
            segments = [[line[header.start() :]]]
            separator = header[1]
            message_length = missing_field_count = 0
        elif not segments:
            continue
        elif line.rstrip() == "ADD" or line.startswith(f"ADD{separator}"):
            if segments[-1][0][:3] not in ("ADD", *_COMPLETE_FIELD_COUNTS):
                missing_field_count = _FIELD_COUNT_AFTER_OBX_VALUE  # of the previous fragment
            segments.append([line])
            missing_field_count -= line[4:].count(separator)
        elif line.lstrip()[3:4] == separator and _SEGMENT_ID.match(line.lstrip()):
            segments.append([line.lstrip()])
            field_count = _COMPLETE_FIELD_COUNTS.get(line.lstrip()[:3], 0)
            missing_field_count = field_count - line.count(separator)
        elif line.strip() and missing_field_count > 0:
            segments[-1].append(f"{blank_line}\n{line}")
            missing_field_count -= line.count(separator)
        blank_line = "" if line.strip() else "\n"
        message_length += len(line)
        if message_length > limits.MAX_RECORD_LENGTH:
            raise limits.build_record_length_error("A message")
    if segments:
        yield ["".join(parts) for parts in segments]
    if not is_hl7:
        raise InputError("The file contains no HL7 v2 message. Send results, or remove it.")


def get_header_value(header: str, field: int) -> str:
    """Return the first component of a field of a raw MSH segment, without parsing the message."""
    value = "".join(header.split(header[3], field)[field - 1 : field])
    return value.partition(header[4])[0].strip(' "')

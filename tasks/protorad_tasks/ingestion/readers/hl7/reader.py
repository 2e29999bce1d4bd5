"""Reader for files of HL7 v2 messages. It dispatches each message by its type."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import hl7

from protorad_tasks.ingestion.readers.encoding import iter_lines, open_text
from protorad_tasks.ingestion.readers.hl7 import character_sets
from protorad_tasks.ingestion.readers.hl7.continuation import FragmentAssembler
from protorad_tasks.ingestion.readers.hl7.fields import find_segment, parse_segments
from protorad_tasks.ingestion.readers.hl7.framing import get_header_value, split_messages
from protorad_tasks.ingestion.readers.hl7.mdm import DocumentParser
from protorad_tasks.ingestion.readers.hl7.oru import parse_orders
from protorad_tasks.ingestion.readers.message import Message

_REPORT_TYPES = ("ORU", "MDM", "")
_RESULT_CODES = ("P", "F", "C")  # HL7 table 0123
_NON_PRODUCTION_CODES = ("D", "T", "N", "V")  # HL7 table 0103
_NON_PRODUCTION_PROBLEM = (
    "MSH-11 marks the message as training or test data; send real reports with MSH-11 set to P"
)
_OTHER_TYPE_PROBLEM = "the message has results, but MSH-9 is not ORU or MDM; send it as ORU^R01"
_INCOMPLETE_PROBLEM = (
    "the file lacks a fragment of this continued message (DSC-1, MSH-14); "
    "send all of its fragments in one file"
)


def read_messages(stream: BinaryIO, encoding: str | None) -> Iterator[Message]:
    """Yield the reports in `stream`. The institution's `encoding` outranks MSH-18.

    Runs resume and retry by row number, so joining fragments and cancelling replaced documents must
    not renumber other reports: a fragment reserves its numbers, and additional rows come last.
    """
    fragments = FragmentAssembler()
    documents = DocumentParser()
    row_count = 0
    with open_text(stream, encoding or character_sets.BYTE_ENCODING) as text:
        is_decoded = bool(encoding) or text.encoding != character_sets.BYTE_ENCODING

        def parse_reports(raw_segments: list[str], problem: str | None = None) -> list[Message]:
            message_encoding = encoding or character_sets.get_encoding(raw_segments[0])
            if not is_decoded:
                raw_segments = character_sets.decode_segments(raw_segments, message_encoding)
            return _parse_message(raw_segments, message_encoding, documents, problem)

        for raw_segments in split_messages(iter_lines(text)):
            complete_segments = fragments.add_message(raw_segments)
            if complete_segments is None:
                row_count += max(1, sum(segment.startswith("OBR") for segment in raw_segments))
                continue
            for report in parse_reports(complete_segments):
                row_count += 1
                report.row_number = row_count
                yield report
    incomplete_reports = [
        report
        for raw_segments in fragments.iter_incomplete_messages()
        for report in parse_reports(raw_segments, _INCOMPLETE_PROBLEM)
    ]
    for number, report in enumerate(incomplete_reports + documents.cancellations, row_count + 1):
        yield replace(report, row_number=number)


def _parse_message(
    raw_segments: list[str], encoding: str | None, documents: DocumentParser, problem: str | None
) -> list[Message]:
    """Return the message's reports. A `problem` applies to all of them."""
    message_type = get_header_value(raw_segments[0], 9).upper()
    if message_type not in _REPORT_TYPES:  # feeds also carry admissions, orders and ACKs
        if not _has_results(raw_segments):
            return []
        problem = _OTHER_TYPE_PROBLEM
    if get_header_value(raw_segments[0], 11).upper() in _NON_PRODUCTION_CODES:
        problem = _NON_PRODUCTION_PROBLEM
    try:
        segments = parse_segments(raw_segments, encoding)
        if message_type == "MDM" and find_segment(segments, "TXA"):
            return [documents.parse_document(segments, problem)]
        reports = parse_orders(segments)
    except hl7.ParseException, AssertionError, LookupError, ValueError:
        reports = [Message(problem="the message is not valid HL7 v2; send it again")]
    for report in reports:
        report.problem = problem or report.problem
    return reports


def _has_results(raw_segments: list[str]) -> bool:
    orders = (segment.split(segment[3]) for segment in raw_segments if segment.startswith("OBR"))
    has_result_status = any(len(fields) > 25 and fields[25] in _RESULT_CODES for fields in orders)
    return has_result_status and any(segment.startswith("OBX") for segment in raw_segments)

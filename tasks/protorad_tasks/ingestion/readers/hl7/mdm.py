"""Parser for HL7 v2 MDM messages (chapter 9), each of which concerns one document."""

from dataclasses import replace
from itertools import dropwhile

import hl7

from protorad_tasks.ingestion.readers.hl7.fields import (
    EntityId,
    find_segment,
    format_date,
    get_entity_id,
    get_raw,
    get_repetitions,
    get_value,
)
from protorad_tasks.ingestion.readers.hl7.identifiers import collect_identifiers, set_patient
from protorad_tasks.ingestion.readers.hl7.oru import get_exam_names, get_order_id
from protorad_tasks.ingestion.readers.hl7.report_status import set_report_status
from protorad_tasks.ingestion.readers.hl7.report_text import add_report_text, starts_with_addendum
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.status import (
    ADDENDUM,
    CANCELLED,
    FINAL,
    FINALIZED_WITHOUT_TEXT,
    parse_status,
)

# Of each pair of trigger events, only the second has content.
_ORIGINAL_EVENTS = ("T01", "T02")
_STATUS_CHANGE_EVENTS = ("T03", "T04")
_ADDENDUM_EVENTS = ("T05", "T06")
_REPLACEMENT_EVENTS = ("T09", "T10")
_CANCELLATION_EVENT = "T11"
_WITHDRAWN_CODES = ("CA", "OB")  # HL7 table 0273: deleted, obsolete
_NO_CONTENT_PROBLEM = (
    "the MDM message is a notification without content; send it as T02, T04, T06, T08 or T10"
)
_CANCELLED_ADDENDUM_PROBLEM = (
    "the message cancels an addendum, but not its report; send the report as a replacement (T10)"
)


class DocumentParser:
    """Parses the MDM messages of one file.

    An addendum takes the ID of its parent document. A replacement keeps its own ID, to which later
    messages refer, and adds a row for its parent to `cancellations`.
    """

    def __init__(self) -> None:
        self.cancellations: list[Message] = []
        # A status change or an edit does not say how its document relates to the parent.
        self._report_id_by_addendum: dict[EntityId, EntityId] = {}
        self._parent_id_by_replacement: dict[EntityId, EntityId] = {}

    def parse_document(self, segments: list[hl7.Segment], problem: str | None) -> Message:
        """Return the message's report. With a `problem`, it affects no other document."""
        txa = find_segment(segments, "TXA")
        event = get_value(segments[0], 9, 2) or get_value(find_segment(segments, "EVN"), 1)
        report = _build_report(segments, event)
        if problem:
            return replace(report, problem=problem)
        document_id = EntityId(report.report_id, report.namespace)
        parent_id = _get_document_id(txa, 13)
        if parent_id.value in ("", document_id.value):
            if event in _ADDENDUM_EVENTS and report.status != CANCELLED:
                report.status = ADDENDUM
        elif event in _REPLACEMENT_EVENTS and parent_id not in self._report_id_by_addendum:
            self._parent_id_by_replacement[document_id] = parent_id
        elif event in _ADDENDUM_EVENTS + _REPLACEMENT_EVENTS or _is_addendum(report, txa):
            report_id = self._report_id_by_addendum.get(parent_id, parent_id)
            self._report_id_by_addendum[document_id] = report_id
        if document_id in self._report_id_by_addendum:
            return _convert_to_addendum(report, self._report_id_by_addendum[document_id])
        # The parent stays current until its replacement has readable content.
        has_content = report.text and not report.problem
        if has_content and (replaced_id := self._parent_id_by_replacement.pop(document_id, None)):
            # It names no patient, because a replacement may correct the patient.
            cancellation = Message(date=report.date, status=CANCELLED)
            cancellation.report_id, cancellation.namespace = replaced_id
            self.cancellations.append(cancellation)
        return report


def _build_report(segments: list[hl7.Segment], event: str) -> Message:
    txa = find_segment(segments, "TXA")
    obr = find_segment(segments, "OBR")
    document_ids = (_get_document_id(txa, 12), get_entity_id(txa, 15))
    order_id = get_order_id(obr, find_segment(segments, "ORC"))
    document_id = next((id_ for id_ in document_ids if id_.value), order_id)
    report = Message(document_id.value, namespace=document_id.namespace)
    report.names, report.ids = collect_identifiers(segments)
    report.ids.append(document_id.value)
    report.date = _get_date(segments, event)
    report.exam_names = [*get_exam_names(obr), get_value(txa, 25), get_value(txa, 2, 2)]
    set_patient(report, find_segment(segments, "PID"))
    content = dropwhile(lambda segment: get_raw(segment, 0) != "OBX", segments)
    body = [segment for segment in content if get_raw(segment, 0) in ("OBX", "NTE")]
    add_report_text(report, body)
    completion_code = get_value(txa, 17)  # HL7 table 0271
    is_withdrawn = event == _CANCELLATION_EVENT or get_value(txa, 19) in _WITHDRAWN_CODES
    set_report_status(report, CANCELLED if is_withdrawn else parse_status(completion_code), body)
    report.status = report.status or completion_code
    if not (report.text or report.no_text_reason):
        report.no_text_reason = _NO_CONTENT_PROBLEM
        if event in _STATUS_CHANGE_EVENTS and report.status == FINAL:
            report.status = FINALIZED_WITHOUT_TEXT
    return report


def _get_document_id(txa: hl7.Segment, field: int) -> EntityId:
    """Some senders put the number in the universal ID component, and leave the first one empty."""
    document_id = get_entity_id(txa, field)
    return document_id if document_id.value else EntityId(get_value(txa, field, 3))


def _get_date(segments: list[hl7.Segment], event: str) -> str:
    """Return the document's latest timestamp. Later events may leave those of TXA unchanged."""
    txa = find_segment(segments, "TXA")
    values = [parts[0] for field in (4, 6, 7, 8) for parts in get_repetitions(txa, field)]
    timestamps = [value for value in (*values, get_value(txa, 22, 15)) if value[:8].isdigit()]
    if event not in _ORIGINAL_EVENTS or not timestamps:
        timestamps.append(get_value(find_segment(segments, "EVN"), 2) or get_value(segments[0], 7))
    return format_date(max(timestamps))


def _is_addendum(report: Message, txa: hl7.Segment) -> bool:
    return starts_with_addendum(report.text) or "addend" in get_raw(txa, 2).lower()


def _convert_to_addendum(report: Message, report_id: EntityId) -> Message:
    """An addendum's cancellation or status change must not apply to the entire report."""
    problem = _CANCELLED_ADDENDUM_PROBLEM if report.status == CANCELLED else report.problem
    value, namespace = report_id
    return replace(report, report_id=value, namespace=namespace, status=ADDENDUM, problem=problem)

"""The status of a report, from that of its order or document and those of its observations."""

import hl7

from protorad_tasks.ingestion.readers.hl7.fields import get_raw, get_value
from protorad_tasks.ingestion.readers.hl7.observations import (
    DELETED,
    NO_RESULT,
    STATUS_FIELD,
    UNCHANGED,
    decode_text,
    get_full_value,
    get_observation_status,
)
from protorad_tasks.ingestion.readers.hl7.report_text import has_report_headings
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.status import (
    ADDENDUM,
    CANCELLED,
    CORRECTED,
    FINAL,
    FINALIZED_WITHOUT_TEXT,
    PRELIMINARY,
)

_DELETION_PROBLEM = (
    "the message deletes an observation (OBX-11 is D) and omits the others; "
    "send the complete corrected report"
)


def set_report_status(
    report: Message, declared_status: str | None, body: list[hl7.Segment]
) -> None:
    """Set the status of a `report` whose text is already set.

    Args:
        declared_status: The canonical status of the order or document, or None if it is unknown.
        body: The report's OBX and NTE segments.
    """
    observations = [segment for segment in body if get_raw(segment, 0) == "OBX"]
    statuses = set(map(get_observation_status, observations)) - {None, NO_RESULT}
    is_withdrawn = statuses - {DELETED} == {CANCELLED} and not report.text
    if declared_status == CANCELLED or is_withdrawn:
        report.status = CANCELLED
        report.problem = None  # unreadable content must not prevent a cancellation
    elif DELETED in statuses and not report.text:
        report.no_text_reason = _DELETION_PROBLEM
    elif UNCHANGED in statuses and not report.text and CORRECTED not in statuses:
        report.status = FINALIZED_WITHOUT_TEXT
    elif ADDENDUM in statuses or (UNCHANGED in statuses and _omits_unchanged_text(observations)):
        report.status = ADDENDUM
    elif declared_status == FINAL and CORRECTED in statuses:
        report.status = CORRECTED
    else:
        statuses |= {FINAL} if UNCHANGED in statuses else set()
        known_statuses = (
            status for status in (PRELIMINARY, CORRECTED, FINAL) if status in statuses
        )
        report.status = declared_status or next(known_statuses, None)
    if not (report.status or statuses):  # versioning must not take an unknown code for final
        report.status = next(filter(None, (get_value(s, STATUS_FIELD) for s in observations)), None)


def _omits_unchanged_text(observations: list[hl7.Segment]) -> bool:
    """Some senders resend the report with OBX-11 U; others put a remark or nothing there."""
    unchanged = (s for s in observations if get_observation_status(s) == UNCHANGED)
    return not any(has_report_headings(decode_text(s, get_full_value(s))) for s in unchanged)

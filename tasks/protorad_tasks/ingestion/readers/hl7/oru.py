"""Parser for HL7 v2 ORU messages. It returns one report per order."""

import hl7

from protorad_tasks.ingestion.readers.hl7.fields import (
    EntityId,
    format_date,
    get_entity_id,
    get_raw,
    get_value,
)
from protorad_tasks.ingestion.readers.hl7.identifiers import (
    collect_identifiers,
    get_patient_id,
    set_patient,
)
from protorad_tasks.ingestion.readers.hl7.report_status import set_report_status
from protorad_tasks.ingestion.readers.hl7.report_text import add_report_text, has_report_headings
from protorad_tasks.ingestion.readers.limits import MAX_ORDER_COUNT
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.status import (
    ADDENDUM,
    CANCELLED,
    CORRECTED,
    PRELIMINARY,
    parse_status,
)

type _OrderKey = tuple[EntityId, str]  # the order number and the patient ID

# The codes of HL7 table 0123 that `parse_status` does not cover.
_STATUS_BY_CODE = {**dict.fromkeys("OSN", PRELIMINARY), "M": CORRECTED}
# The table defines it as "some results available". Senders also use it for addenda and amendments.
_AMBIGUOUS_CODE = "A"
_ORDER_CANCELLATION_CODES = ("CA", "CR", "OC")


def parse_orders(segments: list[hl7.Segment]) -> list[Message]:
    orders = _group_by_order(segments)
    if not orders:
        return [Message(problem="the message has no OBR or TXA segment, and so no report_id")]
    if len(orders) > MAX_ORDER_COUNT:
        return [Message(problem=f"the message has over {MAX_ORDER_COUNT:,} orders; split it")]
    # An identifier from any segment may occur in the text of any order.
    names, ids = collect_identifiers(segments)
    return [_parse_order(order_id, order, names, ids) for (order_id, _), order in orders.items()]


def get_order_id(obr: hl7.Segment | None, orc: hl7.Segment | None) -> EntityId:
    id_fields = ((obr, 3), (orc, 3), (obr, 18), (obr, 2), (orc, 2))
    order_ids = (get_entity_id(*field) for field in id_fields)
    return next((order_id for order_id in order_ids if order_id.value), EntityId())


def get_exam_names(obr: hl7.Segment | None) -> list[str]:
    return [get_value(obr, 4, 2) or get_value(obr, 4), get_value(obr, 4, 5), get_value(obr, 24)]


def _group_by_order(segments: list[hl7.Segment]) -> dict[_OrderKey, list[hl7.Segment]]:
    """Map each order to its preceding MSH, PID and ORC, its OBR and its observations."""
    orders: dict[_OrderKey, list[hl7.Segment]] = {}
    headers: dict[str, hl7.Segment] = {}
    current_order = None
    for segment in segments:
        segment_id = get_raw(segment, 0)
        if segment_id in ("MSH", "PID", "ORC"):
            headers[segment_id] = segment
            current_order = None
        elif segment_id == "OBR":
            key = (get_order_id(segment, headers.get("ORC")), get_patient_id(headers.get("PID")))
            current_order = orders.setdefault(key, [*headers.values(), segment])
            headers.pop("ORC", None)
        elif segment_id in ("OBX", "NTE") and current_order is not None:
            current_order.append(segment)
    return orders


def _parse_order(
    order_id: EntityId, segments: list[hl7.Segment], names: list[str], ids: list[str]
) -> Message:
    by_id = {get_raw(segment, 0): segment for segment in segments}
    obr = by_id["OBR"]
    body = [segment for segment in segments if get_raw(segment, 0) in ("OBX", "NTE")]
    report = Message(order_id.value, namespace=order_id.namespace, names=names, ids=ids)
    report.exam_names = get_exam_names(obr)
    set_patient(report, by_id.get("PID"))
    add_report_text(report, body)
    _set_order_status(report, obr, by_id.get("ORC"), body)
    # A cancellation is dated by the message, because the exam may be much older.
    exam_date = "" if report.status == CANCELLED else get_value(obr, 7)
    report.date = format_date(get_value(obr, 22) or exam_date or get_value(by_id["MSH"], 7))
    report.no_text_reason = report.no_text_reason or "the message has no text in any OBX segment"
    return report


def _set_order_status(
    report: Message, obr: hl7.Segment, orc: hl7.Segment | None, body: list[hl7.Segment]
) -> None:
    code = get_value(obr, 25)
    is_cancelled = get_value(orc, 1) in _ORDER_CANCELLATION_CODES
    status = CANCELLED if is_cancelled else _STATUS_BY_CODE.get(code) or parse_status(code)
    set_report_status(report, status, body)
    if code == _AMBIGUOUS_CODE and report.text and report.status not in (PRELIMINARY, CANCELLED):
        is_complete = has_report_headings(report.text)
        report.status = report.status if is_complete and report.status else ADDENDUM
    report.status = report.status or code

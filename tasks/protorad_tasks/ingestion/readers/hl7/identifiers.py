"""The patient of an HL7 v2 message, and the names and IDs that de-identification removes."""

import hl7

from protorad_tasks.ingestion.readers.hl7 import fields
from protorad_tasks.ingestion.readers.hl7.fields import get_raw, get_repetitions, get_value
from protorad_tasks.ingestion.readers.message import Message, format_name

_NAME_FIELDS = {"PID-5", "PID-6", "PID-9", "NK1-2", "NK1-30", "GT1-3", "GT1-4", "IN1-16", "MRG-7"}
# These hold an ID and then a name, as components.
_STAFF_FIELDS = {
    *("PD1-4", "PV1-7", "PV1-8", "PV1-9", "PV1-17", "PV1-52", "ORC-10", "ORC-11", "ORC-12"),
    *("ORC-19", "OBR-10", "OBR-16", "OBR-28", "OBX-16", "OBX-25", "NTE-5", "PRT-5", "ROL-4"),
    *("EVN-5", "TXA-5", "TXA-9", "TXA-10", "TXA-11", "TXA-22", "TXA-23"),
}
# These hold an ID and then a name, as subcomponents; many senders use components instead.
_INTERPRETER_FIELDS = {"OBR-32", "OBR-33", "OBR-34", "OBR-35"}
_ID_FIELDS = {
    *("PID-2", "PID-3", "PID-4", "PID-18", "PID-19", "PID-20", "PID-21", "PV1-5", "PV1-19"),
    *("PV1-50", "ORC-2", "ORC-3", "ORC-4", "OBR-2", "OBR-3", "OBR-18", "IN1-36", "IN1-49", "MRG-1"),
    *("TXA-12", "TXA-13", "TXA-14", "TXA-15"),
}
_PATIENT_ID_FIELDS = (3, 2, 4)


def get_patient_id(pid: hl7.Segment | None) -> str:
    return get_value(pid, 3) or get_value(pid, 2)


def set_patient(report: Message, pid: hl7.Segment | None) -> None:
    if not pid:
        return
    report.patient_id = get_patient_id(pid)
    report.patient_name = _format_person(pid, get_repetitions(pid, 5)[0])
    for field in _PATIENT_ID_FIELDS:
        for parts in get_repetitions(pid, field):
            # The assigning authority is a namespace ID, a universal ID, or both.
            authorities = "".join(parts[3:4]).split(pid.separators[fields.SUBCOMPONENT])
            report.patient_identifiers.append((next(filter(None, authorities), ""), parts[0]))


def collect_identifiers(segments: list[hl7.Segment]) -> tuple[list[str], list[str]]:
    """Return the person names and the IDs in `segments`."""
    names = []
    ids = []
    for segment in segments:
        separator = segment.separators[fields.SUBCOMPONENT]
        names += [_format_person(segment, parts) for parts in _get_values(segment, _NAME_FIELDS)]
        ids += [parts[0] for parts in _get_values(segment, _ID_FIELDS)]
        interpreters = _get_values(segment, _INTERPRETER_FIELDS)
        staff = [parts[0].split(separator) for parts in interpreters] + interpreters
        for parts in staff + _get_values(segment, _STAFF_FIELDS):
            ids.append(parts[0].partition(separator)[0])
            name = _format_person(segment, parts[1:])
            # An extra field shifts a coded value here, which must not be masked as a name.
            if not any(map(str.isdigit, name.split())):
                names.append(name)
    return names, ids


def _get_values(segment: hl7.Segment, field_names: set[str]) -> list[list[str]]:
    """Return the components of every repetition of the segment's fields in `field_names`."""
    segment_id = get_raw(segment, 0)
    numbers = (n for n in range(len(segment)) if f"{segment_id}-{n}" in field_names)
    return [parts for n in numbers if get_raw(segment, n) for parts in get_repetitions(segment, n)]


def _format_person(segment: hl7.Segment, parts: list[str]) -> str:
    """Format the family, given and middle names, without the titles and degrees after them."""
    separator = segment.separators[fields.SUBCOMPONENT]
    return format_name(*(part.replace(separator, " ") for part in parts[:3]))

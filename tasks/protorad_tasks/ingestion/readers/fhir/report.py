"""Conversion of one FHIR DiagnosticReport, of any release from STU3 to R5, to a message."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from fhir.resources.R4B.diagnosticreport import DiagnosticReport
from fhir.resources.R4B.humanname import HumanName
from pydantic import ValidationError

from protorad_tasks.ingestion.readers.fhir.bundles import Entry
from protorad_tasks.ingestion.readers.fhir.elements import (
    Json,
    drop_empty_values,
    get_identifiers,
    get_list,
    get_string,
    select_keys,
    split_reference,
)
from protorad_tasks.ingestion.readers.fhir.references import (
    PERSON_TYPES,
    ResourceLookup,
    get_reference_identifiers,
    resolve_reference,
)
from protorad_tasks.ingestion.readers.fhir.report_text import add_report_text
from protorad_tasks.ingestion.readers.message import Message, format_name
from protorad_tasks.ingestion.status import PRELIMINARY, parse_status

# These are compatible from STU3 to R5, and an error in another element cannot affect a label.
_VALIDATED_ELEMENTS = ("status", "code", "subject", "identifier", "conclusion")
# The elements that reference a person, and the type that a logical reference is assumed to have.
_PERSON_ELEMENTS = {
    "subject": "Patient",
    "performer": "Practitioner",
    "resultsInterpreter": "Practitioner",
}


def parse_report(entry: Entry, lookups: Sequence[ResourceLookup]) -> Message:
    """Return the report, or a message with a problem that quotes no value of the resource."""
    try:
        contained = {f"#{item.get('id')}": item for item in get_list(entry.resource, "contained")}
        return _build_message(entry, [contained.get, *lookups])
    except ValidationError as error:
        element = "an attachment or a name"
        with suppress(UnicodeError):  # pydantic cannot format an error with a lone surrogate
            if (name := next(iter(error.errors()[0]["loc"]), None)) in _VALIDATED_ELEMENTS:
                element = f"`{name}`"
    except ValueError, TypeError, AttributeError, LookupError, RecursionError:
        element = "an element"
    return Message(problem=f"{element} of the DiagnosticReport is not valid FHIR; send it again")


def _build_message(entry: Entry, lookups: Sequence[ResourceLookup]) -> Message:
    resource = entry.resource
    defaults = {"status": "unknown", "code": {"text": "unknown"}}
    elements = drop_empty_values(select_keys(resource, _VALIDATED_ELEMENTS))
    report = DiagnosticReport.model_validate(defaults | elements)
    ids = [value for _, value in get_identifiers(resource)]
    date = resource.get("issued") or resource.get("effectiveDateTime")
    period = resource.get("effectivePeriod") or {}
    status = get_string(resource, "status")
    message = Message(
        report_id=str(resource.get("id") or next(iter(ids), None) or entry.full_url),
        date=str(date or period.get("end") or period.get("start") or ""),
        # In R5, a `modified` report was changed before it became final.
        status=PRELIMINARY if status == "modified" else parse_status(status) or status,
        version=entry.version,
        exam_names=[report.code.text or "", *(c.display or "" for c in report.code.coding or [])],
        ids=ids,
    )
    if report.subject:
        _add_patient(message, resource["subject"], lookups)
    for key in (*_PERSON_ELEMENTS, "basedOn", "encounter", "imagingStudy", "study"):
        for item in get_list(resource, key):
            _add_identifiers(message, item.get("actor", item), lookups, _PERSON_ELEMENTS.get(key))
    add_report_text(message, resource, lookups)
    return message


def _add_patient(message: Message, subject: Json, lookups: Sequence[ResourceLookup]) -> None:
    patient = resolve_reference(subject, lookups, "Patient")
    identifiers = get_reference_identifiers(subject) + get_identifiers(patient)
    resource_type, server_id = split_reference(get_string(subject, "reference"))
    # Prefer the server's ID, which does not depend on whether the Patient was sent.
    message.patient_id = server_id if resource_type else next((id_ for _, id_ in identifiers), "")
    message.patient_identifiers = identifiers
    message.patient_name = next(_iter_names(patient), get_string(subject, "display"))


def _add_identifiers(
    message: Message, reference: Json, lookups: Sequence[ResourceLookup], person_type: str | None
) -> None:
    """Collect the names and IDs of `reference` and its target, for de-identification.

    Args:
        person_type: The assumed type of the target, or None if it cannot be a person.
    """
    target = resolve_reference(reference, lookups, person_type or "")
    url = get_string(reference, "reference").partition("?")[0]
    resource_type = target.get("resourceType") or split_reference(url)[0]
    if person_type and resource_type in ("", *PERSON_TYPES):
        message.names.append(get_string(reference, "display"))
        for person in (target, *get_list(target, "contact")):
            message.names += _iter_names(person)
    identifiers = get_reference_identifiers(reference) + get_identifiers(target)
    message.ids += [value for _, value in identifiers]
    for link in select_keys(target, ("practitioner", "requester")).values():
        person = resolve_reference(link, lookups, "Practitioner")
        message.names += [get_string(link, "display"), *_iter_names(person)]


def _iter_names(person: Json) -> Iterator[str]:
    for element in get_list(person, "name"):
        if isinstance(element, dict):  # an Organization's name is a string
            parts = drop_empty_values(select_keys(element, ("family", "given", "text")))
            name = HumanName.model_validate(parts)
            formatted_name = format_name(name.family or "", *filter(None, name.given or []))
            yield from filter(None, (formatted_name, name.text))

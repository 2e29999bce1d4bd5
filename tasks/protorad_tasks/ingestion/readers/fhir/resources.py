"""Reader for a file of FHIR resources: standalone, in Bundles or in NDJSON."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from protorad_tasks.ingestion.readers.fhir.bundles import Entry, iter_entries
from protorad_tasks.ingestion.readers.fhir.elements import get_list, get_string, select_keys
from protorad_tasks.ingestion.readers.fhir.references import (
    ResourceLookup,
    build_index,
    iter_shared_entries,
)
from protorad_tasks.ingestion.readers.fhir.report import parse_report
from protorad_tasks.ingestion.readers.message import Message
from protorad_tasks.ingestion.status import CANCELLED

_REPORT_TYPE = "DiagnosticReport"
# LOINC's "Diagnostic imaging study" and "Radiology", or a display text.
_IMAGING_CONCEPT = re.compile(r"18748-4|LP29684-5|radiology|imaging", re.IGNORECASE)
_DOCUMENT_PROBLEM = (
    "imaging reports in DocumentReference or Composition resources are not read; "
    "send them as DiagnosticReport"
)
_SERVER_ERROR_PROBLEM = "the FHIR server returned an error (OperationOutcome); repeat the export"
_CONDITIONAL_DELETE_PROBLEM = (
    "a DELETE entry has a search instead of a report's ID; send `DiagnosticReport/ID`"
)
_MISSING_RESOURCE_PROBLEM = (
    "a Bundle entry changes a DiagnosticReport without containing it; send the whole resource"
)


def read_resources(
    iter_records: Callable[[], Iterable[Any]], linked_resources: ResourceLookup | None
) -> Iterator[Message]:
    """Yield a message per report or deletion. A file of other resources yields none.

    Args:
        iter_records: Returns the file's JSON values. It is called several times, because a Patient
            may follow its reports.
        linked_resources: Finds a resource in another file.
    """
    has_report = any(entry.resource_type == _REPORT_TYPE for entry in iter_entries(iter_records()))
    file_index = build_index(iter_shared_entries(iter_records())) if has_report else {}
    lookups = [file_index.get, linked_resources] if linked_resources else [file_index.get]
    has_unread_document = False
    for record in iter_records():
        entries = list(iter_entries([record]))
        record_lookups = [build_index(entries).get, *lookups] if has_report else []
        for entry in entries:
            has_unread_document |= not has_report and _is_imaging_document(entry)
            if message := _read_entry(entry, record_lookups):
                yield message
    if has_unread_document:
        yield Message(problem=_DOCUMENT_PROBLEM)


def _read_entry(entry: Entry, lookups: Sequence[ResourceLookup]) -> Message | None:
    if entry.resource_type == _REPORT_TYPE and entry.method != "DELETE":
        return parse_report(entry, lookups)
    if entry.method and entry.target[0] == _REPORT_TYPE:
        return _read_change(entry)
    if "resource" in entry.element and not entry.resource_type and entry.method != "DELETE":
        return Message(problem="the row is not a FHIR resource")
    if entry.resource_type == "OperationOutcome":
        severities = {get_string(issue, "severity") for issue in get_list(entry.resource, "issue")}
        if severities & {"error", "fatal"}:
            return Message(problem=_SERVER_ERROR_PROBLEM)
    return None


def _read_change(entry: Entry) -> Message:
    """Convert a deletion to a cancellation. Any other change lacks the report's content."""
    _, report_id = entry.target
    if entry.method != "DELETE":
        return Message(report_id, problem=_MISSING_RESOURCE_PROBLEM)
    if not report_id:
        return Message(problem=_CONDITIONAL_DELETE_PROBLEM)
    return Message(report_id, status=CANCELLED, date=entry.modified_time, version=entry.version)


def _is_imaging_document(entry: Entry) -> bool:
    if entry.resource_type not in ("DocumentReference", "Composition"):
        return False
    return bool(_IMAGING_CONCEPT.search(str(select_keys(entry.resource, ("type", "category")))))

"""Resolution of FHIR references among the resources that were sent. Nothing is fetched."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from protorad_tasks.ingestion.readers.fhir.bundles import Entry, iter_entries
from protorad_tasks.ingestion.readers.fhir.elements import (
    Json,
    get_identifiers,
    get_list,
    get_string,
    select_keys,
    split_reference,
)

type ResourceIndex = dict[str, Json]
# Takes "Type/id", "Type?identifier=system|value", "#id" or a Bundle entry's full URL.
type ResourceLookup = Callable[[str], Json | None]

PERSON_TYPES = ("Patient", "Practitioner", "PractitionerRole", "RelatedPerson")
_OBSERVATION_CONTENT = (
    *("valueString", "valueCodeableConcept", "valueBoolean"),
    *("component", "hasMember"),
)
# Shared by all Observations without text, such as laboratory values, to save memory.
_EMPTY_OBSERVATION = {"resourceType": "Observation"}
_INDEXED_ELEMENTS = (
    *("resourceType", "name", "identifier", "contact", "practitioner", "requester"),
    *("code", "status", "contentType", "data", "section", *_OBSERVATION_CONTENT),
)


def iter_shared_entries(records: Iterable[Any]) -> Iterator[Entry]:
    """Yield the entries that any record may reference: top-level resources, and bundled persons."""
    for record in records:
        for entry in iter_entries([record]):
            if entry.resource is record or entry.resource_type in PERSON_TYPES:
                yield entry


def build_index(entries: Iterable[Entry]) -> ResourceIndex:
    """Index the resources that a report may reference. A later version replaces an earlier one."""
    index: ResourceIndex = {}
    for entry in entries:
        resource_type = entry.resource_type
        if resource_type in ("", "DiagnosticReport") or entry.method == "DELETE":
            continue
        resource = select_keys(entry.resource, _INDEXED_ELEMENTS)
        if resource_type == "Observation" and resource.keys().isdisjoint(_OBSERVATION_CONTENT):
            resource = _EMPTY_OBSERVATION
        resource_id = get_string(entry.resource, "id")
        keys = [entry.full_url, resource_id and f"{resource_type}/{resource_id}"]
        if resource_type in PERSON_TYPES:
            # A report may have been written under a former name.
            names = get_list(resource, "name")
            former_names = get_list(index.get(keys[1], {}), "name")
            resource["name"] = names + [name for name in former_names if name not in names]
            keys += _format_search_keys(resource_type, get_identifiers(resource))
        index.update(dict.fromkeys(filter(None, keys), resource))
    return index


def resolve_reference(
    reference: Json, lookups: Sequence[ResourceLookup], default_type: str = ""
) -> Json:
    """Return the target of a Reference from the first of `lookups` that has it, or {}.

    Args:
        default_type: The target's type, if `reference` has only an `identifier`.
    """
    url = get_string(reference, "reference")
    resource_type, resource_id = split_reference(url)
    keys = [url, f"{resource_type}/{resource_id}"] if resource_type else [url]
    if not url or "?" in url:
        search_type = url.partition("?")[0] or get_string(reference, "type") or default_type
        keys = _format_search_keys(search_type, get_reference_identifiers(reference))
    targets = (lookup(key) for lookup in lookups for key in keys)
    return next(filter(None, targets), {})


def get_reference_identifiers(reference: Json) -> list[tuple[str, str]]:
    """Return the identifiers of a logical reference, or of "Patient?identifier=system|value"."""
    token = get_string(reference, "reference").partition("?identifier=")[2].partition("&")[0]
    system, _, value = unquote(token).rpartition("|")
    return get_identifiers(reference) + ([(system, value)] if value else [])


def _format_search_keys(resource_type: str, identifiers: list[tuple[str, str]]) -> list[str]:
    return [f"{resource_type}?identifier={system}|{value}" for system, value in identifiers]

"""The entries of FHIR Bundles: their order, their version, and the interaction they record."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from protorad_tasks.ingestion.readers.fhir.elements import (
    Json,
    get_list,
    get_string,
    split_reference,
)

# A relative or absolute URL of one resource, or of a search.
_RESOURCE_URL = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)(?:/([^/?]+)(?:/_history/([^/?]+))?)?/?$")


@dataclass(frozen=True)
class Entry:
    """A Bundle entry. A resource outside a Bundle is an entry with only a `resource`."""

    element: Json

    @property
    def resource(self) -> Any:
        return self.element.get("resource")

    @property
    def resource_type(self) -> str:
        return get_string(self.resource, "resourceType")

    @property
    def full_url(self) -> str:
        return get_string(self.element, "fullUrl")

    @property
    def method(self) -> str:
        """The HTTP method that changed the resource, or "" if there is none or it failed."""
        status = get_string(self.element, "response", "status")
        if status.startswith("410"):  # Gone
            return "DELETE"
        method = get_string(self.element, "request", "method").upper()
        return "" if status.startswith(("4", "5")) or method in ("GET", "HEAD") else method

    @property
    def target(self) -> tuple[str, str]:
        """The type and ID of the resource that the entry is about. Either may be ""."""
        resource_id = get_string(self.resource, "id")
        if resource_id and self.method != "PATCH":  # the resource of a PATCH is the patch
            return self.resource_type, resource_id
        resource_type, resource_id, _ = self._parse_request_url()
        url_type, url_id = split_reference(self.full_url)
        return resource_type or url_type, resource_id or (url_id if url_type else "")

    @property
    def modified_time(self) -> str:
        time = get_string(self.resource, "meta", "lastUpdated")
        return time or get_string(self.element, "response", "lastModified")

    @property
    def version(self) -> str:
        """An integer that increases with each version of the resource, or ""."""
        version_id = (
            get_string(self.resource, "meta", "versionId")
            or get_string(self.element, "response", "etag").removeprefix("W/").strip('"')
            or self._parse_request_url()[2]
        )
        if not version_id or version_id.isdecimal():
            return version_id
        # FHIR does not order version IDs, and some servers use UUIDs.
        milliseconds = _parse_instant(self.modified_time)
        return str(milliseconds) if milliseconds else ""

    def _parse_request_url(self) -> tuple[str, ...]:
        """Return the resource type, ID and version ID."""
        path = get_string(self.element, "request", "url").partition("?")[0]
        match = _RESOURCE_URL.search(path)
        return match.groups("") if match else ("", "", "")


def is_fhir_record(record: Any) -> bool:
    return isinstance(record, dict) and ("resourceType" in record or _is_manifest(record))


def iter_entries(records: Iterable[Any]) -> Iterator[Entry]:
    """Yield an entry for each record, or the entries of a Bundle, recursively."""
    for record in records:
        if not _is_manifest(record):
            yield from _flatten_entry(Entry({"resource": record}))


def _is_manifest(record: Any) -> bool:
    """Match the manifest of a bulk export, which lists its files and is not a resource."""
    return isinstance(record, dict) and "transactionTime" in record and "output" in record


def _flatten_entry(entry: Entry) -> Iterator[Entry]:
    if entry.resource_type != "Bundle":
        yield entry
        return
    elements = get_list(entry.resource, "entry")
    entries = [Entry(item if isinstance(item, dict) else {"resource": item}) for item in elements]
    if entry.resource.get("type") == "history":
        entries = _sort_versions(entries)
    for child in entries:
        yield from _flatten_entry(child)


def _sort_versions(entries: list[Entry]) -> list[Entry]:
    """Put each resource's oldest version first. A history lists it last, unless `_sort` is set.

    Versions only exchange indices, so that a partly ingested file resumes with the same reports.
    """
    targets = [entry.target for entry in entries]
    versions = defaultdict(list)
    for target, entry in zip(targets, entries, strict=True):
        versions[target].append(entry)
    for group in versions.values():
        if all(_parse_instant(entry.modified_time) for entry in group):
            group.sort(key=lambda entry: _parse_instant(entry.modified_time), reverse=True)
    return [versions[target].pop() for target in targets]


def _parse_instant(value: str) -> int:
    """Return the milliseconds since the Unix epoch, or 0 if `value` is invalid."""
    try:
        time = datetime.fromisoformat(value)
    except ValueError:
        return 0
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)

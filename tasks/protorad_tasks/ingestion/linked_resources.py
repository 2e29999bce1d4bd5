"""Resolution of FHIR references across the files of an input directory.

A bulk export has a file per resource type, and an incremental one omits the unchanged patients.
Resources are read from the inbox on demand and are held only in memory, so that no identifier is
stored. Only each file's resource types are cached, so that a run opens only the files it needs.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from posixpath import dirname

from protorad_schemas.errors import InputError, TransientError
from protorad_storage.inbox import RESOURCE_TYPES, InboxFile, InputDirectory
from protorad_tasks.ingestion.readers.archives import iter_members
from protorad_tasks.ingestion.readers.columns import ColumnSpec
from protorad_tasks.ingestion.readers.fhir.bundles import Entry
from protorad_tasks.ingestion.readers.fhir.elements import Json
from protorad_tasks.ingestion.readers.fhir.references import (
    PERSON_TYPES,
    ResourceIndex,
    build_index,
    iter_shared_entries,
)
from protorad_tasks.ingestion.readers.json_rows import iter_fhir_records

type _Location = tuple[InputDirectory, InboxFile]
# A resource type, and the subdirectory to search, or None for all of them.
type _Scope = tuple[str, str | None]

_LINKED_TYPES = (*PERSON_TYPES, "Observation", "Composition")
_SUFFIXES = (".ndjson", ".jsonl", ".json", ".zip")
_READ_ERRORS = (InputError, FileNotFoundError, PermissionError)  # that file is reported as skipped
_INCOMPLETE_FILE_MESSAGE = (
    "A FHIR file that this file's reports may refer to was still being written. "
    "The next run will read both."
)


class LinkedResources:
    """Finds a resource in the referring file's subdirectory, or else in the newest file with it.

    Args:
        files: The listing of `directory`.
    """

    def __init__(
        self, directory: InputDirectory, files: Sequence[InboxFile], columns: ColumnSpec
    ) -> None:
        self._directory = directory
        self._files = files
        self._columns = columns
        self._columns_by_subdirectory: dict[str, ColumnSpec] = {}
        self._indices: dict[_Scope, ResourceIndex] = defaultdict(dict)

    def get_columns(self, file: InboxFile) -> ColumnSpec:
        """Return the columns for reading `file`, with their `linked_resources` set."""
        subdirectory = dirname(self._directory.get_display_name(file))
        if subdirectory not in self._columns_by_subdirectory:
            lookup = partial(self._find_resource, subdirectory)
            columns = replace(self._columns, linked_resources=lookup)
            self._columns_by_subdirectory[subdirectory] = columns
        return self._columns_by_subdirectory[subdirectory]

    def _find_resource(self, subdirectory: str, key: str) -> Json | None:
        resource_type = key.partition("?")[0].partition("/")[0]
        if resource_type not in _LINKED_TYPES:
            return None
        resource = self._search_scope((resource_type, subdirectory), key)
        return resource or self._search_scope((resource_type, None), key)

    def _search_scope(self, scope: _Scope, key: str) -> Json | None:
        """Index the files of `scope`, newest first, until one has `key`."""
        index = self._indices[scope]
        locations = self._unindexed_locations[scope]
        while key not in index and locations:
            directory, file = locations[-1]
            if directory.has_changed(file):
                raise TransientError(_INCOMPLETE_FILE_MESSAGE)
            entries = self._iter_entries(directory, file)
            file_index = build_index(entry for entry in entries if entry.resource_type == scope[0])
            for file_key, resource in file_index.items():
                index.setdefault(file_key, resource)
            locations.pop()
        return index.get(key)

    @cached_property
    def _unindexed_locations(self) -> dict[_Scope, list[_Location]]:
        """The files of each scope that are not indexed yet, oldest first."""
        listings = [(self._directory, self._files)]
        if not self._directory.is_history:  # the initial, full export is usually a backfill
            history = self._directory.get_history_directory()
            listings.insert(0, (history, history.list_files()))
        locations: dict[_Scope, list[_Location]] = defaultdict(list)
        for directory, files in listings:
            for file, resource_types in self._list_resource_types(directory, files).items():
                for resource_type in resource_types:
                    for subdirectory in (dirname(directory.get_display_name(file)), None):
                        locations[resource_type, subdirectory].append((directory, file))
        return locations

    def _list_resource_types(
        self, directory: InputDirectory, files: Sequence[InboxFile]
    ) -> dict[InboxFile, list[str]]:
        cached_types = directory.load_metadata(RESOURCE_TYPES)
        types_by_file = {}
        for file in sorted(files, key=lambda file: file.modified_time):
            if file.signature in cached_types:
                types_by_file[file] = cached_types[file.signature]
            elif file.name.lower().removesuffix(".gz").endswith(_SUFFIXES):
                types = {entry.resource_type for entry in self._iter_entries(directory, file)}
                types_by_file[file] = sorted(types.intersection(_LINKED_TYPES))
        metadata = {file.signature: types for file, types in types_by_file.items()}
        directory.save_metadata(RESOURCE_TYPES, metadata)
        return types_by_file

    def _iter_entries(self, directory: InputDirectory, file: InboxFile) -> Iterator[Entry]:
        try:
            with directory.open_file(file) as stream:
                for name, member in iter_members(stream, file.name):
                    if not isinstance(member, InputError):
                        records = iter_fhir_records(member, name, self._columns.encoding)
                        yield from iter_shared_entries(records)
        except _READ_ERRORS:
            if directory.has_changed(file):
                raise TransientError(_INCOMPLETE_FILE_MESSAGE) from None

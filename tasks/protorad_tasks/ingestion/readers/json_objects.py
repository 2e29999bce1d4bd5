"""Conversion of JSON objects to table rows, through envelopes and nested objects."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from protorad_tasks.ingestion.readers.cells import join_items
from protorad_tasks.ingestion.readers.columns import ColumnSpec, Row
from protorad_tasks.ingestion.readers.headers import normalize_header

type _Fields = dict[str, Any]

_NOT_TEXT_PROBLEM = "a value is an array or an object, not text"
_MAX_DEPTH = 8
_CACHE_SIZE = 4096
# The fields of these objects describe the report: `study.accession` is read as `accession`.
_WRAPPER_KEYS = frozenset(
    {"report", "result", "data", "attributes", "fields", "properties", "source", "document"}
    | {"payload", "record", "content", "text", "sections", "metadata", "meta", "header"}
    | {"study", "exam", "order"}
)
# These fields of an envelope or a wrapper describe that object, and not the report.
_LOCAL_KEYS = frozenset({"name", "status", "version", "revision", "sequence", "seq", "part"})
_SCALAR_COLUMNS = ("report_id", "patient_id", "label", "image")


class ObjectConverter:
    """Converts the values of one file. Objects may differ in their keys."""

    def __init__(self, columns: ColumnSpec) -> None:
        self._columns = columns
        self._match_key = lru_cache(_CACHE_SIZE)(lambda key: columns.match_columns([key]))
        self._match_keys = lru_cache(_CACHE_SIZE)(columns.match_columns)
        self._build_layout = lru_cache(_CACHE_SIZE)(
            lambda keys: columns.build_layout(keys, is_partial=True)
        )

    def convert_values(self, values: Iterable[tuple[int, Any]]) -> Iterator[Row]:
        """Yield the records of each numbered value, and check the columns after the last one."""
        read_keys: set[str] = set()
        has_objects = False
        number = 0
        for value_number, value in values:
            for record in self._find_records(value, {}, 0):
                number = max(value_number, number + 1)
                has_objects = True
                if record is None:
                    yield self._columns.build_invalid_row(number, "the row is not a JSON object")
                else:
                    yield self._build_row(number, record, read_keys)
        if has_objects:
            self._columns.check_header(list(read_keys))

    def _build_row(self, number: int, record: _Fields, read_keys: set[str]) -> Row:
        keys = tuple(record)
        layout = self._build_layout(keys)
        read_keys.update(keys[index] for index in layout.indices)
        values = list(record.values())
        for index in layout.text_headings:
            values[index] = _extract_texts(values[index])
        scalars = (values[i] for n, i in layout.column_indices.items() if n in _SCALAR_COLUMNS)
        has_array = any(isinstance(value, list | dict) for value in scalars)
        if has_array or any(_is_object_array(values[index]) for index in layout.text_headings):
            return self._columns.build_invalid_row(number, _NOT_TEXT_PROBLEM)
        return layout.build_row(number, {i: join_items(values[i]) for i in layout.indices})

    def _find_records(self, value: Any, parent: _Fields, depth: int) -> Iterator[_Fields | None]:
        """Yield `value` if it is a record, and otherwise the records that it contains."""
        if not isinstance(value, dict):
            yield None
            return
        if (table_rows := self._convert_column_table(value)) is not None:
            yield from table_rows
            return
        record = self._merge_fields(self._flatten_object(value, (), 0), parent)
        is_record = self._is_complete(record) and not self._has_nested_records(value)
        if is_record or depth == _MAX_DEPTH:
            yield record
            return
        inherited = self._select_inherited_fields(record)
        has_records = False
        for child in value.values():
            items = child if isinstance(child, list) else [child]
            if not _is_object_array(items):
                continue
            records = [r for item in items for r in self._find_records(item, inherited, depth + 1)]
            if any(r and self._is_report_like(r, inherited) for r in records):
                has_records = True
                yield from records
        if not has_records and not (depth == 0 and self._is_empty_envelope(record)):
            yield record

    def _is_empty_envelope(self, record: _Fields) -> bool:
        arrays = [child for child in record.values() if isinstance(child, list)]
        has_columns = not self._match_keys(tuple(record)).isdisjoint(self._columns.required)
        return bool(arrays) and not any(arrays) and not has_columns

    def _has_nested_records(self, value: _Fields) -> bool:
        """Return whether the only text, under a key such as `report`, is an array of records."""
        texts = [child for key, child in value.items() if "text" in self._match_key(key)]
        if len(texts) != 1 or not isinstance(texts[0], list):
            return False
        return any(isinstance(item, dict) and self._is_complete(item) for item in texts[0])

    def _is_complete(self, record: _Fields) -> bool:
        return self._match_keys(tuple(record)).issuperset(self._columns.required)

    def _is_report_like(self, record: _Fields, inherited: _Fields) -> bool:
        """Return whether `record` has every required column, and not only by inheritance."""
        own_names = self._match_keys(tuple(key for key in record if key not in inherited))
        return not own_names.isdisjoint(self._columns.required) and self._is_complete(record)

    def _convert_column_table(self, value: _Fields) -> list[_Fields | None] | None:
        """Return the rows of a table in one object, as pandas writes it, or None."""
        header, rows = value.get("columns"), value.get("data", value.get("rows"))
        if (
            isinstance(header, list)
            and isinstance(rows, list)
            and rows
            and isinstance(rows[0], list)
        ):
            keys = [str(key.get("name") if isinstance(key, dict) else key) for key in header]
            return [
                dict(zip(keys, row, strict=True))
                if isinstance(row, list) and len(row) == len(keys)
                else None
                for row in rows
            ]
        if not all(isinstance(column, list | dict) for column in value.values()):
            return None
        if not self._is_complete(value):
            return None
        columns = {
            key: dict(enumerate(c)) if isinstance(c, list) else c for key, c in value.items()
        }
        row_keys = next(iter(columns.values())).keys()
        if any(column.keys() != row_keys for column in columns.values()):
            return None
        return [{key: column[row] for key, column in columns.items()} for row in row_keys]

    def _flatten_object(self, value: _Fields, path: tuple[str, ...], depth: int) -> _Fields:
        """Name each nested field by its path. It never displaces a field of an outer object."""
        fields = {}
        nested_fields: _Fields = {}
        for key, child in value.items():
            if not isinstance(child, dict):
                fields[self._name_field(path, key) if path else key] = child
            elif depth < _MAX_DEPTH:
                for name, leaf in self._flatten_object(child, (*path, key), depth + 1).items():
                    nested_fields.setdefault(name, leaf)
        return self._merge_fields(fields, nested_fields)

    def _name_field(self, path: tuple[str, ...], key: str) -> str:
        full_name = ".".join((*path, key))
        if self._match_key(full_name):
            return full_name
        parts = [part for part in path if normalize_header(part) not in _WRAPPER_KEYS]
        return ".".join((*parts, key)) if parts or key.lower() not in _LOCAL_KEYS else full_name

    def _merge_fields(self, fields: _Fields, others: _Fields) -> _Fields:
        """Add the `others` that provide no column that `fields` has, except parts of the text."""
        if not others:
            return fields
        names = self._match_keys(tuple(fields)) - {"text"}
        keys = set(map(normalize_header, fields))
        return fields | {
            key: value
            for key, value in others.items()
            if names.isdisjoint(self._match_key(key)) and normalize_header(key) not in keys
        }

    def _select_inherited_fields(self, record: _Fields) -> _Fields:
        """Return the fields that also describe the reports inside `record`."""
        names = self._match_keys(tuple(record))
        local_keys = _LOCAL_KEYS
        if "report_id" in names:
            local_keys = frozenset()
        elif "patient_id" in names:
            local_keys -= {"name"}
        return {
            key: value
            for key, value in record.items()
            if key.lower() not in local_keys
            and not _is_object_array(value)
            and self._is_inheritable(key)
        }

    def _is_inheritable(self, key: str) -> bool:
        names = self._match_key(key)
        if names:
            return "text" not in names
        return self._columns.find_identifier_role(normalize_header(key)) is not None


def _is_object_array(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _extract_texts(value: Any) -> Any:
    """Replace each object of an array with its `text`, if it has one."""
    if not _is_object_array(value):
        return value
    return [item.get("text", item) if isinstance(item, dict) else item for item in value]

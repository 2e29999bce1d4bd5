"""Matching an input table's headers to the canonical columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import polars as pl

from protorad_schemas.errors import InputError
from protorad_schemas.settings import InstitutionSettings, ReportColumn
from protorad_tasks.ingestion.readers import headers
from protorad_tasks.ingestion.readers.cells import join_items
from protorad_tasks.ingestion.readers.cells import replace_surrogates as replace_surrogates
from protorad_tasks.ingestion.readers.fhir.references import ResourceLookup
from protorad_tasks.ingestion.readers.headers import BODY, normalize_header
from protorad_tasks.ingestion.readers.layout import Row as Row
from protorad_tasks.ingestion.readers.layout import TableLayout

# The role of a header that is mapped to one of these columns, but is not its first.
_LIST_ROLES = {
    "patient_name": "person_name",
    "other_names": "person_name",
    "other_ids": "other_ids",
}


@dataclass(frozen=True)
class ColumnSpec:
    """The columns to read. `mapping` maps a canonical name to an institution's header, or a list.

    Headers are matched regardless of case, spaces and punctuation.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    mapping: Mapping[Any, str | tuple[str, ...]] = field(default_factory=dict)
    encoding: str | None = None  # the institution's `encoding` setting
    # Finds a FHIR resource in another file of the input directory.
    linked_resources: ResourceLookup | None = field(default=None, repr=False, compare=False)

    @property
    def names(self) -> tuple[str, ...]:
        return self.required + self.optional

    @property
    def is_report_table(self) -> bool:
        return self.required == REPORT_COLUMNS.required

    @cached_property
    def _listed_keys(self) -> dict[str, list[str]]:
        """The normalized headers of each column that is mapped to a list."""
        lists = {name: value for name, value in self.mapping.items() if not isinstance(value, str)}
        return {name: list(map(normalize_header, value)) for name, value in lists.items()}

    @cached_property
    def _mapped_keys(self) -> set[str]:
        single = (value for value in self.mapping.values() if isinstance(value, str))
        return set(map(normalize_header, single)).union(*self._listed_keys.values())

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        """The normalized headers that match each column, in order of preference."""
        aliases = {}
        for name in self.names:
            if name in self._listed_keys:
                aliases[name] = self._listed_keys[name][:1]
                continue
            mapped = [normalize_header(str(self.mapping[name]))] if name in self.mapping else []
            defaults = map(normalize_header, (name, *headers.SYNONYMS.get(name, "").split()))
            aliases[name] = mapped + [key for key in defaults if key not in self._mapped_keys]
        return aliases

    def match_columns(self, header: Iterable[str]) -> set[str]:
        """Return the canonical columns that `header` provides."""
        keys = set(map(normalize_header, header))
        names = {name for name, aliases in self._aliases.items() if not keys.isdisjoint(aliases)}
        headings = set(map(self._find_heading, keys)) - {None, *headers.CONTEXT_HEADINGS}
        # In a report table, an `image` column also satisfies the requirement for `text`.
        has_text = headings or (self.is_report_table and "image" in names)
        return names | {"text"} if has_text else names

    def score_header(self, header: Iterable[str]) -> tuple[int, int]:
        """Return how many required columns `header` matches, and how many columns in total."""
        names = self.match_columns(header)
        return len(names.intersection(self.required)), len(names)

    def is_header(self, header: Iterable[str]) -> bool:
        return self.score_header(header)[0] == len(self.required)

    def check_header(self, header: Sequence[str]) -> None:
        """Raise InputError if `header` lacks a required or mapped column.

        The message never quotes the header: in a file without one, that row is patient data.
        """
        keys = set(map(normalize_header, header))
        present = self.match_columns(header)
        missing = []
        for name in sorted({*self.required, *self.mapping}):
            expected = self.mapping.get(name, name)
            if not isinstance(expected, str):
                missing += [item for item in expected if normalize_header(item) not in keys]
            elif name not in present or (name == "text" and self._lacks_mapped_text(keys)):
                missing.append(expected)
        if missing:
            raise InputError(
                f"There is no column {', '.join(f'`{name}`' for name in missing)}. Add or rename "
                "it. For inbox files, map an institution's headers under `columns` in "
                "protorad.yaml."
            )

    def find_column_indices(self, header: Iterable[str]) -> dict[str, int]:
        """Return the index in `header` of each canonical column that it names."""
        keys = list(map(normalize_header, header))
        indices = {}
        for name, aliases in self._aliases.items():
            if key := next((alias for alias in aliases if alias in keys), None):
                if keys.count(key) > 1:
                    raise InputError(f"Two columns match `{name}`. Rename one of them.")
                indices[name] = keys.index(key)
        return indices

    def build_layout(self, header: Sequence[str], *, is_partial: bool = False) -> TableLayout:
        """Locate the columns in `header`, which must pass `check_header` unless `is_partial`."""
        column_indices = self.find_column_indices(header)
        if not is_partial:
            self.check_header(header)
        keys = list(map(normalize_header, header))
        unmatched = {i: key for i, key in enumerate(keys) if i not in column_indices.values()}
        text_headings = self._locate_text(keys, column_indices.pop("text", None), unmatched)
        identifier_indices = defaultdict(list)
        for index, key in unmatched.items():
            if role := self.find_identifier_role(key):
                identifier_indices[role].append(index)
        return TableLayout(self.names, column_indices, text_headings, dict(identifier_indices))

    def find_identifier_role(self, key: str) -> str | None:
        """Return the kind of name or ID in the column `key`, if it is not a canonical column."""
        if "patient_name" not in self.names:
            return None
        if key in self._mapped_keys:
            roles = (_LIST_ROLES.get(n) for n, keys in self._listed_keys.items() if key in keys)
            return next(filter(None, roles), None)
        role = headers.find_identifier_role(key)
        # A list is exhaustive, so it also excludes a `Name` column that names something else.
        return None if role == "patient" and "patient_name" in self._listed_keys else role

    def build_invalid_row(self, number: int, problem: str) -> Row:
        return number, problem, *[None] * len(self.names)

    def select_from_frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return exactly the columns in `names`, as strings, with a row for each row of `frame`."""
        layout = self.build_layout(frame.columns)
        names = {index: name for name, index in layout.column_indices.items()}
        names |= dict.fromkeys(layout.text_headings, "text")
        strings = (_cast_to_strings(frame[:, i], names.get(i, "other_ids")) for i in layout.indices)
        rows = [
            layout.build_row(0, dict(zip(layout.indices, cells, strict=True)))[2:]
            for cells in zip(*strings, strict=True)
        ]
        return pl.DataFrame(rows, schema=dict.fromkeys(self.names, pl.String), orient="row")

    def _lacks_mapped_text(self, keys: set[str]) -> bool:
        """Return whether only a section column stands in for the mapped `text` column."""
        has_sections = any(map(self._find_heading, keys))
        return "text" in self.mapping and has_sections and keys.isdisjoint(self._aliases["text"])

    def _find_heading(self, key: str) -> str | None:
        """Return the heading of an unmapped column that is part of the text."""
        is_detected = "text" in self.required and "text" not in self._listed_keys
        is_candidate = is_detected and key not in self._mapped_keys
        return headers.find_section_heading(key) if is_candidate else None

    def _locate_text(
        self, keys: list[str], text_index: int | None, unmatched: dict[int, str]
    ) -> dict[int, str]:
        """Return the heading of each part of the text by its index, in the order of the report."""
        if listed_keys := self._listed_keys.get("text"):
            return {
                keys.index(key): headers.find_section_heading(key) or BODY
                for key in listed_keys
                if key in keys
            }
        parts = [] if text_index is None else [(text_index, BODY)]
        parts += [(i, h) for i, key in unmatched.items() if (h := self._find_heading(key))]
        return dict(sorted(parts, key=lambda part: headers.SECTION_HEADINGS.index(part[1])))


_EXCLUDED_NAMES = {"report_id", "text", "image"}
REPORT_COLUMNS = ColumnSpec(
    ("report_id", "text"),
    tuple(name for name in get_args(ReportColumn) if name not in _EXCLUDED_NAMES),
)
EXAMPLE_COLUMNS = ColumnSpec(
    ("report_id", "text", "label"),
    (
        *("segment", "random", "sampling_weight", "institution", "finding"),
        *("patient_id", "patient_name", "other_names", "other_ids", "line_number", "section"),
    ),
)


def build_report_columns(settings: InstitutionSettings, *, images: bool = False) -> ColumnSpec:
    """Apply an institution's `settings`. The `image` column is read only if `images` is true."""
    optional = (*REPORT_COLUMNS.optional, "image") if images else REPORT_COLUMNS.optional
    mapping = {
        name: header for name, header in settings.columns.items() if images or name != "image"
    }
    return ColumnSpec(REPORT_COLUMNS.required, optional, mapping, settings.encoding)


def _cast_to_strings(values: pl.Series, name: str) -> list[str | None]:
    """Where a column may have several values, a list or a struct becomes one line per item."""
    if values.dtype.is_nested() and name in ("text", "other_names", "other_ids"):
        return list(map(join_items, values.to_list()))
    try:
        if values.dtype.is_float():  # a missing value turns an integer column into floats
            values = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return values.cast(pl.String).to_list()
    except pl.exceptions.PolarsError:
        raise InputError(f"The column `{name}` must contain plain text in UTF-8.") from None

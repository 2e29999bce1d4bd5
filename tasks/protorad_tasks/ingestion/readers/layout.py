"""Conversion of a table's cells to the values of the canonical columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from protorad_tasks.ingestion.readers.cells import is_distinctive_id, is_null_like, unwrap_cell
from protorad_tasks.ingestion.readers.headers import BODY, NAME_PARTS
from protorad_tasks.ingestion.readers.text_parts import join_sections

# (row number as in an editor or spreadsheet, problem or None, *a value per ColumnSpec.names)
type Row = tuple[Any, ...]
type Cells = Sequence[str | None] | Mapping[int, str | None]


@dataclass(frozen=True)
class TableLayout:
    """Where one header has each value. Every index refers to that header.

    Attributes:
        names: The canonical columns, in the order of a Row.
        column_indices: The index of each canonical column that the header has, except `text`.
        text_headings: The heading of each part of the text by its index, in order.
        identifier_indices: The indices of further names and IDs, by their role.
    """

    names: tuple[str, ...]
    column_indices: dict[str, int]
    text_headings: dict[int, str]
    identifier_indices: dict[str, list[int]]

    @cached_property
    def indices(self) -> list[int]:
        """The indices of the cells that `build_row` reads."""
        identifiers = chain.from_iterable(self.identifier_indices.values())
        return sorted({*self.column_indices.values(), *self.text_headings, *identifiers})

    @cached_property
    def _only_text_index(self) -> int | None:
        is_single = list(self.text_headings.values()) == [BODY]
        return next(iter(self.text_headings)) if is_single else None

    def build_row(self, number: int, cells: Cells) -> Row:
        values = {name: unwrap_cell(cells[index]) for name, index in self.column_indices.items()}
        if self._only_text_index is not None:
            values["text"] = unwrap_cell(cells[self._only_text_index])
        elif self.text_headings:
            headings = self.text_headings.items()
            values["text"] = join_sections((h, unwrap_cell(cells[index])) for index, h in headings)
        if self.identifier_indices:
            self._add_identifiers(values, cells)
        return number, None, *map(values.get, self.names)

    def _add_identifiers(self, values: dict[str, str | None], cells: Cells) -> None:
        """Complete the patient's name and ID, and add the rest to `other_names` and `other_ids`."""

        def get_values(role: str) -> list[str]:
            raw = (unwrap_cell(cells[index]) for index in self.identifier_indices.get(role, ()))
            return [value.strip() for value in raw if value and not _is_missing(value)]

        family, given, middle = (" ".join(get_values(part)) for part in NAME_PARTS)
        names = [", ".join(filter(None, (family, f"{given} {middle}".strip())))]
        patient_ids = get_values("patient_number")
        for value in get_values("patient"):
            words = value.split()
            ids = [word.strip("()[],#") for word in words if any(map(str.isdigit, word))]
            if ids == words and len(ids) == 1 and "patient_id" not in self.column_indices:
                values["patient_id"] = value
            patient_ids += ids
            names.append(" ".join(word for word in words if not any(map(str.isdigit, word))))
        names = list(filter(None, names))
        if names and is_null_like(values.get("patient_name")):
            values["patient_name"] = names.pop(0)
        patient_ids = list(filter(is_distinctive_id, patient_ids))
        ids = [*get_values("other_ids"), *filter(is_distinctive_id, get_values("other_number"))]
        _append_lines(values, "other_names", names + get_values("person_name"))
        _append_lines(values, "other_ids", patient_ids + ids)
        _append_lines(values, "patient_identifiers", (f"{id_}^" for id_ in patient_ids))


def _is_missing(value: str) -> bool:
    """In title case, a null word such as Na, Nan or Null may be a name."""
    return is_null_like(value) and not (value.istitle() and value.strip().isalpha())


def _append_lines(values: dict[str, str | None], name: str, lines: Iterable[str]) -> None:
    values[name] = "\n".join(filter(None, (values.get(name), *lines))) or None

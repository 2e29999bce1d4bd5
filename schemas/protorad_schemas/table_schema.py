"""The declaration of a table, from which its Parquet schema and its gate are generated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Column:
    dtype: Any = pl.String
    nullable: bool = False
    allowed_values: tuple[str, ...] | None = None
    value_range: tuple[float, float] | None = None  # inclusive
    # The value in a file that was written before the column was added.
    default: pl.Expr | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class TableSchema:
    name: str
    key: tuple[str, ...]
    columns: dict[str, Column]
    # Predicates that every row must satisfy, by the description that a failed gate reports.
    rules: dict[str, pl.Expr] = field(default_factory=dict)
    # A table with identifiers is written to the restricted store, never to the lake.
    restricted: bool = False

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self.columns.items()})

    def conform_frame(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Select the declared columns in order, cast to the declared types."""
        return frame.select(pl.col(name).cast(dtype) for name, dtype in self.schema.items())

    def add_missing_columns(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(
            column.default.cast(column.dtype).alias(name)
            for name, column in self.columns.items()
            if column.default is not None and name not in frame
        )

    def from_rows(self, rows: Iterable[Sequence[Any]] = ()) -> pl.DataFrame:
        return pl.DataFrame(list(rows), schema=self.schema, orient="row")


type ShardTables = dict[TableSchema, pl.DataFrame]

"""The SQL that PostgreSQL and Redshift share, and the little in which their tables differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import polars as pl

from protorad_schemas.table_schema import TableSchema
from protorad_schemas.warehouse_tables import (
    CONTENT_TABLES,
    LONG_TEXT_COLUMNS,
    MAX_LONG_TEXT_BYTES,
    MAX_TEXT_BYTES,
    WAREHOUSE_LABELS,
    WAREHOUSE_STATE,
    WAREHOUSE_VERSION,
)

Dialect = Literal["postgresql", "redshift"]

_TYPES = {
    pl.Int64: "BIGINT",
    pl.Float64: "DOUBLE PRECISION",
    pl.Boolean: "BOOLEAN",
    pl.Datetime: "TIMESTAMP",
}


@dataclass(frozen=True)
class Copy:
    """Rows for a table. Each frame is made when its turn comes, and has the columns in order."""

    table: str
    frames: Iterable[pl.DataFrame]


Step = str | Copy


class Database(Protocol):
    sql: Sql

    def query(self, statement: str) -> list[tuple[Any, ...]]: ...

    def commit(self, steps: Sequence[Step]) -> None:
        """All of the steps, or none."""

    def take_over(self, statement: str) -> None:
        """Commit a statement after which no earlier load's transaction can succeed."""

    def close(self) -> None: ...


def width(column: str) -> int:
    return MAX_LONG_TEXT_BYTES if column in LONG_TEXT_COLUMNS else MAX_TEXT_BYTES


@dataclass(frozen=True)
class Sql:
    dialect: Dialect
    schema: str

    def name(self, table: TableSchema) -> str:
        return f'"{self.schema}".{table.name}'

    def create_schema(self) -> str:
        return f'CREATE SCHEMA "{self.schema}"'

    def create_tables(self) -> list[str]:
        """Without IF NOT EXISTS, so that somebody else's table is never taken for one of ours."""
        labels, order = self.name(WAREHOUSE_LABELS), "institution_key, shard"
        tables = {
            table: f"CREATE TABLE {self.name(table)} {self._columns(table, table.columns)}"
            for table in (*CONTENT_TABLES, WAREHOUSE_STATE)
        }
        if self.dialect == "redshift":
            tables[WAREHOUSE_LABELS] += f" SORTKEY ({order})"
        indexes = [
            f"CREATE INDEX ON {labels} ({order}, report_id)",
            f"CREATE INDEX ON {labels} (institution_key) WHERE labelled_by = 'person'",
        ]
        return [
            *tables.values(),
            *(indexes if self.dialect == "postgresql" else ()),
            f"INSERT INTO {self.name(WAREHOUSE_STATE)} VALUES ({WAREHOUSE_VERSION}, NULL, 0)",
        ]

    def script(self) -> str:
        statements = ("BEGIN", self.create_schema(), *self.create_tables(), "COMMIT")
        return "-- Written by `protorad warehouse --ddl`. The first load runs this by itself.\n" + (
            "".join(f"\n{statement};\n" for statement in statements)
        )

    def lock(self) -> list[str]:
        """Redshift takes its snapshot at the first statement, which must come after the wait."""
        return [f"LOCK {self.name(WAREHOUSE_STATE)}"] if self.dialect == "redshift" else []

    def advance(self, revision: int) -> list[str]:
        """Fails unless the warehouse is at this revision. Redshift enforces only NOT NULL."""
        new = f"CASE WHEN revision = {revision} THEN revision + 1 END"
        return [*self.lock(), f"UPDATE {self.name(WAREHOUSE_STATE)} SET revision = {new}"]

    def insert(self, table: TableSchema, frames: Iterable[pl.DataFrame]) -> Copy:
        """Neither database takes a NUL in text."""
        storable = pl.col(pl.String).str.replace_all("\0", "\N{REPLACEMENT CHARACTER}")
        return Copy(
            self.name(table), (table.conform_frame(f).with_columns(storable) for f in frames)
        )

    def delete(self, table: TableSchema, keys: pl.DataFrame, where: str = "TRUE") -> list[Step]:
        """The rows that match a row of `keys`, of which there may be too many for a statement."""
        if keys.is_empty():
            return []
        matches = " AND ".join(f"{table.name}.{name} = outdated.{name}" for name in keys.columns)
        return [
            f"CREATE TEMP TABLE outdated {self._columns(table, keys.columns)}",
            Copy("outdated", [keys]),
            f"DELETE FROM {self.name(table)} USING outdated WHERE {where} AND {matches}",
            "DROP TABLE outdated",
        ]

    def _columns(self, table: TableSchema, names: Iterable[str]) -> str:
        lines = []
        for name in names:
            column = table.columns[name]
            text = f"VARCHAR({width(name)})" if self.dialect == "redshift" else "TEXT"
            kind = text if column.dtype == pl.String else _TYPES[column.dtype.base_type()]
            lines.append(f"    {name} {kind}{'' if column.nullable else ' NOT NULL'}")
        return "(\n" + ",\n".join(lines) + "\n)"

"""Operations on all of a shard's tables at once."""

from collections.abc import Sequence

import polars as pl

from protorad_schemas.table_schema import ShardTables
from protorad_schemas.tables import (
    EMBEDDINGS,
    IMAGE_LABELS,
    IMAGE_ONLY_TEXT,
    PUBLISHED_LABELS,
    ROUTES,
    SEGMENTS,
)

LABEL_TABLES = (PUBLISHED_LABELS, IMAGE_LABELS)


def list_image_only_reports(reports: pl.DataFrame) -> list[str]:
    return reports.filter(text=IMAGE_ONLY_TEXT)["report_id"].to_list()


def get_labelled_report_ids(tables: ShardTables) -> pl.Series:
    """Return the IDs of the reports with a text label or an image label."""
    columns = (tables[table]["report_id"] for table in LABEL_TABLES if table in tables)
    return pl.concat(columns).unique()


def concat_shard_tables(parts: Sequence[ShardTables]) -> ShardTables:
    """Concatenate by table. Of duplicate embeddings or routes, the last part's is retained."""
    tables = {
        table: pl.concat(table.conform_frame(part[table]) for part in parts if table in part)
        for table in dict.fromkeys(table for part in parts for table in part)
    }
    for table in (EMBEDDINGS, ROUTES):
        tables[table] = tables[table].unique(table.key, keep="last", maintain_order=True)
    return tables


def drop_shard_rows(tables: ShardTables, column: str, values: Sequence[str]) -> ShardTables:
    """Drop the rows whose `column` is in `values`, and the embeddings that only they used."""
    result = {
        table: rows.filter(~pl.col(column).is_in(values)) if column in rows else rows
        for table, rows in tables.items()
    }
    passages = result[SEGMENTS].select("passages").explode("passages").unnest("passages")
    return result | {EMBEDDINGS: result[EMBEDDINGS].join(passages, on=EMBEDDINGS.key, how="semi")}

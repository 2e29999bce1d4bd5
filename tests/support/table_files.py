"""Builders of one table in every table format."""

import io

import polars as pl

from protorad_schemas.settings import InstitutionSettings
from protorad_tasks.ingestion.readers.columns import build_report_columns

from support.messages import read_content

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl")


def build_frame(header, rows):
    return pl.DataFrame(list(rows), schema=header.split(","), orient="row")


def build_table_file(frame, suffix):
    buffer = io.BytesIO()
    writers = {
        ".csv": frame.write_csv,
        ".tsv": lambda file: frame.write_csv(file, separator="\t"),
        ".xlsx": frame.write_excel,
        ".parquet": frame.write_parquet,
        ".json": frame.write_json,
        ".jsonl": frame.write_ndjson,
    }
    writers[suffix](buffer)
    return buffer.getvalue()


def read_table(header, *rows, suffix=".csv", **mapping):
    """Write `rows` below the comma-separated `header`, and read them with a `columns` mapping."""
    columns = build_report_columns(InstitutionSettings(columns=mapping))
    return read_content(build_table_file(build_frame(header, rows), suffix), f"a{suffix}", columns)

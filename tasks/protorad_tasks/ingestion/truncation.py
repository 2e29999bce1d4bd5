"""Recognizing the complete form of a version that was read while its file was being written."""

import polars as pl

from protorad_schemas.pseudonym_key import PseudonymKey
from protorad_tasks.ingestion.versions import compute_revision

_POSITION_KEY = ["report_id", "file", "row"]
_CELLS = ("source_status", "report_date", "patient_id")


def flag_completions(rows: pl.DataFrame, links: pl.DataFrame, key: PseudonymKey) -> pl.DataFrame:
    """Add `truncated_row`: the `row` of a link from the same file that is a prefix of this row.

    The status, date and patient of such a link are unreliable, so versioning disregards it.
    """
    cells = [pl.col(name).fill_null("") for name in _CELLS]
    stored_cells = [pl.col(f"{name}_stored").fill_null("") for name in _CELLS]
    has_longer_cell = pl.all_horizontal(
        cell.str.starts_with(prefix) for cell, prefix in zip(cells, stored_cells, strict=True)
    ) & (pl.concat_str(cells) != pl.concat_str(stored_cells))
    has_longer_text = pl.col("text_length") > pl.col("text_length_stored")
    # A report of several lines has the number of its last line, so more lines increase it.
    has_more_lines = (pl.col("row") > pl.col("row_stored")) & pl.col("is_absent") & has_longer_text
    is_extended = (pl.col("row") == pl.col("row_stored")) & (has_longer_text | has_longer_cell)
    is_absent = ~pl.struct(_POSITION_KEY).is_in(rows[_POSITION_KEY].to_struct().implode())
    last_links = links.unique(["report_id", "file"], keep="last").with_columns(is_absent=is_absent)
    pairs = (
        rows.with_row_index("index")
        .with_columns(source_status="report_status")
        .join(last_links, on=["report_id", "file"], suffix="_stored")
        .filter(pl.col("source") != pl.col("source_stored"), pl.col("text_length_stored") > 0)
        .filter(is_extended | has_more_lines)
    )
    columns = ("index", "row_stored", "revision_stored", "text", "image", "text_length_stored")
    truncated_rows = {
        index: row
        for index, row, revision, *arguments in pairs.select(columns).iter_rows()
        if compute_revision(key, *arguments) == revision
    }
    values = map(truncated_rows.get, range(rows.height))
    return rows.with_columns(truncated_row=pl.Series(values, dtype=pl.Int64))

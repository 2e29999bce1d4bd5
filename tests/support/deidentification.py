"""Run the de-identification stage on a list of texts."""

from typing import Any

import polars as pl

from protorad_schemas.settings import DeidentificationSettings
from protorad_tasks.deidentification.stage import deidentify_text_column


def mask_texts(
    texts: list[str | None], patient_name: str | None = None, **settings: Any
) -> list[str | None]:
    """Return the masked texts, after asserting that they pass the residual check."""
    rows = pl.DataFrame({"text": texts}, schema={"text": pl.String}).with_columns(
        report_id=pl.lit("A7781234"),
        patient_id=pl.lit(None, pl.String),
        patient_name=pl.lit(patient_name, pl.String),
    )
    masked_rows = deidentify_text_column(rows, DeidentificationSettings(**settings))
    assert not masked_rows["residual_phi"].any()
    return masked_rows["text"].to_list()

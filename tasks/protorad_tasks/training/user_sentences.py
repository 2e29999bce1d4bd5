"""Convert a user's table of labelled sentences to de-identified mentions."""

import re
from collections import defaultdict

import polars as pl

from protorad_schemas.encoder import Passage
from protorad_schemas.errors import InputError
from protorad_schemas.settings import DeidentificationSettings
from protorad_tasks.deidentification.stage import RESIDUAL_PHI_REASON, deidentify_text_column
from protorad_tasks.ingestion.content.checks import PLACEHOLDER_PROBLEM
from protorad_tasks.ingestion.readers.columns import ColumnSpec
from protorad_tasks.ingestion.rows import flag_invalid_rows, normalize_rows
from protorad_tasks.training.episodes import LabeledMention

SENTENCE_COLUMNS = ColumnSpec(
    ("text", "label"), ("task", "structure", "mention", "patient_id", "patient_name")
)


def extract_mentions(
    rows: pl.DataFrame, settings: DeidentificationSettings
) -> list[LabeledMention]:
    """De-identify the sentences like reports, because weights can memorize training text."""
    rows = flag_invalid_rows(normalize_rows(rows).with_columns(report_id=pl.lit("sentence")))
    rows = deidentify_text_column(rows.with_columns(report_id=pl.lit(None, pl.String)), settings)
    has_structures = rows["structure"].count() > 0
    classes_by_mention: dict[tuple[Passage, str], dict[str, str]] = defaultdict(dict)
    for row in rows.iter_rows(named=True):
        text = " ".join((row["text"] or "").split())
        match = re.search(rf"(?<!\w){re.escape(row['mention'] or '')}", text, re.IGNORECASE)
        failed_checks = {
            # A single sentence can be a title or a history.
            row["problem"]: row["problem"] not in (None, PLACEHOLDER_PROBLEM),
            RESIDUAL_PHI_REASON: row["residual_phi"],
            "`label` is empty": not row["label"],
            "`structure` is empty": has_structures and not row["structure"],
            "`mention` is not in the de-identified text": not match,
        }
        if not match or any(failed_checks.values()):
            reason = next(reason for reason, has_failed in failed_checks.items() if has_failed)
            raise InputError(f"Sentences file, row {row['row']}: {reason}. Fix or remove the row.")
        passage = Passage(text, *match.span()) if row["mention"] else Passage(text)
        # Without a `structure` column, validation holds out individual sentences. The prefix
        # separates the user's tasks from the corpus's, and is part of checkpoint fingerprints.
        classes_by_mention[passage, row["structure"] or text][f"own: {row['task']}"] = row["label"]
    return [LabeledMention(*key, classes) for key, classes in classes_by_mention.items()]

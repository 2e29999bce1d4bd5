"""Audit sheets, from which a person's checks give an estimate of the de-identifier's recall."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from protorad_schemas.errors import InputError
from protorad_tasks.classification.conformal import compute_binomial_interval
from protorad_tasks.deidentification.spans import MASK_PATTERN
from protorad_tasks.ingestion.local_table import read_local_table
from protorad_tasks.ingestion.readers.columns import ColumnSpec

SHEET_SCHEMA = pl.Schema(dict.fromkeys(("original", "masked", "missed", "erased"), pl.String))
_SHEET_COLUMNS = ColumnSpec(("original", "masked", "missed"), ("erased",))
# A missed name often recurs in its report. One such cluster is assumed, in case few are observed.
_PRIOR_CLUSTER_SIZE = 3
_NO_PHRASES = ("none", "no", "-", "0")


@dataclass(frozen=True, repr=False)
class AuditResult:
    report_count: int
    unchecked_count: int
    identifier_count: int
    missed_count: int
    recall_interval: tuple[float, float]
    # Most frequent first. These may be identifiers.
    deny_suggestions: list[str]
    allow_suggestions: list[str]


def build_audit_sheet(rows: pl.DataFrame) -> pl.DataFrame:
    """Shuffle the de-identified `rows`, so that any number of top rows is a random sample."""
    sheet = rows.drop_nulls("text").select("original", masked="text", missed=None, erased=None)
    return sheet.cast(SHEET_SCHEMA).sample(fraction=1, shuffle=True)


def evaluate_audit(path: Path) -> AuditResult:
    """Score the sheet down to its first unchecked row, since skipping rows would add bias."""
    rows = read_local_table(path, _SHEET_COLUMNS, "audit sheet")
    missed_phrases: Counter[str] = Counter()
    erased_phrases: Counter[str] = Counter()
    missed_counts = []
    identifier_counts = []
    for row in rows.iter_rows(named=True):
        if row["problem"]:
            raise InputError(f"Row {row['row']} of the audit sheet is invalid: {row['problem']}.")
        if not (row["missed"] or "").strip():
            break
        missed = _count_phrases(row, "missed", "masked")
        erased = _count_phrases(row, "erased", "original")
        mask_count = _count_masks(row["masked"]) - _count_masks(row["original"])
        missed_counts.append(missed.total())
        identifier_counts.append(max(mask_count - len(erased), 0) + missed.total())
        missed_phrases += missed
        erased_phrases.update(erased.keys())
    if not sum(identifier_counts):
        raise InputError(
            "The checked rows of the audit sheet contain no identifier. Fill in `missed` from the "
            "first row down, with `none` where nothing was missed."
        )
    return AuditResult(
        report_count=len(missed_counts),
        unchecked_count=rows.height - len(missed_counts),
        identifier_count=sum(identifier_counts),
        missed_count=sum(missed_counts),
        recall_interval=compute_recall_interval(
            np.array(missed_counts), np.array(identifier_counts)
        ),
        deny_suggestions=[phrase for phrase, _ in missed_phrases.most_common()],
        allow_suggestions=[phrase for phrase, _ in erased_phrases.most_common()],
    )


def compute_recall_interval(missed: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
    """Return a Clopper-Pearson interval on the effective sample size (Korn and Graubard 1998).

    Misses cluster within reports, so the size is divided by the design effect, which is at least
    the size of the cluster that a typical miss belongs to.
    """
    total = totals.sum()
    rate = missed.sum() / total
    design_effect = ((missed**2).sum() + _PRIOR_CLUSTER_SIZE**2) / (
        missed.sum() + _PRIOR_CLUSTER_SIZE
    )
    if 0 < rate < 1:
        variance = ((missed - rate * totals) ** 2).sum()
        design_effect = max(design_effect, variance / (total * rate * (1 - rate)))
    sample_size = total / design_effect
    return compute_binomial_interval(sample_size * (1 - rate), sample_size)


def _count_masks(text: str | None) -> int:
    return len(re.findall(MASK_PATTERN, text or ""))


def _count_phrases(row: dict[str, str], column: str, text_column: str) -> Counter[str]:
    """Count the occurrences in `text_column` of each phrase that `column` lists."""
    text = " ".join((row[text_column] or "").split())
    counts: Counter[str] = Counter()
    for entry in re.split(r"[;\n]", row[column] or ""):
        phrase = " ".join(entry.split())
        if phrase and phrase.lower() not in _NO_PHRASES:
            counts[phrase] = len(re.findall(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.I))
            if not counts[phrase]:
                raise InputError(
                    f"In row {row['row']} of the audit sheet, an entry of `{column}` is not "
                    f"in `{text_column}`. Copy whole words, and separate entries with semicolons."
                )
    return counts

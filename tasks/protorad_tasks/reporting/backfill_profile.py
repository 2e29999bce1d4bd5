"""The backfill profile: statistics of a sample, to check before labelling a whole history."""

from collections.abc import Mapping, Sequence
from typing import get_args

import polars as pl

from protorad_schemas.model import Model
from protorad_schemas.settings import ReportColumn
from protorad_schemas.summary import BackfillPreview, FindingPreview
from protorad_schemas.table_schema import ShardTables
from protorad_schemas.tables import NOT_MENTIONED, PUBLISHED_LABELS, REPORTS, ROUTES, SENTENCES
from protorad_tasks.deidentification.spans import IdentifierType


def build_backfill_profile(
    rows: pl.DataFrame,
    rejected: pl.DataFrame,
    tables: ShardTables,
    models: Sequence[Model],
    institution: str,
    seconds: float,
) -> BackfillPreview:
    """Profile the sampled `rows`, from which the pipeline produced `tables` and `rejected`."""
    labels = tables[PUBLISHED_LABELS]
    report_count = max(tables[REPORTS].height, 1)
    columns = rows.with_columns(report_id="source_id").count().row(0, named=True)
    column_counts = {name: columns.get(name, 0) for name in get_args(ReportColumn)}
    problems = pl.concat([rows["problem"], rejected["reason"]])
    sections = tables[SENTENCES].unique(["report_id", "section"])["section"]
    body_parts = tables[ROUTES]["body_parts"].explode()
    mask_counts = {
        name: int(tables[REPORTS]["text"].str.contains(f"[{name}]", literal=True).sum())
        for name in get_args(IdentifierType)
    }
    return BackfillPreview(
        rows=rows.height,
        sampled=rows.height,
        columns=_compute_fractions(column_counts, rows.height),
        problems=_compute_fractions(_count_values(problems), rows.height),
        sections=_compute_fractions(_count_values(sections), report_count),
        body_parts=_compute_fractions(_count_values(body_parts), report_count),
        routed=labels["report_id"].n_unique() / report_count,
        identifiers=_compute_fractions(mask_counts, report_count),
        findings={
            model.finding.name: _profile_finding(labels, model, institution, report_count)
            for model in models
        },
        seconds=seconds,
    )


def _profile_finding(
    labels: pl.DataFrame, model: Model, institution: str, report_count: int
) -> FindingPreview:
    routed = labels.filter(finding=model.finding.name)
    mentioned = routed.filter(pl.col("status") != NOT_MENTIONED)
    ood_rate = (pl.col("ood_p_value") <= model.ood_threshold).mean()
    return FindingPreview(
        routed=routed["report_id"].n_unique() / report_count,
        mentioned=mentioned["report_id"].n_unique() / report_count,
        out_of_distribution=mentioned.select(ood_rate).item(),
        covered=model.is_calibrated_for(institution),
    )


def _count_values(values: pl.Series) -> dict[str, int]:
    return dict(values.drop_nulls().value_counts(sort=True).rows())


def _compute_fractions(counts: Mapping[str, int], total: int) -> dict[str, float]:
    return {name: count / total for name, count in counts.items() if count}

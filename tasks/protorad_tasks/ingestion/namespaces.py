"""Separating reports that have equal IDs in different namespaces, such as HL7's OBR-3.2."""

from collections.abc import Callable

import polars as pl

from protorad_tasks.ingestion.status import CORRECTED, normalize_report_status


def qualify_reports(
    rows: pl.DataFrame,
    read_links: Callable[[pl.Series], pl.DataFrame],
    pseudonymize: Callable[..., str],
) -> pl.DataFrame:
    """Give equal report IDs in different namespaces different pseudonyms.

    The first namespace to use an ID keeps the pseudonym of the ID alone, which rows without a
    namespace and existing lakes have. For any other, the pseudonym includes the namespace.
    """
    rows = rows.with_columns(pl.col("report_namespace").str.to_lowercase())
    if not rows["report_namespace"].count():
        return rows
    candidates = [
        source_id and namespace and pseudonymize(source_id, namespace)
        for source_id, namespace in rows["source_id", "report_namespace"].iter_rows()
    ]
    rows = rows.with_columns(candidate=pl.Series(candidates, dtype=pl.String))
    links = read_links(pl.concat([rows["report_id"], rows["candidate"]]).drop_nulls())
    namespaces = dict(links["report_id", "report_namespace"].drop_nulls().iter_rows())
    patient_ids = dict(links["report_id", "patient_id"].drop_nulls().iter_rows())

    def needs_namespace(
        report_id: str, candidate: str, namespace: str, patient_id: str | None, status: str
    ) -> bool:
        if not candidate:
            return False
        # A stored report without a namespace adopts this one, unless it is another patient's.
        is_other_patient = patient_id and patient_ids.get(report_id, patient_id) != patient_id
        if report_id not in namespaces and is_other_patient and status != CORRECTED:
            return True
        return candidate in namespaces or namespaces.setdefault(report_id, namespace) != namespace

    columns = ("report_id", "candidate", "report_namespace", "patient_id")
    values = rows.select(*columns, normalize_report_status()).iter_rows()
    if_qualified = pl.when(pl.Series([needs_namespace(*row) for row in values], dtype=pl.Boolean))
    replacements = {
        "report_id": pl.col("candidate"),
        "source_id": pl.format("{}^{}", "source_id", "report_namespace"),
        "other_ids": pl.concat_str("source_id", "other_ids", separator="\n", ignore_nulls=True),
    }
    return rows.with_columns(
        if_qualified.then(value).otherwise(name).alias(name) for name, value in replacements.items()
    ).drop("candidate")

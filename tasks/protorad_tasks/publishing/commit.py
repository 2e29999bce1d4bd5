"""Committing shards, with optimistic concurrency control.

Deduplication is optimistic: it runs when a shard is submitted and again at commit. In the rare
case that the results differ, the shard is labelled again. The lake therefore ends in the same state
for any number of workers and concurrent runs.
"""

from collections.abc import Set
from datetime import UTC, datetime

import polars as pl

from protorad_schemas.drift import RunProfile
from protorad_schemas.errors import TransientError
from protorad_schemas.manifest import Shard
from protorad_schemas.tables import QUARANTINE
from protorad_storage.lake.commit_log import CommitLog, match_retried_rows
from protorad_storage.workspace import Workspace
from protorad_tasks.ingestion.deduplication import (
    REVISION_KEY,
    DeduplicationResult,
    deduplicate_rows,
)
from protorad_tasks.ingestion.preparation import PreparedBatch
from protorad_tasks.publishing.shards import ShardResult
from protorad_tasks.validation.gates import validate_ingestion_tables

CONFLICT_MESSAGE = "Another run is labelling this institution. Wait for it to finish."


def commit_shard(
    batch: PreparedBatch,
    speculative: DeduplicationResult,
    result: ShardResult,
    commit_log: CommitLog,
    workspace: Workspace,
    source_ids: Set[str],
    run_id: str,
) -> DeduplicationResult | None:
    """Commit a new shard and return its final deduplication, or None if `speculative` was wrong.

    Raises:
        TransientError: Another run committed rows of `source_ids`, the files that this run reads.
    """
    attempt_files: list[str] = []
    while True:
        manifests = commit_log.refresh()
        final = deduplicate_rows(batch.rows, commit_log, workspace)
        has_conflict = any(r.source in source_ids for m in manifests for r in m.row_ranges)
        if has_conflict or not _matches_speculation(final, speculative, result.rejected):
            commit_log.delete_uncommitted_files([*result.shard.files.values(), *attempt_files])
            if has_conflict:
                raise TransientError(CONFLICT_MESSAGE)
            return None
        commit_log.delete_uncommitted_files(attempt_files)
        is_committed, attempt_files = _attempt_commit(batch, final, result, commit_log, run_id)
        if is_committed:
            return final


def commit_relabelled_shard(
    shard: Shard, original: Shard, commit_log: CommitLog, erasure_commit_count: int, run_id: str
) -> None:
    """Replace `original`, unless another run changed it or an erasure was committed meanwhile."""
    while not commit_log.try_commit(run_id, shard=shard):
        commit_log.refresh()
        state = commit_log.state
        if state.shards.get(original.number) != original or state.erasures != erasure_commit_count:
            commit_log.delete_uncommitted_files(shard.files.values())
            raise TransientError(CONFLICT_MESSAGE)


def _matches_speculation(
    final: DeduplicationResult, speculative: DeduplicationResult, rejected: pl.DataFrame
) -> bool:
    if final.erasure_commit_count != speculative.erasure_commit_count:
        return False  # an erasure deletes uncommitted files
    labelled = speculative.admitted.join(
        rejected, on=REVISION_KEY, how="anti", maintain_order="left"
    )
    columns = ["source", "row", "report_id", "parts", "patient", "report_date"]
    return labelled[columns].equals(final.admitted[columns])


def _attempt_commit(
    batch: PreparedBatch,
    final: DeduplicationResult,
    result: ShardResult,
    commit_log: CommitLog,
    run_id: str,
) -> tuple[bool, list[str]]:
    """Return whether the next commit number was free, and the files written for that number."""
    validate_ingestion_tables(final.tables, result.shard.reports)
    tables = dict(final.tables)
    counts = final.counts
    number = commit_log.next_commit_number
    is_retry = any(row_range.retry for row_range in batch.row_ranges)
    if is_retry:
        entries = commit_log.read_quarantine()
        retained = entries.filter(~match_retried_rows(batch.row_ranges))
        counts.released = entries.height - retained.height
        tables[QUARANTINE] = pl.concat([retained, tables[QUARANTINE]])
    files = commit_log.partition.write_tables(tables, (number, batch.row_ranges, counts))
    shard_files = result.shard.files | files
    quarantine_file = shard_files.pop(QUARANTINE.name, None)
    shard = result.shard.model_copy(update={"number": number, "files": shard_files})
    profile = RunProfile(
        run=run_id,
        time=datetime.now(UTC),
        history=batch.is_history,
        reports=counts.admitted,
        quarantined=0 if is_retry else counts.quarantined,  # retried rows are not new arrivals
        profile=list(result.signal_statistics),
    )
    is_committed = commit_log.try_commit(
        run_id,
        shard=shard if shard.files else None,
        row_ranges=batch.row_ranges,
        history=batch.is_history,
        ingest_counts=counts,
        run_profile=profile if profile.reports or profile.quarantined else None,
        quarantine=quarantine_file,
        replaces_quarantine=is_retry,
    )
    return is_committed, list(files.values())

"""The real listing, deduplication and commit code, with a stub in place of the labelling stages."""

import os
from collections import deque
from itertools import count, islice
from unittest.mock import patch

import polars as pl

from protorad.services.erasure import execute_erasure, plan_erasure
from protorad_schemas.manifest import Shard
from protorad_schemas.settings import Settings
from protorad_schemas.tables import LINKS, REPORTS
from protorad_storage.lake.compaction import compact_shards
from protorad_storage.lake.snapshots import iter_shard_snapshots
from protorad_storage.workspace import Workspace
from protorad_tasks.deidentification.stage import deidentify_reports
from protorad_tasks.ingestion.batching import iter_batches
from protorad_tasks.ingestion.deduplication import deduplicate_rows
from protorad_tasks.ingestion.pending_files import list_pending_files
from protorad_tasks.ingestion.preparation import prepare_batch
from protorad_tasks.ingestion.readers.columns import build_report_columns
from protorad_tasks.publishing import commit
from protorad_tasks.publishing.shards import ShardResult

INSTITUTION = "north"
DEFAULT_ROW = {"report_id": "R1"}


class IngestionDriver:
    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self.workspace = Workspace.create(
            directory, inbox="inbox", restricted="restricted", lake="lake"
        )
        self.directory = directory
        self.relabelled_count = 0
        self._numbers = count(1)

    def configure_institution(self, **settings):
        self.workspace.settings = Settings(institutions={INSTITUTION: settings})

    def write_rows(self, rows, name=None):
        number = next(self._numbers)
        path = self.directory / "inbox" / INSTITUTION / (name or f"{number}.csv")
        path.parent.mkdir(exist_ok=True)
        pl.DataFrame([DEFAULT_ROW | row for row in rows]).write_csv(path)
        os.utime(path, (number, number))

    def ingest_nights(self, *nights, name=None, **options):
        for rows in nights:
            self.write_rows(rows, name)
            self.run_night(**options)

    def run_night(self, shard_size=100, pending_count=1, *, retry=False):
        """Submit `pending_count` shards before the first commit, as parallel workers do."""
        workspace = self.workspace
        commit_log = workspace.open_commit_log(INSTITUTION)
        columns = build_report_columns(workspace.settings.get_institution_settings(INSTITUTION))
        directory = workspace.inbox.get_nightly_directory(INSTITUTION)
        sources, _ = list_pending_files(
            directory, commit_log, workspace.key, columns, retry_quarantined=retry
        )
        run_id = f"run {next(self._numbers)}"
        raw_batches = iter_batches(sources, shard_size)
        pending = deque()
        while True:
            for raw_batch in islice(raw_batches, pending_count - len(pending)):
                batch = prepare_batch(raw_batch, INSTITUTION, workspace.settings, workspace.key)
                uncommitted = [result for _, result in pending]
                result = deduplicate_rows(batch.rows, commit_log, workspace, uncommitted)
                pending.append((batch, result))
            if not pending:
                break
            batch, speculative = pending.popleft()
            while not self._commit_batch(batch, speculative, commit_log, run_id):
                self.relabelled_count += 1
                speculative = deduplicate_rows(batch.rows, commit_log, workspace)
        compact_shards(commit_log, run_id, 100, frozenset())

    def erase_patient(self, patient_id, authority=None):
        plan = plan_erasure(self.workspace, INSTITUTION, patient_id, authority)
        with patch("protorad.services.erasure.write_drift_report"):
            execute_erasure(self.workspace, plan)

    def read_reports(self, column="text"):
        """Return `column` of each current report by source ID, after reconciling the counts."""
        pairs = [
            pair
            for snapshot in iter_shard_snapshots(self.workspace)
            for pair in snapshot.with_source_ids(snapshot.read_current_rows(REPORTS))
            .select("report_id", column)
            .iter_rows()
        ]
        counts = self.count_reports()
        assert len(dict(pairs)) == len(pairs) == counts.unrouted
        assert counts.quarantined == len(self.list_reasons())
        assert counts.received == counts.unrouted + counts.duplicates + counts.quarantined
        return dict(pairs)

    def count_reports(self):
        return self.workspace.open_commit_log(INSTITUTION).count_reports()

    def count_admitted_rows(self):
        manifests = self.workspace.get_partition(INSTITUTION).iter_manifests()
        return sum(manifest.ingest_counts.admitted for manifest in manifests)

    def list_reasons(self):
        return self.workspace.open_commit_log(INSTITUTION).read_quarantine()["reason"].to_list()

    def _commit_batch(self, batch, speculative, commit_log, run_id):
        rows = deidentify_reports(speculative.admitted, INSTITUTION, self.workspace.settings, [])
        files = commit_log.partition.write_tables({REPORTS: rows}, next(self._numbers))
        result = ShardResult(Shard(run=run_id, reports=rows.height, files=files))
        with patch.object(commit, "validate_ingestion_tables", check_ingestion_tables):
            return commit.commit_shard(
                batch, speculative, result, commit_log, self.workspace, set(), run_id
            )


def check_ingestion_tables(tables, report_count):
    """The gate's key and count checks, without the cost of Great Expectations."""
    assert not any(frame[list(table.key)].is_duplicated().any() for table, frame in tables.items())
    assert tables[LINKS]["admitted"].sum() == report_count
